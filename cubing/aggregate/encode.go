package aggregate

import (
	"slices"

	"kylin-go/cubing/block"
	"kylin-go/internal/base/column"
)

// A Cell holds one value for each row.
type Cell struct {
	Data       []byte
	Start, End []int
	// LongNumbers has a list for each number of 8 bytes or more, going by the first row: where it ends in each value.
	LongNumbers [][]int

	columns []string // Of LongNumbers.
	room    int      // If not 0, Start has its multiples already.
}

// Value returns the value of row i.
func (c *Cell) Value(i int) []byte { return c.Data[c.Start[i]:c.End[i]] }

// An inPlace measure has values of a bounded size, which it writes straight into their cells.
type inPlace interface {
	// maxSize is the most that put writes or overwrites for a row.
	maxSize() int
	// put writes the rows from lo on, each at its offset in at, and moves that offset past the value.
	put(data []byte, at []int, c *block.Column, lo int) error
	column() string
}

// Any other measure is an appender. Its values are encoded apart first, to learn their sizes.
type appender interface {
	appendRow(dst []byte, c *block.Column, row int, cuboid uint64, s *Scratch) ([]byte, error)
}

// Spare is the capacity that cells have beyond their last value.
const Spare = 32

// Encode fills each of cells with the measures that its layout lists, for rows lo to hi of a cuboid's block.
func Encode(cells []Cell, layouts [][]int, measures []Aggregator, b *block.Block, lo, hi int, cuboid uint64, s *Scratch) error {
	s.encoded = column.Resize(s.encoded, len(measures))
	for m, aggregator := range measures {
		u, ok := aggregator.(appender)
		if !ok {
			continue
		}
		values := &s.encoded[m]
		values.Data, values.End = values.Data[:0], append(values.End[:0], 0)
		for row := lo; row < hi; row++ {
			var err error
			if values.Data, err = u.appendRow(values.Data, &b.Columns[m], row, cuboid, s); err != nil {
				return err
			}
			values.End = append(values.End, len(values.Data))
		}
	}
	for i, layout := range layouts {
		cell := &cells[i]
		cell.makeRoom(hi-lo, layout, measures, s)
		for _, m := range layout {
			if short, ok := measures[m].(inPlace); ok {
				if err := cell.put(short, &b.Columns[m], lo); err != nil {
					return err
				}
				continue
			}
			values := &s.encoded[m]
			for row, at := range cell.End {
				cell.End[row] += copy(cell.Data[at:], values.Data[values.End[row]:values.End[row+1]])
			}
		}
	}
	return nil
}

// put adds a measure to the values, from its rows from lo on.
func (c *Cell) put(m inPlace, rows *block.Column, lo int) error {
	if len(c.End) == 0 {
		return nil
	}
	before := c.End[0]
	err := m.put(c.Data, c.End, rows, lo)
	// The third measure of a column, as a MAX after its SUM and MIN, repeats only where the second does.
	if n := len(c.LongNumbers); c.End[0]-before >= 8 && (n < 2 || c.columns[n-2] != m.column() || c.columns[n-1] != m.column()) {
		c.columns = append(c.columns[:n], m.column())
		c.LongNumbers = slices.Grow(c.LongNumbers, 1)[:n+1]
		c.LongNumbers[n] = append(c.LongNumbers[n][:0], c.End...)
	}
	return err
}

// makeRoom gives the cell n empty values, each with room for the measures of layout.
func (c *Cell) makeRoom(n int, layout []int, measures []Aggregator, s *Scratch) {
	room, total := 0, 0
	for _, m := range layout {
		if short, ok := measures[m].(inPlace); ok {
			room += short.maxSize()
		}
	}
	if room == 0 || room != c.room || n > len(c.Start) {
		c.Start, c.room = column.Resize(c.Start, n), room
		for row := range c.Start {
			c.Start[row] = row * room
		}
	}
	c.Start, c.End, c.LongNumbers = c.Start[:n], column.Resize(c.End, n), c.LongNumbers[:0]
	for _, m := range layout {
		if _, ok := measures[m].(appender); ok {
			for row, before := range s.encoded[m].End[:n] {
				c.Start[row] += before
			}
			c.room, total = 0, total+len(s.encoded[m].Data)
		}
	}
	copy(c.End, c.Start)
	c.Data = column.Resize(c.Data, n*room+total+Spare)
}
