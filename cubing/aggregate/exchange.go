package aggregate

import (
	"math"
	"math/bits"
	"slices"

	"kylin-go/cubing/block"
	"kylin-go/cubing/coding"
	"kylin-go/internal/base/lists"
)

// An Origin is a process that chose its states and ranks for its own rows alone.
type Origin struct {
	Rows  int64 // As its ChooseState was told.
	Stats Stats // Of the measure.
	// Translations are by this process's coders.
	Translations map[*coding.Coder]*coding.Translation
}

// Export readies rows for another process, in place. They are then good for nothing else.
func Export(m Aggregator, c *block.Column) {
	if top, ok := m.(*topN); ok && top.tuples != nil {
		top.spellOut(c)
	}
}

// Import gives n rows that another process exported this one's form, in place.
// The origin is nil if that process had the same stats and dictionaries.
func Import(m Aggregator, c *block.Column, n int, from *Origin, s *Scratch) {
	if top, ok := m.(*topN); ok && from == nil && top.tuples != nil {
		ranks := c.Planes[len(c.Planes)-len(top.keys):]
		top.numberTuples(c.Planes[0], ranks)
		c.Planes = c.Planes[:len(c.Planes)-len(ranks)]
	}
	if t, ok := m.(translator); ok && from != nil {
		t.translate(c, n, from, s)
	}
}

// A translator is a measure whose state depends on its stats or on ranks.
type translator interface {
	translate(c *block.Column, n int, from *Origin, s *Scratch)
}

// numbers returns the coder's provisional number for the origin's rank in each word.
func (o *Origin) numbers(c *coding.Coder, words []uint64, shift int) []uint64 {
	numbers := make([]uint64, len(words))
	o.Translations[c].Apply(numbers, words, uint(shift))
	return numbers
}

// reconvert replaces a column by the final form of staged rows.
func reconvert(m Aggregator, c *block.Column, staged block.Column, n int, s *Scratch) {
	s.merged.Reset(0)
	m.Convert(&s.merged, &staged, n)
	*c, s.merged = s.merged, *c
}

// sortLists sorts each row's items by key, and combines those of equal keys.
func sortLists(c *block.Column, n int, kind listKind, s *Scratch) {
	for row := range n {
		if c.Start(row+1)-c.Start(row) > 1 {
			s.merged.Reset(0)
			uniteLists(&s.merged, c, &block.Groups{Of: lists.Sequence[uint32](n), N: n}, kind, s)
			*c, s.merged = s.merged, *c
			return
		}
	}
}

// translate cuts the sums into this process's limbs, which are shorter and no fewer. A partial sum may pass 128 bits.
func (m *exactSum) translate(c *block.Column, n int, from *Origin, _ *Scratch) {
	if m.limbs == 1 {
		return
	}
	theirs, theirBits := len(c.Planes), limbBitsFor(from.Rows)
	for limb := theirs; limb < m.limbs; limb++ {
		c.Extend(limb, n)
	}
	for row := range n {
		var sum int192
		for limb := theirs - 1; limb >= 0; limb-- {
			sum.shiftAndAdd(uint(theirBits), int64(c.Planes[limb][row]))
		}
		for limb := range m.limbs - 1 {
			c.Planes[limb][row] = sum.takeLow(uint(m.limbBits))
		}
		c.Planes[m.limbs-1][row] = sum[0]
	}
}

// An int192 is a signed number, with its low word first.
type int192 [3]uint64

func (x *int192) shiftAndAdd(shift uint, y int64) {
	low, carry := bits.Add64(x[0]<<shift, uint64(y), 0)
	middle, carry := bits.Add64(x[1]<<shift|x[0]>>(64-shift), uint64(y>>63), carry)
	*x = int192{low, middle, (x[2]<<shift | x[1]>>(64-shift)) + uint64(y>>63) + carry}
}

