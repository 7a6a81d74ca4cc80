package aggregate

import (
	"math"

	"kylin-go/cubing/block"
	"kylin-go/cubing/coding"
	"kylin-go/cubing/measure"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/fault"
)

// A floatSum is a SUM of doubles. Its second plane gathers the rounding errors of the first,
// so that the order of the rows hardly ever shows in the result.
type floatSum struct {
	base
}

func (m *floatSum) Stage(dst *block.Column, rows *column.Batch, s *StageScratch) {
	m.stage(dst, m.floats(rows, s))
}

func (m *floatSum) stage(dst *block.Column, v *column.Vector) {
	sums := zeroed(dst.Extend(0, v.Len()))
	clear(dst.Extend(1, v.Len()))
	for i, x := range v.Floats {
		if v.IsNull(i) {
			continue
		}
		sums[i] = math.Float64bits(x)
		if !isFinite(x) {
			m.note(nonFinite)
		}
	}
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

func (m *floatSum) Restage(dst *block.Column, values *column.Vector, _ map[string]coding.Stored, s *StageScratch) error {
	s.number.Reset(column.Type{Kind: column.Double})
	for row := range values.Len() {
		x, err := measure.ReadDouble(values.Bytes(row))
		if err != nil {
			return err
		}
		s.number.AppendFloat(x)
	}
	m.stage(dst, &s.number)
	return nil
}

func (m *floatSum) Merge(dst, src *block.Column, g *block.Groups, _ *Scratch) {
	addFloats(zeroed(dst.Extend(0, g.N)), zeroed(dst.Extend(1, g.N)), src.Planes[0], src.Planes[1], g.Of)
}

func addFloats(sums, errs, moreSums, moreErrs []uint64, groups []uint32) {
	for i, group := range groups {
		a, b := math.Float64frombits(sums[group]), math.Float64frombits(moreSums[i])
		sum := a + b
		fromB := sum - a
		lost := (a - (sum - fromB)) + (b - fromB) + math.Float64frombits(moreErrs[i])
		sums[group], errs[group] = math.Float64bits(sum), math.Float64bits(math.Float64frombits(errs[group])+lost)
	}
}

func (m *floatSum) maxSize() int { return measure.DoubleSize }

func (m *floatSum) put(data []byte, at []int, c *block.Column, lo int) error {
	sums, errs := c.Planes[0][lo:][:len(at)], c.Planes[1][lo:][:len(at)]
	for i, start := range at {
		sum := math.Float64frombits(sums[i])
		if isFinite(sum) {
			sum += math.Float64frombits(errs[i])
		} else if !m.has(nonFinite) {
			return fault.Invalid("overflow in measure %s: a sum of %s is too large for a double; scale the column down", m.Name, m.Inputs[0].Name)
		}
		at[i] = putDouble(data, start, sum)
	}
	return nil
}

// putDouble writes x at an offset, and returns where it ends.
func putDouble(data []byte, at int, x float64) int {
	end := at + measure.DoubleSize
	measure.PutDouble(data[at:end:end], x)
	return end
}

// A stdDev has a plane for each field of measure.Moments.
type stdDev struct {
	base
}

// NewStdDev returns a STDDEV_SUM.
func NewStdDev(spec Spec) Aggregator { return &stdDev{base: base{Spec: spec}} }

func addMoments(c *block.Column, n int) {
	for plane := range 3 {
		clear(c.Extend(plane, n))
	}
}

func moments(c *block.Column, row int) measure.Moments {
	return measure.Moments{Squares: math.Float64frombits(c.Planes[0][row]), Sum: math.Float64frombits(c.Planes[1][row]), Count: int64(c.Planes[2][row])}
}

func setMoments(c *block.Column, row int, m measure.Moments) {
	c.Planes[0][row], c.Planes[1][row], c.Planes[2][row] = math.Float64bits(m.Squares), math.Float64bits(m.Sum), uint64(m.Count)
}

func (m *stdDev) Stage(dst *block.Column, rows *column.Batch, s *StageScratch) {
	addMoments(dst, rows.Len)
	v := m.floats(rows, s)
	for i, x := range v.Floats {
		if !v.IsNull(i) {
			setMoments(dst, i, measure.Moments{Sum: x, Count: 1})
		}
	}
}

func (m *stdDev) Restage(dst *block.Column, values *column.Vector, _ map[string]coding.Stored, _ *StageScratch) error {
	addMoments(dst, values.Len())
	for i := range values.Len() {
		stored, err := measure.ReadStdDev(values.Bytes(i))
		if err != nil {
			return err
		}
		setMoments(dst, i, stored)
	}
	return nil
}

func (m *stdDev) Merge(dst, src *block.Column, g *block.Groups, _ *Scratch) {
	addMoments(dst, g.N)
	for i, group := range g.Of {
		merged := moments(dst, int(group))
		merged.Merge(moments(src, i))
		setMoments(dst, int(group), merged)
	}
}

func (m *stdDev) maxSize() int { return measure.StdDevSize }

func (m *stdDev) put(data []byte, at []int, c *block.Column, lo int) error {
	for i := range at {
		at[i] += len(measure.AppendStdDev(data[at[i]:at[i]], moments(c, lo+i)))
	}
	return nil
}

func (*floatSum) Empty() []uint64 { return []uint64{0, 0} }

func (*floatSum) CanCombine(*block.Column, int64) bool { return true }

func (*floatSum) Combine(words []uint64, staged *block.Column, from int, offsets []uint32) {
	addFloats(words, words[1:], staged.Planes[0][from:], staged.Planes[1][from:], offsets)
}
