package aggregate

import (
	"math"
	"math/bits"

	"kylin-go/cubing/block"
	"kylin-go/internal/base/column"
)

// The measures that keep a set per row hold it as a list of items, in two planes: keys and values.
// Most lists near the base cuboid have one item, and cost no more than three words.

// addItem adds an item to the list of the row being staged.
func addItem(c *block.Column, key, value uint64) {
	c.Planes[0], c.Planes[1] = append(c.Planes[0], key), append(c.Planes[1], value)
}

// list returns the items of a row.
func list(c *block.Column, row int) (keys, values []uint64) {
	lo, hi := c.Start(row), c.Start(row+1)
	return c.Planes[0][lo:hi], c.Planes[1][lo:hi]
}

// mergeLists unites the lists of each group in ascending order of keys.
// The values of equal keys, in each plane after the first, go through combine, starting from zero.
func mergeLists(dst, src *block.Column, g *block.Groups, combine func(dst, src []uint64, groups []uint32), s *Scratch) {
	if g.N == len(g.Of) {
		concatenate(dst, src, g)
	} else {
		uniteLists(dst, src, g, combine, s)
	}
}

// uniteLists is mergeLists, and also sorts the list of a row that is alone in its group.
func uniteLists(dst, src *block.Column, g *block.Groups, combine func(dst, src []uint64, groups []uint32), s *Scratch) {
	// Items are grouped by their row's group and their key, which share one word if they fit.
	keys, items := src.Planes[0], &s.groups
	shift, mask := uint(0), uint64(0)
	if keyBits := bits.Len64(anyBits(keys)); keyBits+bits.Len(uint(g.N)) <= 64 {
		shift, mask = uint(keyBits), math.MaxUint64
	}
	s.keys[0] = column.Resize(s.keys[0], len(keys)+1)
	groupWords := spread(s.keys[0], g.Of, src, shift, mask)
	dst.Reset(len(src.Planes))
	if mask == 0 {
		items.Find([][]uint64{groupWords, keys}, len(keys))
		items.Collect(&dst.Planes[0], keys)
		items.Collect(&s.keys[1], groupWords)
		endLists(dst, g.N, s.keys[1], 0)
	} else {
		items.Find([][]uint64{groupWords}, len(keys))
		items.Collect(&dst.Planes[0], groupWords)
		endLists(dst, g.N, dst.Planes[0], shift)
	}
	for p := 1; p < len(src.Planes); p++ {
		combine(zeroed(dst.Extend(p, items.N)), src.Planes[p], items.Of)
	}
}

// spread returns for each item its row's group, shifted left, with its key under a mask. The words have one to spare.
// It marks where the group changes, since a loop over each short list would end on a branch that is guessed wrong.
//
//go:noinline
func spread(words []uint64, groups []uint32, c *block.Column, shift uint, mask uint64) []uint64 {
	clear(words)
	var start, word uint64
	for row, end := range c.Ends[:len(groups)] {
		next := uint64(groups[row]) << (shift & 63)
		words[start] ^= word ^ next
		start, word = end, next
	}
	words, word = words[:len(c.Planes[0])], 0
	for i, key := range c.Planes[0] {
		word ^= words[i]
		words[i] = word | key&mask
	}
	return words
}

// endLists gives c so many rows, from words that have each item's row above the shift. It leaves the bits below.
//
//go:noinline
func endLists(c *block.Column, rows int, words []uint64, shift uint) {
	ends, low := zeroed(block.Extend(&c.Ends, rows)), uint64(1)<<shift-1
	for i, word := range words {
		ends[word>>(shift&63)], words[i] = uint64(i+1), word&low
	}
	for row := 1; row < len(ends); row++ {
		ends[row] = max(ends[row], ends[row-1])
	}
}

func anyBits(words []uint64) (all uint64) {
	for _, word := range words {
		all |= word
	}
	return all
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
func listGrowth(sample *block.Column, s *Scratch, size func(items, distinct float64) float64) func(float64) float64 {
	if len(sample.Planes) == 0 || len(sample.Planes[0]) == 0 {
		return func(float64) float64 { return 0 }
	}
	n := len(sample.Planes[0])
	s.groups.Find(sample.Planes[:1], n)
	domain := s.groups.Estimate(0)
	at := func(rows float64) float64 {
		items := rows * float64(n) / float64(len(sample.Ends))
		return size(items, -domain*math.Expm1(-items/domain))
	}
	return func(rows float64) float64 { return at(rows) - at(1) }
}
