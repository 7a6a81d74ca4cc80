package segment

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"kylin-go/cubing/measure"
	"kylin-go/hbase"
	"kylin-go/hfile"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
	"kylin-go/metadata"
)

// A scanner decodes stored rows into columns and measures.
type scanner struct {
	columns []hbase.Column
	cells   [][]cellPart // For each of columns.
	starts  []int        // Where each row's next measure begins.
	codecs  []*Codec
	offsets []int // For each of codecs.
	widened []*widening
	batch   Batch
	sift    func(*hbase.Rows) (*hbase.Rows, error)
	yield   func(*Batch) error

	total        *Total // Nil if none is kept.
	count        metadata.Measure
	storedCounts *column.Vector // The batch's COUNT(*), or nil if it is not read.
	counts       column.Vector
}

// A cellPart is one measure of a cell.
type cellPart struct {
	name string
	typ  measure.Type
	to   *column.Vector // Nil if it is not wanted.
}

func (r *Reader) newScanner(ctx context.Context, req Request, yield func(*Batch) error) (*scanner, error) {
	offsets, length, err := r.Offsets(ctx, req.Cuboid)
	if err != nil {
		return nil, err
	}
	s := &scanner{batch: Batch{KeyLen: length}, sift: req.Sift, yield: yield, total: req.Total}
	for _, i := range req.Columns {
		c, err := r.Codec(ctx, r.Cube.RowKey[i])
		if err != nil {
			return nil, err
		}
		if offsets[i] == 0 || offsets[i]+c.Width > length {
			return nil, fmt.Errorf("its keys have no room for %s", c.Column)
		}
		s.codecs = append(s.codecs, c)
		s.offsets = append(s.offsets, offsets[i])
		s.batch.Columns = append(s.batch.Columns, column.New(c.Column.Type))
	}
	wanted, stored := map[int]*column.Vector{}, r.Cube.StoredMeasures(r.Segment)
	for _, i := range req.Measures {
		if wanted[i] == nil {
			wanted[i] = column.New(column.Type{Kind: column.Binary})
			if m := r.Cube.Measures[i]; m.Type != stored[i].Type {
				s.widened = append(s.widened, &widening{values: wanted[i], stored: stored[i], to: m,
					standIns: measure.StandInsOf(r.Cube, r.Segment, stored[i])})
			}
		}
		s.batch.Measures = append(s.batch.Measures, wanted[i])
	}
	if i := r.Cube.RowCount(); req.Total != nil && i >= 0 {
		wanted[i] = cmp.Or(wanted[i], column.New(column.Type{Kind: column.Binary}))
		s.count, s.storedCounts = r.Cube.Measures[i], wanted[i]
	}
	for _, family := range r.Cube.Families {
		for _, q := range family.Columns {
			if !slices.ContainsFunc(q.Measures, func(i int) bool { return wanted[i] != nil }) {
				continue
			}
			parts := lists.Map(q.Measures, func(i int) cellPart { return cellPart{stored[i].Name, measure.TypeOf(stored[i]), wanted[i]} })
			s.columns = append(s.columns, hbase.Column{Family: family.Name, Qualifier: q.Name})
			s.cells = append(s.cells, parts)
		}
	}
	return s, nil
}

func (s *scanner) add(rows *hbase.Rows) error {
	b := &s.batch
	if rows.KeyLen != b.KeyLen {
		return fmt.Errorf("row %x: the key has %d bytes, want %d", rows.Key(0), rows.KeyLen, b.KeyLen)
	}
	if s.sift != nil {
		var err error
		if rows, err = s.sift(rows); err != nil || rows.Len == 0 {
			return err
		}
	}
	b.Len, b.Keys = rows.Len, rows.Keys
	for i := range s.columns {
		split := s.split
		if rows.Len == 1 && len(rows.Cells[i].Data) > hfile.LargeValue {
			split = s.splitLarge
			defer s.forget(i)
		}
		if err := split(i, &rows.Cells[i]); err != nil {
			return err
		}
	}
	for _, w := range s.widened {
		if err := w.apply(); err != nil {
			return err
		}
	}
	for i, c := range s.codecs {
		if err := c.Decode(b.Columns[i], b.Keys[s.offsets[i]:], b.KeyLen, b.Len); err != nil {
			return err
		}
	}
	if err := s.addToTotal(); err != nil {
		return err
	}
	return s.yield(b)
}

func (s *scanner) addToTotal() error {
	if s.total == nil {
		return nil
	}
	s.total.rows.Add(int64(s.batch.Len))
	if s.storedCounts == nil {
		return nil
	}
	err := ReadNumbers(&s.counts, s.count, s.storedCounts)
	var sum int64
	for _, n := range s.counts.Ints {
		sum += n
	}
	s.total.sourceRows.Add(sum)
	return err
}

// split cuts the batch's cells of one column into their measures, a measure at a time.
func (s *scanner) split(i int, raw *column.Vector) error {
	const short = 16 // A value up to this size is moved without a call.
	raw.Grow(0, short)
	cells, ends := raw.Data, raw.Ends
	s.starts = append(append(s.starts[:0], 0), ends...)[:len(ends)]
	starts := s.starts
	for _, part := range s.cells[i] {
		var data []byte
		var dataEnds []int
		if part.to != nil {
			data, dataEnds = column.Resize(part.to.Data, max(cap(part.to.Data), len(cells)/len(s.cells[i])+short)), column.Resize(part.to.Ends, len(ends))
		}
		at := 0
		for row, start := range starts {
			cell := cells[start:ends[row]]
			n := part.typ.Peek(cell)
			if n == 0 {
				var err error
				if n, err = part.typ.Length(cell); err != nil {
					return fmt.Errorf("row %x, measure %s: %w", s.batch.Key(row), part.name, err)
				}
			}
			starts[row] += n
			if data == nil {
				continue
			}
			if at+n+short > len(data) {
				data = slices.Grow(data[:at], at/2+n+short)
				data = data[:cap(data)]
			}
			if n <= short {
				*(*[short]byte)(data[at:]) = [short]byte(cells[start : start+short])
			} else {
				copy(data[at:], cells[start:start+n])
			}
			at += n
			dataEnds[row] = at
		}
		if part.to != nil {
			part.to.Data, part.to.Ends = data[:at], dataEnds
		}
	}
	for row, end := range ends {
		if starts[row] != end {
			return s.errTooLong(i, row, end-starts[row])
		}
	}
	return nil
}

// splitLarge is split for one large cell, whose memory the measures share.
func (s *scanner) splitLarge(i int, raw *column.Vector) error {
	cell := raw.Data
	for _, part := range s.cells[i] {
		n, err := part.typ.Length(cell)
		if err != nil {
			return fmt.Errorf("row %x, measure %s: %w", s.batch.Key(0), part.name, err)
		}
		if part.to != nil {
			part.to.Data, part.to.Ends = cell[:n:n], append(part.to.Ends[:0], n)
			if n <= hfile.LargeValue {
				part.to.Data = slices.Clone(part.to.Data)
			}
		}
		cell = cell[n:]
	}
	if len(cell) > 0 {
		return s.errTooLong(i, 0, len(cell))
	}
	return nil
}

// forget lets go of a large cell.
func (s *scanner) forget(i int) {
	for _, part := range s.cells[i] {
		if part.to != nil {
			part.to.Data = nil
		}
	}
}

func (s *scanner) errTooLong(i, row, extra int) error {
	return fmt.Errorf("row %x: cell %s:%s has %d bytes too many", s.batch.Key(row), s.columns[i].Family, s.columns[i].Qualifier, extra)
}
