package aggregate

import (
	"bytes"
	"fmt"
	"math"
	"math/bits"

	"kylin-go/cubing/coding"
	"kylin-go/cubing/measure"
	"kylin-go/internal/base/column"
)

func (m *Spec) column() string { return m.Inputs[0].Name }

// input returns the first parameter as a flat vector.
func (m *Spec) input(rows *column.Batch, s *StageScratch) *column.Vector {
	in := m.Inputs[0]
	if in.Field >= 0 {
		return rows.Columns[in.Field].Flat(&s.flat)
	}
	s.flat.Reset(in.Type)
	s.flat.Ints = column.Resize(s.flat.Ints, rows.Len)
	for i := range s.flat.Ints {
		s.flat.Ints[i] = in.Constant
	}
	return &s.flat
}

// scale is the scale at which an exact measure is kept and stored: the column's, if the return type has room.
func (m *Spec) scale() int {
	in := m.Inputs[0].Type
	switch {
	case m.Type.Kind != measure.Decimal:
		return 0
	case in.Kind == column.Decimal || in.IsInteger():
		return max(min(in.Scale, m.Type.Scale), 0)
	}
	return max(m.Type.Scale, 0)
}

// exacts returns the first parameter as unscaled numbers of the measure's scale.
func (m *Spec) exacts(rows *column.Batch, s *StageScratch) *column.Vector {
	v, scale := m.input(rows, s), m.scale()
	if v.Type.IsInteger() || v.Type.Kind == column.Decimal && v.Type.Scale == scale {
		return v
	}
	out := &s.number
	out.Reset(column.Type{Kind: column.Decimal, Precision: column.MaxPrecision, Scale: scale})
	for i := range rows.Len {
		if m.isBlank(v, i) {
			out.AppendNull()
			continue
		}
		var x column.Int128
		var exact, ok bool
		if v.Type.Kind == column.Decimal {
			x, exact, ok = v.Decimal(i).Rescale(v.Type.Scale, scale, column.HalfEven)
		} else {
			s.text = v.Format(s.text[:0], i)
			x, exact, ok = parseHalfEven(s.text, scale)
		}
		switch {
		case !ok:
			m.refuse(v, i, "is not a number of at most 38 digits; fix the value, or filter its row out")
		case !exact && m.Type.Kind == measure.Long:
			m.refuse(v, i, "is not a whole number; give the measure a decimal or double return type")
		case !exact:
			m.Findings.Change(m.Inputs[0].Name, 1, func() error {
				text := v.Text(i)
				_, decimals, _ := bytes.Cut([]byte(text), []byte("."))
				need := max(v.Type.Scale, len(decimals), scale+1)
				return fmt.Errorf("the value %s has more than the %d decimals of measure %s; give that the return type decimal(%d,%d)",
					text, scale, m.Name, min(m.Type.Precision+need-scale, column.MaxPrecision), need)
			})
		}
		out.AppendDecimal(x)
	}
	return out
}

// parseHalfEven is column.ParseDecimal with Kylin's rounding.
func parseHalfEven(text []byte, scale int) (x column.Int128, exact, ok bool) {
	if x, exact, ok = column.ParseDecimal(text, scale); exact || !ok {
		return x, exact, ok
	}
	if finer, whole, fits := column.ParseDecimal(text, scale+1); whole && fits { // Only then can it be a half.
		x, _, _ = finer.Rescale(scale+1, scale, column.HalfEven)
	}
	return x, false, true
}

