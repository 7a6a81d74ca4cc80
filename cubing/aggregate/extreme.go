package aggregate

import (
	"encoding/hex"
	"math"
	"slices"

	"kylin-go/cubing/block"
	"kylin-go/cubing/coding"
	"kylin-go/cubing/measure"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/fault"
	"kylin-go/metadata"
)

// A NullGroup says what MIN and MAX store for a group of only NULLs, for which Kylin's format has no NULL.
type NullGroup uint8

// StoreExtreme stores a stand-in that loses against every value. That keeps roll-ups right, but Kylin's
// server shows it. StoreZero does as Kylin does.
const (
	StoreExtreme NullGroup = iota
	StoreZero
	RefuseNullGroup
)

// noValue is the top word of a row without a value. It loses against every other.
const noValue = math.MaxInt64

// An extreme is a MIN or a MAX of any number type. It keeps the least of signed integers:
// doubles are mapped to such, and MAX inverts their bits. The planes are the low word and,
// if any value is wide, the high one.
type extreme struct {
	base
	flip      uint64 // All bits for a MAX.
	nullGroup NullGroup
	standIn   []byte
	hasNulls  flag // Some group had only NULLs.
	reached   flag // Some real value was at the limit.
	// limit is the stand-in in the planes' form. A real value there would be read as NULL.
	limit column.Int128
}

// NewExtreme returns a MIN or else a MAX, whose stand-in is that of [measure.StandIn].
func NewExtreme(spec Spec, isMin bool, nullGroup NullGroup, standIn []byte) Aggregator {
	m := &extreme{base: base{Spec: spec}, nullGroup: nullGroup, standIn: standIn}
	if !isMin {
		m.flip = math.MaxUint64
	}
	m.limit, _ = m.read(m.standIn, max(m.Type.Scale, 0))
	if m.Type.Kind == measure.Decimal {
		m.limit, _, _ = m.limit.Rescale(max(m.Type.Scale, 0), m.scale(), column.HalfAway)
	}
	m.limit = m.flipped(m.limit)
	return m
}

func (m *extreme) flipped(x column.Int128) column.Int128 {
	return column.Int128{Hi: x.Hi ^ int64(m.flip), Lo: x.Lo ^ m.flip}
}

func (m *extreme) read(value []byte, scale int) (column.Int128, error) {
	if m.Type.Kind != measure.Double {
		return m.readExact(value, scale)
	}
	x, err := measure.ReadDouble(value)
	return column.Int128From(int64(orderedFloat(x))), err
}

func (m *extreme) Stage(dst *block.Column, rows *column.Batch, s *StageScratch) {
	if m.Type.Kind != measure.Double {
		m.stage(dst, m.exacts(rows, s))
		return
	}
	v := m.floats(rows, s)
	s.weights = s.weights[:0]
	for _, x := range v.Floats {
		s.weights = append(s.weights, int64(orderedFloat(x)))
	}
	m.stage(dst, &column.Vector{Ints: s.weights, Nulls: v.Nulls})
}

func (m *extreme) stage(dst *block.Column, v *column.Vector) {
	lows, wide := dst.Extend(0, len(v.Ints)), len(v.Wide) > 0
	for i, x := range v.Ints {
		lows[i] = uint64(x) ^ m.flip
		if lows[i] == noValue {
			wide = true
		}
	}
	top := lows
	if wide {
		m.note(wideValue)
		top = dst.Extend(1, len(lows))
		for i := range top {
			top[i] = uint64(v.Decimal(i).Hi) ^ m.flip
		}
	}
	for i, null := range v.Nulls {
		if null {
			top[i] = noValue
		}
	}
}

func (m *extreme) Restage(dst *block.Column, values *column.Vector, _ map[string]coding.Stored, s *StageScratch) error {
	held := storedRows
	s.number.Reset(column.Type{Kind: column.Decimal})
	for row := range values.Len() {
		if values.IsNull(row) {
			s.number.AppendNull()
			held |= m.kindOfNull(values.Bytes(row))
			continue
		}
		x, err := m.read(values.Bytes(row), m.scale())
		if err != nil {
			return err
		}
		s.number.AppendDecimal(x)
	}
	if held != storedRows {
		m.Findings.Note(m.Inputs[0].Name, coding.Null)
	}
	m.note(held)
	m.stage(dst, &s.number)
	return nil
}

func (m *extreme) kindOfNull(value []byte) Flags {
	if x, err := m.read(value, m.scale()); err == nil && x == (column.Int128{}) {
		return storedZero
	}
	return storedStandIn
}

// ChooseState makes a merge store NULL as its sources did, whatever the setting has become.
func (m *extreme) ChooseState(int64) error {
	switch held := m.Stats().Flags &^ wideValue; {
	case held == storedRows|storedZero:
		m.nullGroup = StoreZero
	case held != 0:
		m.nullGroup = StoreExtreme
	}
	return nil
}

