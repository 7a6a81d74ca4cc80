package aggregate

import (
	"math"

	"kylin-go/cubing/block"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/simd"
)

// The measures that keep a set per row hold it as a list of items. Those have a plane of keys and one of values
// or, if the values are short, one plane with each value below its key.

// addItem adds an item to the list of the row being staged.
func addItem(c *block.Column, key, value uint64) {
	c.Planes[0], c.Planes[1] = append(c.Planes[0], key), append(c.Planes[1], value)
}

// list returns the items of a row.
func list(c *block.Column, row int) (keys, values []uint64) {
	lo, hi := c.Start(row), c.Start(row+1)
	return c.Planes[0][lo:hi], c.Planes[1][lo:hi]
}

// A listKind says how a measure's lists are united.
type listKind struct {
	// combine merges the words of equal keys, in each plane that has values, starting from zero.
	combine func(dst, src []uint64, groups []uint32)
	// valueBits is the size of a value below its key, or 0.
	valueBits int
	// sorted tells that every list has ascending keys already, even a staged one.
	sorted bool
}

// itemsOf returns a row's list, which has one plane.
func itemsOf(c *block.Column, row int) []uint64 { return c.Planes[0][c.Start(row):c.Start(row+1)] }

// mergeLists unites the lists of each group in ascending order of keys.
func mergeLists(dst, src *block.Column, g *block.Groups, kind listKind, s *Scratch) {
	if g.N == len(g.Of) {
		concatenate(dst, src, g)
	} else {
		uniteLists(dst, src, g, kind, s)
	}
}

// uniteLists is mergeLists, and also sorts the list of a row that is alone in its group.
func uniteLists(dst, src *block.Column, g *block.Groups, kind listKind, s *Scratch) {
	keys, items := src.Planes[0], &s.groups
	items.Of, items.N = spread(items.Of, g.Of, src.Ends), g.N
	items.Split(keys, kind.valueBits)
	dst.Reset(len(src.Planes))
	for p, plane := range src.Planes {
		if p == 0 && kind.valueBits == 0 {
			items.Collect(&dst.Planes[0], keys)
		} else {
			kind.combine(zeroed(dst.Extend(p, items.N)), plane, items.Of)
		}
	}
	endLists(zeroed(block.Extend(&dst.Ends, g.N)), g.Of, src.Ends, items.Of, kind.sorted)
}

// spread returns for each item its row's group, in the memory of buf.
// It sets eight at a time, since a loop over a short list would end on a branch that is guessed wrong.
//
//go:noinline
func spread(buf, groups []uint32, ends []uint64) []uint32 {
	buf = column.Resize(buf, int(ends[len(groups)-1])+8)
	var at uint64
	for row, group := range groups {
		for end := ends[row]; at < end; at += 8 {
			s := buf[at : at+8 : at+8]
			s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7] = group, group, group, group, group, group, group, group
		}
		at = ends[row]
	}
	return buf[:at]
}

// endLists ends each group's list after the last of the places that its rows' items have gone to.
//
//go:noinline
func endLists(ends []uint64, groups []uint32, rowEnds []uint64, places []uint32, sorted bool) {
	var start uint64
	for row, end := range rowEnds[:len(groups)] {
		if sorted && end > start {
			start = end - 1
		}
		last := ends[groups[row]]
		for _, place := range places[start:end] {
			last = max(last, uint64(place)+1)
		}
		ends[groups[row]], start = last, end
	}
	for group := 1; group < len(ends); group++ {
		ends[group] = max(ends[group], ends[group-1])
	}
}

func anyBits(words []uint64) uint64 {
	inSome, _ := simd.Bits(words)
	return inSome
}

// concatenate joins the lists of each group, in the order of their rows.
func concatenate(dst, src *block.Column, g *block.Groups) {
	rows, ends := g.Members()
	for p, plane := range src.Planes {
		out, at := dst.Extend(p, len(plane)), 0
		dst.Ends = dst.Ends[:0]
		for i, row := range rows {
			for item := src.Start(int(row)); item < int(src.Ends[row]); item++ {
				out[at] = plane[item]
				at++
			}
			if i+1 == int(ends[len(dst.Ends)]) {
				dst.Ends = append(dst.Ends, uint64(at))
			}
		}
	}
}

// listGrowth is Growth for a list, whose size follows from the items merged into it and from
// how many of those differ.
func listGrowth(sample *block.Column, valueBits int, s *Scratch, size func(items, distinct float64) float64) func(float64) float64 {
	if len(sample.Planes) == 0 || len(sample.Planes[0]) == 0 {
		return func(float64) float64 { return 0 }
	}
	n := len(sample.Planes[0])
	s.groups.Of, s.groups.N = column.Resize(s.groups.Of, n), 1
	clear(s.groups.Of)
	s.groups.Split(sample.Planes[0], valueBits)
	domain := s.groups.Estimate(0)
	at := func(rows float64) float64 {
		items := rows * float64(n) / float64(len(sample.Ends))
		return size(items, -domain*math.Expm1(-items/domain))
	}
	return func(rows float64) float64 { return at(rows) - at(1) }
}
