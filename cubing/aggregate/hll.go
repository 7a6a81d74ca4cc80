package aggregate

import (
	"encoding/binary"

	"kylin-go/cubing/block"
	"kylin-go/cubing/coding"
	"kylin-go/cubing/measure"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
	"kylin-go/metadata"
)

// An hll is an approximate COUNT DISTINCT. Its items are [measure.Register]s.
type hll struct {
	base
	tuples bool
}

// NewHLL returns a COUNT DISTINCT by HyperLogLog, of one or more columns.
// Several are hashed as a tuple, or else as Kylin's joined text.
func NewHLL(spec Spec, joined bool) Aggregator {
	return &hll{base: base{Spec: spec}, tuples: len(spec.Inputs) > 1 && !joined}
}

func (m *hll) Record() metadata.MeasureRecord { return metadata.MeasureRecord{Tuples: m.tuples} }

func (m *hll) Stage(dst *block.Column, rows *column.Batch, s *StageScratch) {
	if len(m.Inputs) == 1 {
		s.results = s.memo.Map(rows.Columns[m.Inputs[0].Field], s.results, func(flat *column.Vector, out []int32) {
			m.registers(out, []*column.Vector{flat}, s)
		})
	} else {
		columns := lists.Map(m.Inputs, func(in Input) *column.Vector { return rows.Columns[in.Field] })
		s.results = column.Resize(s.results, rows.Len)
		m.registers(s.results, columns, s)
	}
	dst.Reset(1)
	for _, result := range s.results {
		if result >= 0 {
			dst.Planes[0] = append(dst.Planes[0], uint64(result))
		}
		dst.EndRow()
	}
}

// registers fills out with the register that each row sets, or -1 if the row is not counted.
//
// Joined text is Kylin's, so that the sketches unite with those of its segments; it skips a row of only NULLs.
// In a tuple, each text is followed by where it ends, so that no two tuples have the same bytes.
// As in SQL, a tuple with any NULL is skipped.
func (m *hll) registers(out []int32, columns []*column.Vector, s *StageScratch) {
	if v := columns[0]; len(columns) == 1 && v.Type.Kind == column.Varchar && v.Dict == nil && len(v.Nulls) == 0 { // Text needs no copy.
		for i := range out {
			out[i] = int32(measure.RegisterOf(measure.Hash(v.Bytes(i)), m.Type.Precision))
		}
		return
	}
	for i := range out {
		text, nulls := s.text[:0], 0
		for _, v := range columns {
			if v.IsNull(i) {
				text = append(text, "null"...)
				nulls++
			} else {
				text = v.Format(text, i)
			}
			if m.tuples {
				text = binary.BigEndian.AppendUint32(text, uint32(len(text)))
			}
		}
		s.text = text
		out[i] = -1
		if nulls == 0 || !m.tuples && nulls < len(columns) {
			out[i] = int32(measure.RegisterOf(measure.Hash(text), m.Type.Precision))
		}
	}
}

func (m *hll) Restage(dst *block.Column, values *column.Vector, _ map[string]coding.Stored, s *StageScratch) (err error) {
	dst.Reset(1)
	for row := range values.Len() {
		if s.registers, err = measure.ReadHLL(s.registers[:0], values.Bytes(row), m.Type.Precision); err != nil {
			return err
		}
		for _, r := range s.registers {
			dst.Planes[0] = append(dst.Planes[0], uint64(r))
		}
		dst.EndRow()
	}
	return nil
}

func (m *hll) Merge(dst, src *block.Column, g *block.Groups, s *Scratch) {
	mergeLists(dst, src, g, listKind{combine: keepGreatest, valueBits: m.valueBits(), sorted: true}, s)
}

func keepGreatest(dst, src []uint64, groups []uint32) {
	for i, group := range groups[:len(src)] {
		dst[group] = max(dst[group], src[i])
	}
}

func (m *hll) Growth(sample *block.Column, s *Scratch) func(float64) float64 {
	return listGrowth(sample, m.valueBits(), s, func(_, distinct float64) float64 { return min(3*distinct, float64(int(1)<<m.Type.Precision)) })
}

func (m *hll) appendRow(dst []byte, c *block.Column, row int, _ uint64, _ *Scratch) ([]byte, error) {
	return measure.AppendHLL(dst, m.Type.Precision, itemsOf(c, row)), nil
}

func (*hll) valueBits() int { return measure.RankBits }

func (m *hll) storedItems(value []byte) int { return min(len(value), 1<<m.Type.Precision) }

func (m *hll) restageSlices(dst *block.Column, value []byte, _ int, d map[string]coding.Stored, s *StageScratch, yield func() bool) error {
	return restageWhole(m, dst, value, d, s, yield)
}

func (m *hll) join(pieces pieces, s *Scratch) (longValue, error) {
	whole := block.Column{Ends: []uint64{0}, Planes: make([][]uint64, 1)}
	if err := pieces(func(c *block.Column, row int) { appendItems(&whole, c, row) }); err != nil {
		return longValue{}, err
	}
	value, err := m.appendRow(nil, &whole, 0, 0, s)
	return madeValue(value), err
}
