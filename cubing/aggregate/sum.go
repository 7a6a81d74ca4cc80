package aggregate

import (
	"math"
	"math/bits"
	"slices"

	"kylin-go/cubing/block"
	"kylin-go/cubing/coding"
	"kylin-go/cubing/measure"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/hadoop/javaio"
	"kylin-go/metadata"
)

// An exactSum is a COUNT, or a SUM of integers or decimals.
//
// Values are cut into limbs, a plane each. A limb is so short that its sum over all rows fits a word, so
// adding needs no carries and no checks until the result is written. One limb is usually enough.
// A staged row is its low word and, if needed, its high word. COUNT(*) stages no planes at all.
type exactSum struct {
	base
	count           bool
	limbs, limbBits int
	short           *shortForms
}

// NewCount returns a COUNT of rows or, given a column, of its values.
func NewCount(spec Spec) Aggregator { return &exactSum{base: base{Spec: spec}, count: true} }

// NewSum returns a SUM.
func NewSum(spec Spec) Aggregator {
	if spec.Type.Kind == measure.Double {
		return &floatSum{base: base{Spec: spec}}
	}
	return &exactSum{base: base{Spec: spec}}
}

func (m *exactSum) Stage(dst *block.Column, rows *column.Batch, s *StageScratch) {
	if !m.count {
		m.stage(dst, m.exacts(rows, s))
		return
	}
	m.AddStats(Stats{MagnitudeLow: 1})
	if m.Inputs[0].Field >= 0 {
		v, out := rows.Columns[m.Inputs[0].Field], dst.Extend(0, rows.Len)
		for i := range out {
			out[i] = 1
			if v.IsNull(i) {
				out[i] = 0
			}
		}
	}
}

func (m *exactSum) stage(dst *block.Column, v *column.Vector) {
	lows := dst.Extend(0, len(v.Ints))
	for i, x := range v.Ints {
		lows[i] = uint64(x)
	}
	for i, null := range v.Nulls {
		if null {
			lows[i] = 0
		}
	}
	var low, high uint64
	if len(v.Wide) == 0 {
		for _, x := range lows {
			low |= x ^ uint64(int64(x)>>63)
		}
	} else {
		highs := dst.Extend(1, len(lows))
		for i, x := range v.Wide {
			if v.IsNull(i) {
				x = 0
			}
			highs[i] = uint64(x)
			low |= lows[i] ^ uint64(x>>63)
			high |= uint64(x ^ x>>63)
		}
	}
	m.AddStats(Stats{MagnitudeLow: low, MagnitudeHigh: high})
}

func (m *exactSum) Restage(dst *block.Column, values *column.Vector, _ map[string]coding.Stored, s *StageScratch) error {
	s.number.Reset(column.Type{Kind: column.Decimal})
	ints, scale := column.Resize(s.number.Ints, values.Len()), m.scale()
	row := measure.ReadShort(ints, m.Type.Kind, scale, values)
	s.number.Ints = ints[:row]
	for ; row < len(ints); row++ {
		x, err := m.readExact(values.Bytes(row), scale)
		if err != nil {
			return err
		}
		s.number.AppendDecimal(x)
	}
	m.stage(dst, &s.number)
	return nil
}

// magnitudeBits is the width of the largest absolute value so far.
func (m *exactSum) magnitudeBits() int {
	stats := m.Stats()
	if stats.MagnitudeHigh != 0 {
		return 64 + bits.Len64(stats.MagnitudeHigh)
	}
	return bits.Len64(stats.MagnitudeLow)
}

func limbBitsFor(rows int64) int { return 63 - bits.Len64(uint64(rows)|1) }

func (m *exactSum) ChooseState(rows int64) error {
	m.limbBits = limbBitsFor(rows)
	m.limbs = max((m.magnitudeBits()+m.limbBits-1)/m.limbBits, 1)
	m.short = m.shortForms()
	return nil
}

func (m *exactSum) Convert(dst, staged *block.Column, n int) {
	for limb := range m.limbs {
		out := dst.Extend(limb, n)
		switch {
		case len(staged.Planes) == 0:
			fill(out, 1)
		case m.limbs == 1:
			copy(out, staged.Planes[0])
		default:
			shift, mask := uint(limb*m.limbBits), uint64(1)<<m.limbBits-1
			if limb == m.limbs-1 {
				mask = math.MaxUint64 // The top limb keeps the sign.
			}
			for i, low := range staged.Planes[0] {
				high := int64(low) >> 63
				if len(staged.Planes) > 1 {
					high = int64(staged.Planes[1][i])
				}
				if shift >= 64 {
					out[i] = uint64(high>>(shift-64)) & mask
				} else {
					out[i] = (low>>shift | uint64(high)<<(64-shift)) & mask
				}
			}
		}
	}
}

func (m *exactSum) Merge(dst, src *block.Column, g *block.Groups, _ *Scratch) {
	for limb, plane := range src.Planes {
		add(zeroed(dst.Extend(limb, g.N)), plane, g.Of)
	}
}

func add(dst, src []uint64, groups []uint32) {
	for i, group := range groups[:len(src)] {
		dst[group] += src[i]
	}
}

