package hadoopcodec

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Snappy's library tries every byte, and on short records it spends most of its time on branches
// that the processor guessed wrong. Whoever wrote the records knows where they repeat. Looking only
// there gives about the same size in a fifth of the time.

const (
	// MaxHinted is the longest input of [HintedSnappy.Compress]. Even its output can be indexed by 16 bits.
	MaxHinted = 56 << 10

	// A repeat is sought in a window that starts reach bytes before a hint.
	reach      = 8
	window     = 32
	minCopy    = 4
	maxLiteral = window
	hashBits   = 12
	batch      = 256 // Hints at a time.

	// Multiplying by the first also drops a word's eighth byte.
	aroundMix = 0x3779b97f4a7c1500
	afterMix  = 0x1e35a7bd
)

// A buffer needs no bounds checks for a 16-bit offset and what is read or written from there.
type buffer [1<<16 + 2*window]byte

func (b *buffer) word(at uint16, offset int) uint64 {
	return binary.LittleEndian.Uint64(b[int(at)+offset:])
}

// A HintedSnappy is the memory of one goroutine's calls of Compress.
type HintedSnappy struct {
	in, out buffer
	// The input's size, how much of it is encoded, and the size of that.
	size, done, written int
	// The latest window by a hash of the 7 bytes around its hint, and by one of the 4 bytes from it on.
	around, after [1 << hashBits]uint16
	// For each hint of a batch: its window, and an earlier one that may be alike.
	at, from   [batch]uint32
	start, end [batch]uint32 //nolint:unused // The assembly keeps each repeat's bounds here.
}

// Compress is Snappy.Compress for 1 to [MaxHinted] bytes, but it looks for repeats only around the
// given offsets, which should ascend. Hints affect only the size of the result.
func (h *HintedSnappy) Compress(dst, src []byte, hints []uint16) []byte {
	h.size, h.done, h.written = copy(h.in[:MaxHinted], src), 0, 0
	clear(h.in[len(src):][:8*window]) // Or a hint near the end would see earlier input.
	clear(h.around[:])
	clear(h.after[:])
	for some := range slices.Chunk(hints, batch) {
		encodeBatch(h, some)
	}
	for ; h.done < h.size; h.done += maxLiteral {
		h.written = h.putLiteral(h.written, h.done, min(h.size-h.done, maxLiteral))
	}
	dst, _ = frame(dst, [][]byte{src}, func(dst, _ []byte) ([]byte, error) {
		return append(binary.AppendUvarint(dst, uint64(len(src))), h.out[:h.written]...), nil
	})
	return dst
}

// encodeBatch is encode, or its twin in assembly.
var encodeBatch = (*HintedSnappy).encode

// encode writes Snappy's elements up to the last repeat that a batch of hints leads to.
func (h *HintedSnappy) encode(hints []uint16) {
	h.pairUp(hints)
	done, o := h.done, h.written
	for i := range h.at[:len(hints)] {
		at, from := uint16(h.at[i]), uint16(h.from[i])
		start, end := int(at)+(bits.Len64(h.in.word(at, 0)^h.in.word(from, 0))+7)>>3, int(at)+reach
		for offset := reach; offset < window && end == int(at)+offset; offset += 8 {
			end += bits.TrailingZeros64(h.in.word(at, offset)^h.in.word(from, offset)) >> 3
		}
		start, end = max(min(start, h.size), done), min(end, h.size)
		for ; start-done > maxLiteral; done += maxLiteral {
			o = h.putLiteral(o, done, maxLiteral)
		}
		if end-start < minCopy || at <= from {
			continue
		}
		o = h.putLiteral(o, done, start-done)
		element := elements[(at-from)>>8][(end-start-1)&(window-1)] + uint32(at-from)<<8
		binary.LittleEndian.PutUint32(h.out[uint16(o):], element)
		o, done = o+int(element>>24), end
	}
	h.done, h.written = done, o
}

// pairUp is apart from encode because Go would make a branch of a choice that a load depends on.
//
//go:noinline
func (h *HintedSnappy) pairUp(hints []uint16) {
	for i, hint := range hints {
		at := max(hint, reach) - reach
		seven := h.in.word(at, reach-3)
		around, after := &h.around[seven*aroundMix>>(64-hashBits)], &h.after[uint32(seven>>24)*afterMix>>(32-hashBits)]
		from, better := uint32(*after), *around
		*around, *after = at, at
		if (h.in.word(better, reach-3)^seven)<<8 == 0 {
			from = uint32(better)
		}
		h.at[i%batch], h.from[i%batch] = uint32(at), from
	}
}

// putLiteral writes n bytes of input at o, and returns where they end.
func (h *HintedSnappy) putLiteral(o, from, n int) int {
	h.out[uint16(o)] = byte(n-1) << 2
	*(*[maxLiteral]byte)(h.out[int(uint16(o))+1:]) = [maxLiteral]byte(h.in[uint16(from):])
	return o + n + (n+63)>>6 // An empty literal has no tag.
}

// elements has a copy's bytes, by its distance's high byte and its length less one. The distance is yet
// to be added, from the second byte on. The fourth is the number of bytes.
var elements = func() (table [1 << 8][window]uint32) {
	const copy1, copy2 = 1, 2 // The tags of copies with a distance of 11 bits, and of 16.
	for high := range uint32(len(table)) {
		for n := uint32(minCopy); n <= window; n++ {
			table[high][n-1] = 3<<24 | (n-1)<<2 | copy2
			if high < 8 && n < minCopy+8 {
				table[high][n-1] = 2<<24 | high<<5 | (n-minCopy)<<2 | copy1
			}
		}
	}
	return table
}()
