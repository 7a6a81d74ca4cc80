package hadoopcodec

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Snappy's library tries every byte, and on short records it spends most of its time on branches
// that the processor guessed wrong. Whoever wrote the records knows where they repeat. Looking only
// there gives about the same size in a third of the time.

const (
	// MaxHinted is the longest input of [HintedSnappy.Compress]. Even its output can be indexed by 16 bits.
	MaxHinted = 56 << 10

	reach      = 8 // How far a repeat is followed to each side of a hint.
	maxLiteral = 32
	minCopy    = 4
	hashBits   = 12
)

// A window needs no bounds checks for a 16-bit offset and what is read or written from there.
type window [1<<16 + 2*maxLiteral]byte

func (w *window) word(at uint16, offset int) uint64 {
	return binary.LittleEndian.Uint64(w[int(at)+offset:])
}

// A HintedSnappy is the memory of one goroutine's calls of Compress.
type HintedSnappy struct {
	in, out window
	// The latest place by a hash of the 7 bytes around its hint, and by one of the 4 bytes from it on.
	// A place is a hint less reach.
	around, after [1 << hashBits]uint16
	pairs         []uint32 // A place in the high half, and in the low half an earlier one that may be alike.
}

// Compress is Snappy.Compress for 1 to [MaxHinted] bytes, but it looks for repeats only around the
// given offsets, which should ascend. Hints affect only the size of the result.
func (h *HintedSnappy) Compress(dst, src []byte, hints []uint16) []byte {
	copy(h.in[:MaxHinted], src)
	clear(h.in[len(src):][:2*reach]) // Or the result would depend on earlier calls.
	clear(h.around[:])
	clear(h.after[:])
	h.pairs = slices.Grow(h.pairs[:0], len(hints))[:len(hints)]
	h.pairUp(hints)
	dst, _ = frame(dst, [][]byte{src}, func(dst, _ []byte) ([]byte, error) {
		return append(binary.AppendUvarint(dst, uint64(len(src))), h.out[:h.encode(len(src))]...), nil
	})
	return dst
}

func hashOf(word uint64) uint64 { return word * 0x9e3779b97f4a7c15 >> (64 - hashBits) }

// pairUp is apart from encode because Go would make a branch of a choice that a load depends on.
//
//go:noinline
func (h *HintedSnappy) pairUp(hints []uint16) {
	pairs := h.pairs[:len(hints)]
	for i, hint := range hints {
		at := hint - reach
		seven := h.in.word(at, reach-3) << 8
		around, after := &h.around[hashOf(seven)], &h.after[hashOf(seven>>32)]
		from, better := uint32(*after), *around
		*around, *after = at, at
		if h.in.word(better, reach-3)<<8 == seven {
			from = uint32(better)
		}
		pairs[i] = uint32(at)<<16 | from
	}
}

// encode writes Snappy's elements for so many bytes of input, and returns their size.
func (h *HintedSnappy) encode(size int) uint16 {
	const copy1, copy2 = 1, 2 // The tags of copies with a distance of 11 bits, and of 16.
	var done, o uint16
	for _, pair := range h.pairs {
		at, from := uint16(pair>>16), uint16(pair)
		// The extra bit saves a test for zero, and shortens a repeat by at most a byte at each end.
		left := bits.Len64(h.in.word(at, 0) ^ h.in.word(from, 0) | 1)
		right := bits.TrailingZeros64(h.in.word(at, reach) ^ h.in.word(from, reach) | 1<<63)
		start, end := max(int(at)+(left+7)>>3, int(done)), int(at)+reach+right>>3
		n, distance := end-start, int(at)-int(from)
		if n < minCopy || distance <= 0 || end > size {
			continue
		}
		element := n<<2 + distance<<8 + (copy2 - 1<<2)
		// A short, near repeat takes two bytes in place of three. The mask has all bits set then, which avoids a branch.
		near := (((n-minCopy)>>3 | distance>>11) - 1) >> 63
		element += (distance>>8<<5 + (copy1 - copy2 - (minCopy-1)<<2)) & near
		for ; start-int(done) > maxLiteral; done += maxLiteral {
			o = h.putLiteral(o, done, maxLiteral)
		}
		o = h.putLiteral(o, done, uint16(start)-done)
		binary.LittleEndian.PutUint32(h.out[o:], uint32(element))
		o, done = o+3+uint16(near), uint16(end)
	}
	for ; int(done) < size; done += maxLiteral {
		o = h.putLiteral(o, done, min(uint16(size)-done, maxLiteral))
	}
	return o
}

// putLiteral writes n bytes of input at o, and returns where they end.
func (h *HintedSnappy) putLiteral(o, from, n uint16) uint16 {
	h.out[o] = byte(n-1) << 2
	*(*[16]byte)(h.out[int(o)+1:]) = [16]byte(h.in[from:])
	*(*[16]byte)(h.out[int(o)+17:]) = [16]byte(h.in[int(from)+16:])
	return o + n + (n+63)>>6 // An empty literal has no tag.
}
