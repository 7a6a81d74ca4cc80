package measure

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"kylin-go/internal/base/column"
	"kylin-go/internal/hadoop/javaio"
)

// The most bytes that the writers of numbers add or overwrite.
const (
	LongSize    = javaio.MaxVLongLen
	DoubleSize  = 8
	DecimalSize = 18
)

// AppendLong appends an integer measure.
func AppendLong(dst []byte, v int64) []byte { return javaio.AppendVLong(dst, v) }

// ReadLong reads an integer measure.
func ReadLong(b []byte) (int64, error) {
	v, n := javaio.VLong(b)
	if n == 0 {
		return 0, errShort
	}
	return v, nil
}

// AppendDouble appends a double or float measure.
func AppendDouble(dst []byte, v float64) []byte {
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(v))
}

// PutDouble writes a double or float measure at the start of b.
func PutDouble(b []byte, v float64) { binary.BigEndian.PutUint64(b, math.Float64bits(v)) }

// ReadDouble reads a double or float measure.
func ReadDouble(b []byte) (float64, error) {
	if len(b) < DoubleSize {
		return 0, errShort
	}
	return math.Float64frombits(binary.BigEndian.Uint64(b)), nil
}

// DecimalLimit returns how many bytes of unscaled value Kylin allows a decimal of a precision.
func DecimalLimit(precision int) int { return (precision + 1) / 2 }

// PutDecimal64 writes v × 10^-scale at the start of b, which needs 10 bytes, and
// returns its size. The unscaled value takes all but two bytes of that.
func PutDecimal64(b []byte, v int64, scale int) int {
	n := bits.Len64(uint64(v^v>>63))>>3 + 1
	binary.BigEndian.PutUint64(b[2:], uint64(v)<<((64-8*n)&63))
	b[0], b[1] = byte(scale), byte(n)
	return 2 + n
}

// decimal64 reverses PutDecimal64, and returns the size that it read. That is 0 for a value of
// another scale or over 8 bytes, or if b is shorter than 10 bytes; ReadDecimal takes those.
func decimal64(b []byte, scale int) (v int64, size int) {
	if len(b) < 10 || int(int8(b[0])) != scale || b[1]-1 >= 8 {
		return 0, 0
	}
	return int64(binary.BigEndian.Uint64(b[2:])) >> ((64 - 8*b[1]) & 63), 2 + int(b[1])
}

// ReadShort is the fast path for integers and decimals that fit a word. It stops at the first other
// value, and returns how many it has read.
func ReadShort(dst []int64, kind Kind, scale int, stored *column.Vector) int {
	data, start := stored.Data[:cap(stored.Data)], 0
	for i, end := range stored.Ends {
		if start+10 > len(data) {
			return i
		}
		size := 1
		switch first := int8(data[start]); {
		case kind == Decimal:
			dst[i], size = decimal64(data[start:], scale)
		case first >= -112:
			dst[i] = int64(first)
		default:
			size = 9 - int(first&7)
			dst[i] = int64(binary.BigEndian.Uint64(data[start+1:]) >> ((72 - 8*size) & 63))
			if first < -120 {
				dst[i] = ^dst[i]
			}
		}
		if size == 0 || start+size != end {
			return i
		}
		start = end
	}
	return len(stored.Ends)
}

// AppendDecimal appends v × 10^-scale, and reports whether it is within Kylin's
// limit for a decimal of that precision.
func AppendDecimal(dst []byte, v column.Int128, scale, precision int) (_ []byte, fits bool) {
	at := len(dst)
	dst = slices.Grow(dst, DecimalSize)[:at+DecimalSize]
	n := PutDecimal((*[DecimalSize]byte)(dst[at:]), v, scale)
	return dst[:at+n], n-2 <= DecimalLimit(precision)
}

// PutDecimal writes v × 10^-scale, and returns its size.
func PutDecimal(b *[DecimalSize]byte, v column.Int128, scale int) int {
	if v.Hi == int64(v.Lo)>>63 {
		return PutDecimal64(b[:], int64(v.Lo), scale)
	}
	k := bits.Len64(uint64(v.Hi^v.Hi>>63)|1) >> 3 & 7 // The high word's bytes, less one.
	binary.BigEndian.PutUint64(b[2:], uint64(v.Hi)<<((56-8*k)&63))
	binary.BigEndian.PutUint64(b[3+k:], v.Lo)
	b[0], b[1] = byte(scale), byte(k+9)
	return k + 11
}

// cutDecimal splits a decimal. Its size is -1 if it is damaged.
func cutDecimal(b []byte) (scale int, unscaled []byte, size int) {
	if len(b) < 3 || int8(b[0]) < -112 || int8(b[1]) < 1 || len(b) < 2+int(b[1]) {
		return 0, nil, -1
	}
	size = 2 + int(b[1])
	return int(int8(b[0])), b[2:size], size
}

// ReadDecimal reads a decimal as a multiple of 10^-scale. Kylin stores each
// value at a scale of its own; one that does not convert exactly is an error.
func ReadDecimal(b []byte, scale int) (column.Int128, error) {
	stored, unscaled, size := cutDecimal(b)
	if size < 0 {
		return column.Int128{}, errShort
	}
	if stored == scale && len(unscaled) <= 8 {
		unused := 64 - 8*len(unscaled)
		return column.Int128From(int64(javaio.Uint(unscaled)) << unused >> unused), nil
	}
	if len(unscaled) <= 16 {
		if v, exact, ok := column.Int128FromBytes(unscaled).Rescale(stored, scale, column.HalfAway); exact && ok {
			return v, nil
		}
	}
	return column.Int128{}, fmt.Errorf("the stored decimal %x of scale %d does not fit 38 digits of scale %d", unscaled, stored, scale)
}

// DecimalScale returns the scale that a decimal is stored at.
func DecimalScale(b []byte) int {
	scale, _, _ := cutDecimal(b)
	return scale
}

// StdDevSize is the size of a stddev_sum.
const StdDevSize = 24

// Moments is a stddev_sum. One value x is Moments{Sum: x, Count: 1}.
type Moments struct {
	Squares float64 // Σ(x-mean)²
	Sum     float64
	Count   int64
}

// AppendStdDev appends a stddev_sum.
func AppendStdDev(dst []byte, m Moments) []byte {
	return binary.BigEndian.AppendUint64(AppendDouble(AppendDouble(dst, m.Squares), m.Sum), uint64(m.Count))
}

// ReadStdDev reads a stddev_sum.
func ReadStdDev(b []byte) (Moments, error) {
	d := javaio.NewDecoder(b)
	m := Moments{d.Float64(), d.Float64(), d.Int64()}
	return m, d.Err()
}

// Add merges a stored value.
func (m *Moments) Add(b []byte) error {
	other, err := ReadStdDev(b)
	m.Merge(other)
	return err
}

// Merge adds the values behind other.
func (m *Moments) Merge(other Moments) {
	if m.Count > 0 && other.Count > 0 {
		a, b := float64(m.Count), float64(other.Count)
		gap := m.Sum/a - other.Sum/b
		m.Squares += gap * gap * (a * b / (a + b))
	}
	m.Squares += other.Squares
	m.Sum += other.Sum
	m.Count += other.Count
}
