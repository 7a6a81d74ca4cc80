// Package simd has the few loops over 64-bit words that every row of every cuboid passes through.
//
// Each is defined by a plain Go loop. On amd64 with AVX2, assembly first takes all whole batches of
// eight words, and that loop does the rest. Bounds are checked once, before either.
package simd

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// Spare is how many bytes Pack may overwrite, and Unpack may read, past the packed words.
const Spare = 16

// batched returns how many of n words the assembly takes.
func batched(n int) int {
	if enabled {
		return n &^ 7
	}
	return 0
}

// Bits returns the bits that are set in some of the words, and those that are set in all.
func Bits(words []uint64) (inSome, inAll uint64) {
	n, inAll := batched(len(words)), ^uint64(0)
	if n > 0 {
		inSome, inAll = bitsAVX2(words[:n])
	}
	for _, word := range words[n:] {
		inSome, inAll = inSome|word, inAll&word
	}
	return inSome, inAll
}

// Pack writes each word minus least as width little-endian bytes, up to 8.
func Pack(dst []byte, words []uint64, least uint64, width int) {
	dst, n := dst[:len(words)*width+Spare], batched(len(words))
	if n > 0 {
		packAVX2(&dst[0], words[:n], least, width, &shuffles[width].pack)
	}
	at := unsafe.Pointer(&dst[n*width])
	for _, word := range words[n:] {
		binary.LittleEndian.PutUint64((*[8]byte)(at)[:], word-least)
		at = unsafe.Add(at, width)
	}
}

// Unpack reverses Pack.
func Unpack(words []uint64, src []byte, least uint64, width int) {
	src, n := src[:len(words)*width+Spare], batched(len(words))
	if n > 0 {
		unpackAVX2(&src[0], words[:n], least, width, &shuffles[width].unpack)
	}
	at, mask, rest := unsafe.Pointer(&src[n*width]), uint64(1)<<(8*width)-1, words[n:]
	for i := range rest {
		rest[i] = binary.LittleEndian.Uint64((*[8]byte)(at)[:])&mask + least
		at = unsafe.Add(at, width)
	}
}

// shuffles has, for each width, the source of every byte when two words are packed or unpacked.
var shuffles = func() (all [9]struct{ pack, unpack [16]byte }) {
	const zero = 0x80
	for i := range all {
		for at := range byte(16) {
			all[i].unpack[at] = zero
			if width := byte(i); at%8 < width {
				packed := at/8*width + at%8
				all[i].pack[packed], all[i].unpack[at] = at, packed
			}
		}
	}
	return all
}()

// Move keeps some bits of each word in dst, and adds those of src that lie under mask after a left rotation.
func Move(dst, src []uint64, keep, mask uint64, turn int) {
	dst, n := dst[:len(src)], batched(len(src))
	if n > 0 {
		moveAVX2(&dst[0], src[:n], keep, mask, turn&63)
	}
	for i := n; i < len(src); i++ {
		dst[i] = dst[i]&keep | bits.RotateLeft64(src[i], turn)&mask
	}
}

// Changes returns the bits in which a word differs from the one before: where it is smaller, and anywhere.
// It needs at least one word.
func Changes(words []uint64) (falls, varies uint64) {
	n := batched(len(words) - 1)
	if n > 0 {
		falls, varies = changesAVX2(words[1:][:n])
	}
	last := words[n]
	for _, word := range words[n:] {
		_, smaller := bits.Sub64(word, last, 0)
		falls, varies, last = falls|(word^last)&-smaller, varies|(word^last), word
	}
	return falls, varies
}

// NumberRuns numbers the runs of words that are equal under a mask, and counts them. It needs at least one word.
func NumberRuns(runs []uint32, words []uint64, mask uint64) int {
	runs, n := runs[:len(words)], batched(len(words)-1)
	runs[0] = 0
	if n > 0 {
		numberRunsAVX2(&runs[1], words[1:][:n], mask)
	}
	run, last := runs[n], words[n]
	for i := n; i < len(words); i++ {
		if (words[i]^last)&mask != 0 {
			run++
		}
		runs[i], last = run, words[i]
	}
	return int(run) + 1
}

// AppendBits appends to each number the count bits of its word that lie above the lowest shift.
func AppendBits(numbers []uint32, words []uint64, shift, count uint) {
	numbers, n := numbers[:len(words)], batched(len(words))
	if n > 0 {
		appendBitsAVX2(&numbers[0], words[:n], shift, count)
	}
	span := uint32(1) << count
	for i := n; i < len(words); i++ {
		numbers[i] = numbers[i]*span | uint32(words[i]>>(shift&63))&(span-1)
	}
}

// Rank replaces each number by how many different numbers are smaller, and returns how many differ.
// The bitmap must be clear and have a bit for each number, and counts is as long.
func Rank(numbers []uint32, bitmap []uint64, counts []uint32) int {
	counts, n := counts[:len(bitmap)], batched(len(numbers))
	if n > 0 && !markBMI2(numbers[:n], bitmap) {
		panic("a number is outside its bitmap")
	}
	for _, number := range numbers[n:] {
		bitmap[number/64] |= 1 << (number % 64)
	}
	total := countBits(counts, bitmap)
	if n > 0 {
		rankBMI2(numbers[:n], &bitmap[0], &counts[0])
	}
	for i, number := range numbers[n:] {
		numbers[n+i] = uint32(bits.OnesCount64(bitmap[number/64]<<(^number%64))) + counts[number/64]
	}
	return total
}

// countBits counts the bits of the bitmap, and those before each word. The latter are less one,
// since Rank counts a number's own bit too.
func countBits(counts []uint32, bitmap []uint64) (total int) {
	n := batched(len(bitmap))
	if n > 0 {
		total = countBitsPOPCNT(&counts[0], bitmap[:n])
	}
	for i := n; i < len(bitmap); i++ {
		counts[i] = uint32(total) - 1
		total += bits.OnesCount64(bitmap[i])
	}
	return total
}
