package hadoopcodec

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/golang/snappy"
)

// checkHinted decodes with the reference library, which takes only plain Snappy.
func checkHinted(t *testing.T, h *HintedSnappy, data []byte, hints []uint16) int {
	t.Helper()
	packed := h.Compress([]byte("head"), data, hints)[4:]
	plain, err := snappy.Decode(nil, packed[8:])
	framed, frameErr := Snappy.Decompress(nil, packed, len(data))
	if err != nil || frameErr != nil || !bytes.Equal(plain, data) || !bytes.Equal(framed, data) {
		t.Fatalf("%d bytes with %d hints came back as %d: %v, %v", len(data), len(hints), len(plain), err, frameErr)
	}
	chosen := encodeBatch
	defer func() { encodeBatch = chosen }()
	encodeBatch = (*HintedSnappy).encode
	if inGo := h.Compress(nil, data, hints); !bytes.Equal(inGo, packed) {
		t.Fatalf("%d bytes with %d hints became %d, but %d others without assembly", len(data), len(hints), len(packed), len(inGo))
	}
	return len(packed)
}

func TestAnyHintsGiveTheData(t *testing.T) {
	var h HintedSnappy
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		size := []int{1 + random.IntN(40), 1 + random.IntN(5000), MaxHinted}[seed%3]
		hints := make([]uint16, random.IntN(size+1))
		for i := range hints {
			hints[i] = uint16(random.IntN([]int{size + 20, 1 << 16}[seed%5/4]))
		}
		if seed%7 > 0 {
			slices.Sort(hints)
		}
		checkHinted(t, &h, sample(size, []uint{1, 2, 5, 256}[random.IntN(4)]), hints)
	}
}

func TestHintsFindWhatRecordsRepeat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var data []byte
	var hints []uint16
	for range 2000 {
		data = append(data, 0x3f, 0x12, byte(random.IntN(20)))
		hints = append(hints, uint16(len(data)))
		data = append(data, 'M', 0, 1, 0x8d, byte(random.Uint32()), byte(random.Uint32()), byte(random.Uint32()))
	}
	full, _ := Snappy.Compress(nil, data)
	if got := checkHinted(t, new(HintedSnappy), data, hints); got > len(full) || got > len(data)*7/10 {
		t.Errorf("%d bytes became %d, and %d by a full search", len(data), got, len(full))
	}
}

func FuzzHinted(f *testing.F) {
	f.Add(bytes.Repeat([]byte("abcde"), 20), []byte{9, 5, 5, 200})
	var h HintedSnappy
	f.Fuzz(func(t *testing.T, data, steps []byte) {
		var hints []uint16
		at := uint16(0)
		for _, step := range steps {
			at += uint16(int8(step))
			hints = append(hints, at)
		}
		if len(data) > 0 {
			checkHinted(t, &h, data[:min(len(data), MaxHinted)], hints)
		}
	})
}