// takeLow shifts n bits out.
func (x *int192) takeLow(n uint) uint64 {
	low := x[0] & (1<<n - 1)
	*x = int192{x[0]>>n | x[1]<<(64-n), x[1]>>n | x[2]<<(64-n), uint64(int64(x[2]) >> n)}
	return low
}

func (m *extreme) translate(c *block.Column, n int, _ *Origin, s *Scratch) { reconvert(m, c, *c, n, s) }

func (m *raw) translate(c *block.Column, n int, from *Origin, s *Scratch) {
	reconvert(m, c, block.Column{Ends: c.Ends, Planes: [][]uint64{from.numbers(m.ids, c.Planes[0], 0)}}, n, s)
}

func (m *extended) translate(c *block.Column, n int, from *Origin, _ *Scratch) {
	numbers := from.Translations[m.texts].Numbers
	ours := func(theirs uint64) uint64 {
		if theirs == 0 {
			return 0
		}
		return uint64(m.texts.Index(uint64(numbers[theirs-1])) + 1)
	}
	for row := range n {
		a, b := ours(c.Planes[0][row]), ours(^c.Planes[1][row])
		c.Planes[0][row], c.Planes[1][row] = min(a, b), ^max(a, b)
	}
}

func (m *bitmap) translate(c *block.Column, n int, from *Origin, s *Scratch) {
	if from.Stats.Flags&codedMembers == 0 {
		segments := lists.Map(slices.Sorted(slices.Values(from.Stats.Keys)), func(key int64) uint64 { return uint64(slices.Index(m.segments, key)) })
		renumberSegments(c.Planes[0], segments)
		return
	}
	var members []uint64
	item := 0
	for row, end := range c.Ends {
		for ; item < int(end); item++ {
			for first, mask := splitItem(c.Planes[0][item]); mask != 0; mask &= mask - 1 {
				members = append(members, uint64(first)+uint64(bits.TrailingZeros64(mask)))
			}
		}
		c.Ends[row] = uint64(len(members))
	}
	numbers := from.numbers(m.ids, members, 0)
	m.ids.Pack(zeroed(members), numbers, 0)
	ends := slices.Clone(c.Ends)
	c.Reset(1)
	item = 0
	for _, end := range ends {
		for ; item < int(end); item++ {
			if id := m.ids.ID(members[item]); id != math.MaxUint32 {
				addMember(c, m.ranks[0], id)
			}
		}
		c.EndRow()
	}
	sortLists(c, n, listKind{combine: unite, valueBits: m.valueBits()}, s)
}

// spellOut adds a plane for each key column's ranks, since the numbers of tuples mean nothing to another process.
func (m *topN) spellOut(c *block.Column) {
	keys, first := c.Planes[0], len(c.Planes)
	for k := range m.keys {
		ranks := c.Extend(first+k, len(keys))
		for i, key := range keys {
			ranks[i] = m.rankIn(key, k)
		}
	}
	clear(keys)
}

func (m *topN) translate(c *block.Column, n int, from *Origin, s *Scratch) {
	staged := block.Column{Ends: c.Ends, Planes: [][]uint64{c.Planes[1]}}
	shift := lists.Sum(m.keys, func(coder *coding.Coder) int { return from.Translations[coder].Bits })
	spelledOut := shift > 64
	for k, coder := range m.keys {
		shift -= from.Translations[coder].Bits
		if spelledOut {
			staged.Planes = append(staged.Planes, from.numbers(coder, c.Planes[len(c.Planes)-len(m.keys)+k], 0))
		} else {
			staged.Planes = append(staged.Planes, from.numbers(coder, c.Planes[0], shift))
		}
	}
	if from.Stats.Flags&hasRemainder != 0 {
		staged.Planes = append(staged.Planes, c.Planes[2])
	} else if m.hasRemainders {
		staged.Planes = append(staged.Planes, make([]uint64, len(c.Planes[0])))
	}
	reconvert(m, c, staged, n, s)
	sortLists(c, n, listKind{combine: add}, s) // Values of a lossy column may now share a key.
	if m.hasRemainders {
		carry(c.Planes[1], c.Planes[2])
	}
}