func (m *extreme) Convert(dst, staged *block.Column, n int) {
	m.base.Convert(dst, staged, n)
	if m.has(wideValue) && len(staged.Planes) == 1 {
		highs := dst.Extend(1, n)
		for i, low := range staged.Planes[0] {
			highs[i] = uint64(int64(low) >> 63)
			if low == noValue {
				highs[i] = noValue
			}
		}
	}
}

func (m *extreme) Merge(dst, src *block.Column, g *block.Groups, _ *Scratch) {
	top := len(src.Planes) - 1
	for i := range top {
		fill(dst.Extend(i, g.N), math.MaxUint64)
	}
	keepLeast(fill(dst.Extend(top, g.N), noValue), src.Planes[top], g.Of)
	if top > 0 {
		keepLeastLows(dst.Planes[0], dst.Planes[1], src.Planes[0], src.Planes[1], g.Of)
	}
}

// keepLeastLows chooses among the rows whose high word is their group's.
//
//go:noinline
func keepLeastLows(lows, highs, srcLows, srcHighs []uint64, groups []uint32) {
	highs, srcLows, srcHighs = highs[:len(lows)], srcLows[:len(groups)], srcHighs[:len(groups)]
	for i, group := range groups {
		low := srcLows[i]
		if srcHighs[i] != highs[group] {
			low = math.MaxUint64
		}
		lows[group] = min(lows[group], low)
	}
}

//go:noinline
func keepLeast(dst, src []uint64, groups []uint32) {
	for i, group := range groups[:len(src)] {
		dst[group] = uint64(min(int64(dst[group]), int64(src[i])))
	}
}

func (m *extreme) Record() metadata.MeasureRecord {
	record := metadata.MeasureRecord{Zeros: m.hasNulls.Load() && m.nullGroup == StoreZero, ReachesStandIn: m.reached.Load()}
	if m.hasNulls.Load() && m.nullGroup == StoreExtreme {
		record.StandIn = hex.EncodeToString(m.standIn)
	}
	return record
}

func (m *extreme) maxSize() int {
	if m.Type.Kind == measure.Double {
		return measure.DoubleSize
	}
	return measure.DecimalSize
}

func (m *extreme) put(data []byte, at []int, c *block.Column, lo int) error {
	scale, top := m.scale(), c.Planes[len(c.Planes)-1]
	ambiguous := m.nullGroup == StoreExtreme && m.Findings.Missing(m.Inputs[0].Name) != 0
	if lows := c.Planes[0][lo:][:len(at)]; m.Type.Kind == measure.Double && len(c.Planes) == 1 && !ambiguous && !slices.Contains(lows, noValue) {
		putOrdered(data, at, lows, m.flip)
		return nil
	}
	if len(c.Planes) == 2 && !ambiguous && m.holdsWide(top[lo:][:len(at)]) { // It does not hold noValue.
		putWide(data, at, c.Planes[0][lo:], top[lo:], m.flip, scale)
		return nil
	}
	for i := range at {
		x := column.Int128From(int64(c.Planes[0][lo+i]))
		if len(c.Planes) > 1 {
			x.Hi = int64(top[lo+i])
		}
		switch {
		case top[lo+i] != noValue:
			if ambiguous && x.Cmp(m.limit) >= 0 {
				m.reached.set()
			}
			x = m.flipped(x)
		case m.nullGroup == StoreExtreme:
			m.hasNulls.set()
			at[i] += copy(data[at[i]:], m.standIn)
			continue
		case m.nullGroup == StoreZero:
			m.hasNulls.set()
			x = column.Int128{}
		default:
			return fault.Invalid("measure %s: a group has only NULLs in column %s, and Kylin's format has no NULL for MIN and MAX; set kylin-go.null-min-max to zero (as Kylin stores it) or to extreme (which keeps roll-ups right)",
				m.Name, m.Inputs[0].Name)
		}
		if m.Type.Kind == measure.Double {
			at[i] = putDouble(data, at[i], math.Float64frombits(ordered(x.Lo)))
			continue
		}
		size, fits := m.putExact(data[at[i]:], x, scale)
		if !fits {
			return fault.Invalid("overflow in measure %s: column %s holds %s; give the measure the return type decimal(%d,%d)",
				m.Name, m.Inputs[0].Name, x.Append(nil, scale), column.MaxPrecision, scale)
		}
		at[i] += size
	}
	return nil
}

// putOrdered stands apart from put to keep its variables in registers.
//
//go:noinline
func putOrdered(data []byte, at []int, words []uint64, flip uint64) {
	for i, start := range at[:len(words)] {
		at[i] = putDouble(data, start, math.Float64frombits(ordered(words[i]^flip)))
	}
}

func (*extreme) Empty() []uint64 { return []uint64{noValue} }

func (*extreme) CanCombine(staged *block.Column, _ int64) bool { return len(staged.Planes) == 1 }

func (*extreme) Combine(words []uint64, staged *block.Column, from int, offsets []uint32) {
	keepLeast(words, staged.Planes[0][from:][:len(offsets)], offsets)
}
