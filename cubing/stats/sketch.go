// Package stats reads and writes a segment's cuboid statistics, and repeats
// Kylin's estimate of sizes from them.
//
// The file is a sequence file from numbers to bytes:
//
//	-1         mapper overlap ratio, a double
//	-2         mapper count, 4 bytes
//	0          sampling percentage, 4 bytes
//	-3         source rows, 8 bytes
//	cuboid id  a HyperLogLog sketch of the cuboid's rows
//
// A row's hash is the sum of its columns' hashes, so the sketches of our
// segments and of Kylin's can be united.
package stats

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf16"

	"kylin-go/cubing/measure"
)

// DefaultPrecision is the default of kylin.job.sampling-hll-precision, which the file does not record.
const DefaultPrecision = 14

// ColumnHash returns what a value adds to its row's hash, given its text in the
// source and its column's position in the row key. NULL has the text "0".
func ColumnHash(text []byte, position int) uint64 {
	var space [128]byte
	units := space[:0]
	for ; len(text) >= 4 && binary.LittleEndian.Uint32(text)&0x80808080 == 0; text = text[4:] { // ASCII, four at a time.
		four := uint64(binary.LittleEndian.Uint32(text))
		four = (four | four<<16) & 0x0000ffff0000ffff
		units = binary.LittleEndian.AppendUint64(units, (four|four<<8)&0x00ff00ff00ff00ff)
	}
	for _, r := range string(text) {
		if r > 0xffff {
			var high rune
			high, r = utf16.EncodeRune(r)
			units = binary.LittleEndian.AppendUint16(units, uint16(high))
		}
		units = binary.LittleEndian.AppendUint16(units, uint16(r))
	}
	return bits.ReverseBytes64(measure.Hash(units)) + uint64(position)
}

// A Sketch counts distinct hashes. It holds the rank of every register.
type Sketch []uint8

// NewSketch returns an empty sketch of 2^precision registers.
func NewSketch(precision int) Sketch { return make(Sketch, 1<<precision) }

// Add counts hashes.
func (s Sketch) Add(hashes ...uint64) { s.AddSums(0, hashes) }

// AddSums counts the sum of common with each of the rests.
//
//go:noinline
func (s Sketch) AddSums(common uint64, rests []uint64) {
	mask := uint64(len(s) - 1)
	for _, rest := range rests {
		hash := common + rest
		s[hash&mask] = uint8(max(int(s[hash&mask]), 65-bits.Len64(hash|mask|1)))
	}
}

// Merge adds everything in a sketch of the same precision.
func (s Sketch) Merge(other Sketch) {
	for i, rank := range other {
		s[i] = max(s[i], rank)
	}
}

// Estimate returns Kylin's estimate of the number of distinct hashes.
func (s Sketch) Estimate() int64 { return measure.EstimateRanks(s) }
