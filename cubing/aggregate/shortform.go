package aggregate

import (
	"encoding/binary"
	"math/bits"

	"kylin-go/cubing/measure"
	"kylin-go/internal/base/column"
)

// shortForms writes numbers without a branch. A number that is not negative and is stored in at most 8 bytes
// is, as a big-endian word, its value shifted and a constant, which both follow from its highest bit.
type shortForms struct {
	limit          uint64 // Of the numbers that have a form.
	factor, header [64]uint64
	size           [64]int
}

// shortForms learns an exact measure's forms from the way that one number is written.
func (m *Spec) shortForms() *shortForms {
	f := new(shortForms)
	for top := 0; ; top++ {
		var b [measure.DecimalSize]byte
		v := uint64(2)<<top - 1
		size, fits := m.putExact(b[:], column.Int128From(int64(v)), m.scale())
		if size > 8 || !fits {
			return f
		}
		factor := uint64(1) << (64 - 8*size)
		f.limit, f.factor[top], f.header[top], f.size[top] = v, factor, binary.BigEndian.Uint64(b[:])-v*factor, size
	}
}

// put is [inPlace]'s, if all numbers have a form.
func (f *shortForms) put(data []byte, at []int, numbers []uint64) bool {
	switch all := anyBits(numbers); {
	case all > f.limit || f.limit == 0:
		return false
	case f.size[bits.Len64(all|1)-1] == 1: // As most counts are.
		putBytes(data, at, numbers)
	default:
		f.putWords(data, at, numbers)
	}
	return true
}

//go:noinline
func putBytes(data []byte, at []int, numbers []uint64) {
	at = at[:len(numbers)]
	for i, v := range numbers {
		start := at[i]
		data[start], at[i] = byte(v), start+1
	}
}

//go:noinline
func (f *shortForms) putWords(data []byte, at []int, numbers []uint64) {
	factor, header, size := &f.factor, &f.header, &f.size
	at = at[:len(numbers)]
	for i, v := range numbers {
		start, top := at[i], bits.Len64(v|1)-1
		binary.BigEndian.PutUint64(data[start:start+8:start+8], v*factor[top&63]+header[top&63])
		at[i] = start + size[top&63]
	}
}