// floats returns the first parameter as doubles.
func (m *Spec) floats(rows *column.Batch, s *StageScratch) *column.Vector {
	v := m.input(rows, s)
	if v.Type.Kind == column.Double {
		return v
	}
	out := &s.number
	out.Reset(column.Type{Kind: column.Double})
	for i := range rows.Len {
		switch {
		case m.isBlank(v, i):
			out.AppendNull()
		case v.Type.IsInteger() || v.Type.Kind == column.Decimal:
			x := v.Decimal(i).Float64(v.Type.Scale)
			if m.Type.Kind == measure.Double && v.Type.IsInteger() && (x >= math.MaxInt64 || int64(x) != v.Ints[i]) {
				m.Findings.Change(m.Inputs[0].Name, 1, func() error {
					return fmt.Errorf("the value %s has more digits than the double of measure %s; give that the return type bigint", v.Text(i), m.Name)
				})
			}
			out.AppendFloat(x)
		default: // Floats go through their text too, so that 1.1 stays 1.1, as in Kylin.
			s.text = v.Format(s.text[:0], i)
			if !out.Parse(s.text) {
				m.refuse(v, i, "is not a number; fix the value, or filter its row out")
				out.AppendNull()
			} else if math.IsInf(out.Floats[i], 0) && !bytes.Contains(s.text, []byte("Infinity")) {
				m.refuse(v, i, "is too large for a double; fix the value, or filter its row out")
			}
		}
	}
	return out
}

// isBlank reports whether a value is NULL, or the empty text, which is no number either.
func (m *Spec) isBlank(v *column.Vector, i int) bool {
	if v.IsNull(i) {
		return true
	}
	if v.Type.IsBytes() && len(v.Bytes(i)) == 0 {
		m.Findings.Note(m.Inputs[0].Name, coding.Blank)
		return true
	}
	return false
}

func (m *Spec) refuse(v *column.Vector, i int, problem string) {
	m.Findings.Refuse(m.Inputs[0].Name, func() error {
		return fmt.Errorf("the value %q, in measure %s, %s", v.Text(i), m.Name, problem)
	})
}

// readExact reads a stored integer or decimal at the measure's scale.
func (m *Spec) readExact(value []byte, scale int) (column.Int128, error) {
	if m.Type.Kind == measure.Decimal {
		return measure.ReadDecimal(value, scale)
	}
	x, err := measure.ReadLong(value)
	return column.Int128From(x), err
}

// putExact writes an integer or decimal, and reports whether the return type holds it.
func (m *Spec) putExact(data []byte, x column.Int128, scale int) (size int, fits bool) {
	if m.Type.Kind == measure.Long {
		return len(measure.AppendLong(data[:0], int64(x.Lo))), x.IsInt64()
	}
	value, fits := measure.AppendDecimal(data[:0], x, scale, m.Type.Precision)
	return len(value), fits && (len(value) < measure.DecimalSize || x.FitsDigits(column.MaxPrecision))
}

// holdsWide reports whether the return type surely holds numbers with these high words, and with any low ones.
func (m *Spec) holdsWide(highs []uint64) bool {
	var magnitudes uint64
	for _, high := range highs {
		magnitudes |= high ^ uint64(int64(high)>>63)
	}
	return m.Type.Kind == measure.Decimal && 9+bits.Len64(magnitudes)/8 <= min(measure.DecimalLimit(m.Type.Precision), 15)
}

// putWide is [inPlace]'s put for decimals that holdsWide accepts. It first inverts the bits of flip.
//
//go:noinline
func putWide(data []byte, at []int, lows, highs []uint64, flip uint64, scale int) {
	lows, highs = lows[:len(at)], highs[:len(at)]
	for i, start := range at {
		value := (*[measure.DecimalSize]byte)(data[start : start+measure.DecimalSize : start+measure.DecimalSize])
		at[i] = start + measure.PutDecimal(value, column.Int128{Hi: int64(highs[i] ^ flip), Lo: lows[i] ^ flip}, scale)
	}
}

// ordered maps a double to an integer of the same order, with NaN last, and back.
func ordered(bits uint64) uint64 { return bits ^ uint64(int64(bits)>>63)>>1 }

func orderedFloat(x float64) uint64 {
	if math.IsNaN(x) {
		x = math.NaN()
	}
	return ordered(math.Float64bits(x))
}

func zeroed(words []uint64) []uint64 {
	clear(words)
	return words
}

func fill(words []uint64, word uint64) []uint64 {
	for i := range words {
		words[i] = word
	}
	return words
}
