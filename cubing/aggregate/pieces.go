package aggregate

import (
	"slices"
	"sync/atomic"

	"kylin-go/cubing/block"
	"kylin-go/cubing/coding"
	"kylin-go/internal/base/column"
)

// pieceShift gives a piece at most 4,096 items. Those of a bitmap are one Roaring container.
const pieceShift = 16 - maskShift

// A splittable measure has a list that can be too long for one task.
type splittable interface {
	Aggregator
	// valueBits is that of the [listKind].
	valueBits() int
	// storedItems is at least the number of items in a stored value.
	storedItems(value []byte) int
	// restageSlices is Restage for one value. It calls yield whenever dst holds a row of about n of the items.
	restageSlices(dst *block.Column, value []byte, n int, dictionaries map[string]coding.Stored, s *StageScratch, yield func() bool) error
	// join prepares the stored value of a list that comes in pieces.
	join(pieces pieces, s *Scratch) (longValue, error)
}

// A Splitter cuts long lists into pieces, and joins those again when they are stored.
//
// A piece is a row with one more key word, which numbers a range of item keys. So pieces are grouped, merged
// and spilled as any rows are. RAW's items have no keys. Its pieces get fresh numbers, the same
// for all RAW measures of a row, which keeps their values paired.
type Splitter struct {
	// Each of the cube's measures is set in one of these, and nil in the other. Pieces have only Measures.
	Measures, Others []Aggregator

	split   []int // The indexes of Measures that are set.
	numbers atomic.Uint64
}

// NewSplitter returns the splitter of a cube's measures, or nil if none has a list that can grow long.
func NewSplitter(measures []Aggregator) *Splitter {
	p := &Splitter{Measures: make([]Aggregator, len(measures)), Others: slices.Clone(measures)}
	for i, m := range measures {
		if _, ok := m.(splittable); ok {
			p.Measures[i], p.Others[i], p.split = m, nil, append(p.split, i)
		}
	}
	if p.split == nil {
		return nil
	}
	return p
}

// Split moves the lists of each row of b where they take over limit bytes. Their pieces replace
// the rows of dst, and are yet to be grouped.
func (p *Splitter) Split(dst, b *block.Block, limit int) {
	dst.Len = 0
	if b.SizeOf(0, b.Len) <= limit {
		return
	}
	var long []int
	for row := range b.Len {
		if p.size(b, row) > limit {
			p.AppendPieces(dst, b, row)
			long = append(long, row)
		}
	}
	for _, i := range p.split {
		emptyLists(&b.Columns[i], long)
	}
}

func (p *Splitter) size(b *block.Block, row int) (bytes int) {
	for _, i := range p.split {
		c := &b.Columns[i]
		bytes += 8 * len(c.Planes) * (c.Start(row+1) - c.Start(row))
	}
	return bytes
}

// AppendPieces adds the pieces of a row of b to dst, which takes their shape if it has no rows.
func (p *Splitter) AppendPieces(dst, b *block.Block, row int) {
	if dst.Len == 0 {
		dst.Reset(len(b.Keys)+1, len(b.Columns))
		for _, i := range p.split {
			dst.Columns[i].Reset(len(b.Columns[i].Planes))
		}
	}
	count := uint64(p.size(b, row)/8>>pieceShift + 1) // At least that of any RAW's pieces.
	first := p.numbers.Add(count) - count
	for _, i := range p.split {
		c := &b.Columns[i]
		if len(c.Planes) == 0 {
			continue
		}
		_, keyless := p.Measures[i].(*raw)
		start, end, shift := c.Start(row), c.Start(row+1), pieceShift+p.Measures[i].(splittable).valueBits()
		for lo := start; lo < end; {
			number, hi := c.Planes[0][lo]>>shift, lo+1
			if keyless {
				number, hi = first+uint64(lo-start)>>pieceShift, min(lo+1<<pieceShift, end)
			}
			for !keyless && hi < end && c.Planes[0][hi]>>shift == number {
				hi++
			}
			for n, plane := range c.Planes {
				copy(dst.Columns[i].Extend(n, hi-lo), plane[lo:hi])
			}
			p.endPiece(dst, b, row, number)
			lo = hi
		}
	}
}

func (p *Splitter) endPiece(dst, b *block.Block, row int, number uint64) {
	for w, plane := range b.Keys {
		dst.Keys[w] = append(dst.Keys[w], plane[row])
	}
	dst.Keys[len(b.Keys)] = append(dst.Keys[len(b.Keys)], number)
	for _, i := range p.split {
		if c := &dst.Columns[i]; len(c.Planes) > 0 {
			c.EndRow()
		}
	}
	dst.Len++
}

// emptyLists removes the items of some rows, which are in ascending order.
func emptyLists(c *block.Column, rows []int) {
	if len(rows) == 0 || len(c.Planes) == 0 {
		return
	}
	start := c.Start(rows[0])
	kept := start
	for row := rows[0]; row < len(c.Ends); row++ {
		end := int(c.Ends[row])
		if len(rows) > 0 && rows[0] == row {
			rows = rows[1:]
		} else {
			for _, plane := range c.Planes {
				copy(plane[kept:], plane[start:end])
			}
			kept += end - start
		}
		c.Ends[row], start = uint64(kept), end
	}
	for n := range c.Planes {
		c.Planes[n] = c.Planes[n][:kept]
	}
}

// vectorOf returns a vector of stored values.
func vectorOf(values ...[]byte) *column.Vector {
	v := column.New(column.Type{Kind: column.Binary})
	for _, value := range values {
		v.AppendBytes(value)
	}
	return v
}