func (m *exactSum) Record() metadata.MeasureRecord {
	return metadata.MeasureRecord{CountsBlanks: m.count && m.Findings.Missing(m.Inputs[0].Name)&coding.Blank != 0}
}

// Total adds up rows lo to hi of a COUNT.
func Total(count Aggregator, c *block.Column, lo, hi int) int64 {
	var total uint64
	for limb, plane := range c.Planes {
		var sum uint64
		for _, n := range plane[lo:hi] {
			sum += n
		}
		total += sum << (limb * count.(*exactSum).limbBits)
	}
	return int64(total)
}

func (m *exactSum) Growth(*block.Column, *Scratch) func(float64) float64 {
	return func(n float64) float64 { return math.Log2(n) / 8 }
}

func (m *exactSum) maxSize() int {
	if m.Type.Kind == measure.Long {
		return measure.LongSize
	}
	return measure.DecimalSize
}

func (m *exactSum) put(data []byte, at []int, c *block.Column, lo int) error {
	sums, scale := c.Planes[0][lo:lo+len(at)], m.scale()
	switch {
	case m.limbs == 1 && m.short.put(data, at, sums):
		return nil
	case m.limbs == 1 && m.Type.Kind == measure.Long:
		putLongs(data, at, sums)
		return nil
	case m.limbs == 1 && measure.DecimalLimit(m.Type.Precision) >= 8:
		putDecimals(data, at, sums, scale)
		return nil
	}
	var lows, highs [256]uint64
	for some := range slices.Chunk(at, len(lows)) {
		if err := m.putTotals(data, some, lows[:len(some)], highs[:len(some)], c, lo); err != nil {
			return err
		}
		lo += len(some)
	}
	return nil
}

// putTotals is put for sums of any size, given room for their two words.
func (m *exactSum) putTotals(data []byte, at []int, lows, highs []uint64, c *block.Column, lo int) error {
	allFit, scale := m.totals(lows, highs, c, lo), m.scale()
	if allFit && m.holdsWide(highs) {
		putWide(data, at, lows, highs, 0, scale)
		return nil
	}
	for i := range at {
		fits := allFit || m.totals(lows[i:i+1], highs[i:i+1], c, lo+i)
		sum := column.Int128{Hi: int64(highs[i]), Lo: lows[i]}
		size, holds := m.putExact(data[at[i]:], sum, scale)
		if !fits || !holds {
			return m.overflow(sum, fits)
		}
		at[i] += size
	}
	return nil
}

// putLongs and putDecimals stand apart from put to keep their variables in registers.
//
//go:noinline
func putLongs(data []byte, at []int, sums []uint64) {
	for i, start := range at[:len(sums)] {
		at[i] = start + javaio.PutVLong(data[start:start+measure.LongSize:start+measure.LongSize], int64(sums[i]))
	}
}

//go:noinline
func putDecimals(data []byte, at []int, sums []uint64, scale int) {
	for i, start := range at[:len(sums)] {
		at[i] = start + measure.PutDecimal64(data[start:start+measure.DecimalSize:start+measure.DecimalSize], int64(sums[i]), scale)
	}
}

// totals joins the limbs of rows from lo on, and reports whether all sums fit two words.
func (m *exactSum) totals(lows, highs []uint64, c *block.Column, lo int) (fits bool) {
	highs = highs[:len(lows)]
	for i, top := range c.Planes[m.limbs-1][lo:][:len(lows)] {
		lows[i], highs[i] = top, uint64(int64(top)>>63)
	}
	up, down, lost := uint(m.limbBits)&63, uint(64-m.limbBits)&63, uint64(0)
	for limb := m.limbs - 2; limb >= 0; limb-- {
		for i, part := range c.Planes[limb][lo:][:len(lows)] {
			// The limb's carry goes in before the shift, or a large negative sum could overflow on the way.
			low, carry := bits.Add64(lows[i], part>>up, 0)
			high := highs[i] + carry
			lost |= uint64(int64(high<<up)>>up) ^ high
			lows[i], highs[i] = low<<up|part&(1<<up-1), high<<up|low>>down
		}
	}
	return lost == 0
}

func (m *exactSum) overflow(sum column.Int128, known bool) error {
	if !known || !sum.FitsDigits(column.MaxPrecision) {
		return fault.Invalid("overflow in measure %s: a sum of %s has more than %d digits; give the measure the return type double, or fewer decimals",
			m.Name, m.Inputs[0].Name, column.MaxPrecision)
	}
	return fault.Invalid("overflow in measure %s: a sum of %s reaches %s; give the measure the return type decimal(%d,%d)",
		m.Name, m.Inputs[0].Name, sum.Append(nil, m.scale()), column.MaxPrecision, m.scale())
}

func (*exactSum) Empty() []uint64 { return []uint64{0} }

func (m *exactSum) CanCombine(staged *block.Column, rows int64) bool {
	return len(staged.Planes) < 2 && m.magnitudeBits()+bits.Len64(uint64(rows)) < 63
}

func (*exactSum) Combine(words []uint64, staged *block.Column, from int, offsets []uint32) {
	if len(staged.Planes) > 0 {
		add(words, staged.Planes[0][from:][:len(offsets)], offsets)
		return
	}
	for _, at := range offsets {
		words[at]++
	}
}
