package simd

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// results calls every function on words drawn from the seed.
func results(t *testing.T, seed uint64) map[string]any {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	width, least := random.IntN(9), random.Uint64()
	words := make([]uint64, 1+random.IntN(70))
	for i := range words {
		words[i] = least + random.Uint64()&(1<<(8*width)-1)>>(seed%4*15)
	}
	if seed%2 == 0 {
		slices.Sort(words[:len(words)*3/4])
	}
	got := map[string]any{"Bits": fmt.Sprint(Bits(words)), "Changes": fmt.Sprint(Changes(words))}

	packed, unpacked := make([]byte, len(words)*width+Spare), make([]uint64, len(words))
	Pack(packed, words, least, width)
	if Unpack(unpacked, packed, least, width); !slices.Equal(unpacked, words) {
		t.Errorf("seed %d: %x came back from %d bytes as %x", seed, words, width, unpacked)
	}
	got["Pack"] = packed[:len(words)*width]
	Move(unpacked, words, random.Uint64(), random.Uint64(), random.IntN(127)-63)
	got["Move"] = unpacked

	numbers := make([]uint32, len(words))
	runs := NumberRuns(numbers, words, ^uint64(0)<<random.IntN(65))
	got["NumberRuns"] = fmt.Sprint(runs, numbers)
	count := random.UintN(8)
	AppendBits(numbers, words, random.UintN(64), count)
	got["AppendBits"] = slices.Clone(numbers)

	distinct, ranks, size := slices.Compact(slices.Sorted(slices.Values(numbers))), slices.Clone(numbers), runs<<count/64+1
	n := Rank(ranks, make([]uint64, size), make([]uint32, size))
	if n != len(distinct) || !slices.EqualFunc(ranks, numbers, func(rank, number uint32) bool { return distinct[rank] == number }) {
		t.Errorf("seed %d: %d have the ranks %d, of %d", seed, numbers, ranks, n)
	}
	return got
}

func TestAssemblyEqualsGo(t *testing.T) {
	available := enabled
	defer func() { enabled = available }()
	for seed := range uint64(3000) {
		enabled = false
		want := results(t, seed)
		enabled = available
		for name, got := range results(t, seed) {
			if fmt.Sprint(got) != fmt.Sprint(want[name]) {
				t.Fatalf("seed %d: %s gives %v, want %v", seed, name, got, want[name])
			}
		}
	}
}

func TestShortBuffersPanic(t *testing.T) {
	words := make([]uint64, 16)
	for name, call := range map[string]func(){
		"Pack":       func() { Pack(make([]byte, 32+Spare-1), words, 0, 2) },
		"Unpack":     func() { Unpack(words, make([]byte, 32+Spare-1), 0, 2) },
		"Move":       func() { Move(make([]uint64, 15), words, 0, 0, 0) },
		"NumberRuns": func() { NumberRuns(make([]uint32, 15), words, 0) },
		"AppendBits": func() { AppendBits(make([]uint32, 15), words, 0, 1) },
		"Rank":       func() { Rank([]uint32{7: 64}, make([]uint64, 1), make([]uint32, 1)) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("it went past the end")
				}
			}()
			call()
		})
	}
}
