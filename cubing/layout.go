package cubing

import (
	"math"
	"slices"

	"kylin-go/cubing/block"
	"kylin-go/cubing/coding"
	"kylin-go/internal/base/simd"
	"kylin-go/metadata"
)

// A layout packs the ranks of a cuboid's columns into words, in row key order
// and from the top down, so that keys sort as their stored bytes will.
type layout struct {
	cuboid metadata.CuboidID
	words  int
	fields []field
}

// A field is the place of one column. It never straddles two words.
type field struct {
	*coding.Coder
	position int // In the row key.
	word     int
	shift    uint
}

func (s *schema) layout(cuboid metadata.CuboidID) *layout { return newLayout(s.cube, cuboid, s.keys) }

// newLayout takes the coders by position in the row key.
func newLayout(cube *metadata.Cube, cuboid metadata.CuboidID, keys []*coding.Coder) *layout {
	l := &layout{cuboid: cuboid, words: 1}
	used := 0
	for _, position := range cube.KeyIndexes(cuboid) {
		coder := keys[position]
		used += coder.Bits
		if used > 64 {
			l.words++
			used = coder.Bits
		}
		for i := range l.fields {
			if l.fields[i].word == l.words-1 {
				l.fields[i].shift += uint(coder.Bits)
			}
		}
		l.fields = append(l.fields, field{Coder: coder, position: position, word: l.words - 1})
	}
	return l
}

// A projection turns a parent's keys into a child's.
type projection struct {
	words int
	moves []move
}

// A move carries neighbouring columns from one word to another.
type move struct {
	fromWord, toWord   int
	fromShift, toShift uint
	bits               uint
}

func project(parent, child *layout) projection {
	p := projection{words: child.words}
	from := parent.fields
	for _, to := range child.fields {
		for from[0].position != to.position {
			from = from[1:]
		}
		m := move{from[0].word, to.word, from[0].shift, to.shift, uint(to.Bits)}
		// A column that follows the last move's in both keys joins that move.
		if n := len(p.moves) - 1; n >= 0 && p.moves[n] == (move{m.fromWord, m.toWord, m.fromShift + m.bits, m.toShift + m.bits, p.moves[n].bits}) {
			m.bits += p.moves[n].bits
			p.moves = p.moves[:n]
		}
		p.moves = append(p.moves, m)
	}
	return p
}

// withWord returns a projection that also carries a whole word of the parent's, to the end of the key.
func (p projection) withWord(from int) projection {
	return projection{p.words + 1, append(slices.Clip(p.moves), move{fromWord: from, toWord: p.words, bits: 64})}
}

// apply makes dst hold the child's keys for the rows of src, and nothing else.
func (p projection) apply(dst, src *block.Block) {
	dst.Reset(p.words, 0)
	dst.Len = src.Len
	for _, m := range p.moves {
		to, keep := &dst.Keys[m.toWord], uint64(math.MaxUint64)
		if len(*to) == 0 { // A word's first move spares clearing it.
			block.Extend(to, src.Len)
			keep = 0
		}
		simd.Move(*to, src.Keys[m.fromWord][:src.Len], keep, (uint64(1)<<m.bits-1)<<m.toShift, int(m.toShift-m.fromShift))
	}
	for w := range dst.Keys { // Those without a column.
		clear(block.Extend(&dst.Keys[w], src.Len-len(dst.Keys[w])))
	}
}
