package block

import (
	"math/bits"

	"kylin-go/internal/base/column"
	"kylin-go/internal/base/radix"
	"kylin-go/internal/base/simd"
)

// Groups says which rows share a key. Groups are numbered in ascending key order.
// The zero value is ready, and its memory is reused from one call to the next.
type Groups struct {
	// Of is the group of each row.
	Of []uint32
	// N is the number of groups.
	N int

	present []uint64 // A bit for each possible group of a round.
	before  []uint32 // The number of bits in earlier words of present, minus one.
	members []uint32
	ends    []uint32
	sorter  radix.Sorter
}

// Find groups the n rows of keys.
//
// It starts from one group and splits the groups by a few more key bits at a time, without
// moving a row. Bits that are already in order, as in a cuboid that keeps its parent's leading
// columns, take one scan. Other bits go through a bitmap of the possible groups. Only keys too
// sparse for that are sorted.
func (g *Groups) Find(keys [][]uint64, n int) {
	g.Of, g.N = column.Resize(g.Of, n), min(n, 1)
	clear(g.Of)
	ordered := true
	for w := 0; w < len(keys) && g.N < n; w++ {
		words := keys[w][:n]
		var left int // The low bits of the word that are yet to be looked at.
		if ordered {
			left = g.splitOrdered(words)
			ordered = left == 0
		} else {
			left = varyingBits(words)
		}
		if !g.splitDense(words, left, 0) {
			g.sort(keys[w:], 0)
			return
		}
	}
}

// Split is Find for rows that the caller has put into N groups already, some of which may be empty.
// The lowest bits of each word are no part of its key.
func (g *Groups) Split(words []uint64, lowest int) {
	left := varyingBits(words)
	if left <= lowest || g.N >= len(words) {
		g.round(words, 0, 0) // This drops the empty groups, as any round does.
	}
	if !g.splitDense(words, left, lowest) {
		g.sort([][]uint64{words}, lowest)
	}
}

// varyingBits is the number of low bits above which all words are equal.
func varyingBits(words []uint64) int {
	some, all := simd.Bits(words)
	return bits.Len64(some &^ all)
}

// splitOrdered splits groups that are runs of rows by the top bits of words, as far as
// those ascend within each group. It returns how many bits are left.
func (g *Groups) splitOrdered(words []uint64) int {
	of := g.Of[:len(words)]
	var falls, varies uint64
	if g.N == 1 {
		falls, varies = simd.Changes(words)
	} else {
		falls, varies = changesWithin(words, of)
	}
	left := bits.Len64(falls)
	switch {
	case left == bits.Len64(varies):
	case g.N == 1:
		g.N = simd.NumberRuns(of, words, ^uint64(0)<<left)
	default:
		g.N = numberRunsWithin(of, words, ^uint64(0)<<left)
	}
	return left
}

//go:noinline
func changesWithin(words []uint64, of []uint32) (falls, varies uint64) {
	last, lastGroup := words[0], of[0]
	for i, group := range of[:len(words)] {
		word := words[i]
		if group != lastGroup {
			last = word
		}
		_, smaller := bits.Sub64(word, last, 0)
		falls, varies, last, lastGroup = falls|(word^last)&-smaller, varies|(word^last), word, group
	}
	return falls, varies
}

//go:noinline
func numberRunsWithin(of []uint32, words []uint64, mask uint64) int {
	run, last, lastGroup := uint32(0), words[0], of[0]
	for i, word := range words[:len(of)] {
		if (word^last)&mask|uint64(of[i]^lastGroup) != 0 {
			run++
		}
		of[i], last, lastGroup = run, word, of[i]
	}
	return int(run) + 1
}

// maxRounds is how many rounds through the bitmap cost about as much as sorting.
const maxRounds = 3

// splitDense splits the groups by the bits of words from left down to lowest, and reports whether it got through them all.
func (g *Groups) splitDense(words []uint64, left, lowest int) bool {
	// A bitmap word per row costs little to scan, and stays in the cache beside the rows.
	room := min(bits.Len(uint(len(words)))+5, 31)
	for left > lowest && g.N < len(words) {
		take := min(left-lowest, room-bits.Len(uint(g.N-1)))
		if take*maxRounds < left-lowest {
			return false
		}
		left -= take
		g.round(words, uint(left), uint(take))
	}
	return true
}

// round splits the groups by take bits of each word, above the lowest shift.
func (g *Groups) round(words []uint64, shift, take uint) {
	size := (g.N<<take + 63) / 64
	g.present, g.before = column.Resize(g.present, size), column.Resize(g.before, size)
	clear(g.present)
	simd.AppendBits(g.Of, words, shift, take)
	g.N = simd.Rank(g.Of, g.present, g.before)
}

// Members lists the rows by group, each group in row order, and where each group ends in that list.
func (g *Groups) Members() (rows, ends []uint32) {
	g.members, g.ends = column.Resize(g.members, len(g.Of)), column.Resize(g.ends, g.N)
	rows, ends = g.members, g.ends
	clear(ends)
	for _, group := range g.Of {
		ends[group]++
	}
	start := uint32(0)
	for group, n := range ends {
		ends[group] = start
		start += n
	}
	for row, group := range g.Of {
		rows[ends[group]] = uint32(row)
		ends[group]++
	}
	return rows, ends
}

// Separate makes each row a group of its own, in the order of the groups so far and then of the rows.
// It returns where each of those groups ends.
func (g *Groups) Separate() (ends []int) {
	ends, of := make([]int, g.N), g.Of
	for _, group := range of {
		ends[group]++
	}
	start := 0
	for group, n := range ends {
		ends[group], start = start, start+n
	}
	for row, group := range of {
		place := ends[group]
		of[row], ends[group] = uint32(place), place+1
	}
	g.N = len(of)
	return ends
}

// Collect sets dst to one word of src for each group, for a plane that is the same within groups.
func (g *Groups) Collect(dst *[]uint64, src []uint64) {
	*dst = (*dst)[:0]
	out := Extend(dst, g.N)
	for i, group := range g.Of[:len(src)] {
		out[group] = src[i]
	}
}

// Estimate estimates the number of groups in a table, given that the grouped rows are a random sample
// of that share of it. A share of 0 means an infinite table.
func (g *Groups) Estimate(share float64) float64 {
	if share >= 1 {
		return float64(g.N)
	}
	g.ends = column.Resize(g.ends, g.N)
	clear(g.ends)
	for _, group := range g.Of {
		g.ends[group]++
	}
	var groupsOfSize [4]float64
	for _, n := range g.ends {
		groupsOfSize[min(n, 3)]++
	}
	once, twice := groupsOfSize[1], groupsOfSize[2]
	// Chao and Lin's estimator, from the groups that were seen once and twice.
	return float64(g.N) + once*once/max(2*twice+once*share/(1-share), 1)
}

// sort finishes the grouping by sorting the rows of each group, without the lowest bits of their words.
func (g *Groups) sort(keys [][]uint64, lowest int) {
	g.sorter.More = func(_ uint64, w int) bool { return w < len(keys)-1 }
	g.sorter.Load = func(words []uint64, rows []uint32, w int) {
		plane := keys[w]
		for i, row := range rows[:len(words)] {
			words[i] = plane[row] >> (lowest & 63)
		}
	}
	rows, ends := g.Members()
	start := uint32(0)
	for _, end := range ends {
		if end-start > 1 {
			g.sorter.Sort(rows[start:end])
		}
		start = end
	}
	n := uint32(0)
	for _, row := range rows {
		n += 1 - row/radix.Repeat
		g.Of[row%radix.Repeat] = n - 1
	}
	g.N = int(n)
}
