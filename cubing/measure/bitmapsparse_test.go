package measure_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"kylin-go/cubing/measure"
)

func TestSparseBitmapsHaveTheUsualBytes(t *testing.T) {
	var scratch measure.SparseScratch
	accepted := 0
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		gap, next := []uint64{1, 2, 3, 15, 1 << 15, 1 << 28}[seed%6], []uint64{0, 1<<16 - 3, 1<<32 - 40}[random.IntN(3)]
		var members []uint32
		var words []measure.Word
		for n := random.IntN([]int{6, 100, 10_000}[random.IntN(3)]); n > 0 && next < 1<<32; n-- {
			members = append(members, uint32(next))
			if word, last := measure.WordOf(uint32(next)), len(words)-1; last >= 0 && words[last].Index == word.Index {
				words[last].Mask |= word.Mask
			} else {
				words = append(words, word)
			}
			next += 1 + random.Uint64N(gap)
		}
		got, ok := measure.AppendSparseBitmap([]byte("head"), members, &scratch)
		want := []byte("head")
		if ok {
			accepted, want = accepted+1, measure.AppendBitmap(want, words)
		}
		if !bytes.Equal(got, want) {
			t.Fatalf("seed %d: %x, want %x", seed, got, want)
		}
	}
	if accepted < 300 || accepted > 550 {
		t.Errorf("%d of 600 bitmaps were sparse", accepted)
	}
}
