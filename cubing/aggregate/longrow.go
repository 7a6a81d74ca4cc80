package aggregate

import (
	"iter"

	"kylin-go/cubing/block"
	"kylin-go/cubing/coding"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
)

// pieces calls visit with each piece of one list, in ascending order. It may be called again.
type pieces func(visit func(c *block.Column, row int)) error

// A longValue is a stored value whose size is known before it is made.
type longValue struct {
	size int
	// most is the size that it could have in any row, given the number of source rows. Nil stands for size.
	most     func(sourceRows int64) int64
	appendTo func(dst []byte) ([]byte, error)
}

func madeValue(value []byte) longValue {
	return longValue{size: len(value), appendTo: func(dst []byte) ([]byte, error) { return append(dst, value...), nil }}
}

// A LongRow has the value of each measure, for a row whose lists are in pieces.
type LongRow []longValue

// A PieceReader calls visit with all pieces of one row in ascending order, many at a time, for one measure.
type PieceReader func(measure int, visit func(*block.Column)) error

// Join prepares a row of b for storing. Its lists come from read, which may be called several times.
func (p *Splitter) Join(b *block.Block, row int, cuboid uint64, read PieceReader, s *Scratch) (LongRow, error) {
	values, layouts := make(LongRow, len(p.Measures)), make([][]int, len(p.Measures))
	for i, m := range p.Others {
		if m != nil {
			layouts[i] = []int{i}
		}
	}
	cells := make([]Cell, len(layouts))
	err := Encode(cells, layouts, p.Others, b, row, row+1, cuboid, s)
	for i := 0; i < len(values) && err == nil; i++ {
		m, ok := p.Measures[i].(splittable)
		if !ok {
			values[i] = madeValue(cells[i].Value(0))
			continue
		}
		values[i], err = m.join(func(visit func(*block.Column, int)) error {
			return read(i, func(c *block.Column) {
				for row := range c.Ends {
					if c.Start(row) < c.Start(row+1) {
						visit(c, row)
					}
				}
			})
		}, s)
	}
	return values, err
}

// Size returns the bytes of a cell with the measures of layout, and the most that it could have in any row.
func (r LongRow) Size(layout []int, sourceRows int64) (size, most int64) {
	for _, m := range layout {
		bound := int64(r[m].size)
		if r[m].most != nil {
			bound = max(bound, r[m].most(sourceRows))
		}
		size, most = size+int64(r[m].size), most+bound
	}
	return size, most
}

// Largest returns the index of the measure with the largest value.
func (r LongRow) Largest() (largest int) {
	for i, value := range r {
		if value.size > r[largest].size {
			largest = i
		}
	}
	return largest
}

// Cell makes the cell with the measures of layout.
func (r LongRow) Cell(layout []int) (_ Cell, err error) {
	size, _ := r.Size(layout, 0)
	data := make([]byte, 0, size+Spare)
	for _, m := range layout {
		if data, err = r[m].appendTo(data); err != nil {
			return Cell{}, err
		}
	}
	return Cell{Data: data, Start: []int{0}, End: []int{len(data)}}, nil
}

// appendItems adds the items of a row of src to the only row of dst.
func appendItems(dst, src *block.Column, row int) {
	for n, plane := range src.Planes {
		items := plane[src.Start(row):src.Start(row+1)]
		copy(dst.Extend(n, len(items)), items)
	}
	dst.Ends = dst.Ends[:0]
	dst.EndRow()
}

// StagedSize is about the most memory that the lists of a stored row take once they are staged.
func (p *Splitter) StagedSize(values []*column.Vector, row int) int {
	const itemSize = 16
	return itemSize * lists.Sum(p.split, func(i int) int { return p.Measures[i].(splittable).storedItems(values[i].Bytes(row)) })
}

// RestageEmpty fills the empty dst with one row of no items, for a measure that can be split.
func RestageEmpty(m Aggregator, dst *block.Column, dictionaries map[string]coding.Stored, s *StageScratch) error {
	if err := m.Restage(dst, vectorOf(), dictionaries, s); err != nil {
		return err
	}
	dst.EndRow()
	return nil
}

// RestageSlices stages the lists of a stored row about n items at a time. It calls emit whenever dst holds
// one row with the next slice of each. If a value is damaged, it returns that measure's index with the error.
func (p *Splitter) RestageSlices(dst []block.Column, values []*column.Vector, row, n int, dictionaries map[string]coding.Stored,
	s []StageScratch, emit func() error,
) (damaged int, _ error) {
	nexts, errs := make([]func() (struct{}, bool), len(dst)), make([]error, len(dst))
	for _, i := range p.split {
		next, stop := iter.Pull(func(yield func(struct{}) bool) {
			errs[i] = p.Measures[i].(splittable).restageSlices(&dst[i], values[i].Bytes(row), n, dictionaries, &s[i], func() bool { return yield(struct{}{}) })
		})
		defer stop()
		nexts[i] = next
	}
	for {
		for i := range dst {
			dst[i].Reset(0)
		}
		more := false
		for _, i := range p.split {
			_, ok := nexts[i]()
			if !ok && errs[i] == nil {
				dst[i].Reset(0)
				errs[i] = RestageEmpty(p.Measures[i], &dst[i], dictionaries, &s[i])
			}
			if errs[i] != nil {
				return i, errs[i]
			}
			more = more || ok
		}
		if !more {
			return -1, nil
		}
		if err := emit(); err != nil {
			return -1, err
		}
	}
}

// restageWhole is restageSlices for a measure whose stored values are of a bounded size.
func restageWhole(m Aggregator, dst *block.Column, value []byte, dictionaries map[string]coding.Stored, s *StageScratch, yield func() bool) error {
	err := m.Restage(dst, vectorOf(value), dictionaries, s)
	if err == nil {
		yield()
	}
	return err
}
