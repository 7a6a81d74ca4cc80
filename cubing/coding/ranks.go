package coding

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"kylin-go/cubing/block"
	"kylin-go/cubing/rowkey"
	"kylin-go/dictbuilder/dict"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/prefetch"
	"kylin-go/internal/hadoop/javaio"
)

// AssignRanks gives each value its rank, once all are staged. The dict encoding needs the dictionary
// that was built from Distinct. Values that cannot be stored go to the findings.
func (c *Coder) AssignRanks(d *dict.Assignment) error {
	c.Width = c.Encoding.Width()
	switch {
	case c.set == nil:
		c.rankRange()
	case c.Encoding.Kind != rowkey.Dict:
		c.assign(c.sortCodes())
	case c.runs != nil && d != nil && len(d.IDs) == c.runs.Len():
		// The ids come by provisional number, and serve as ranks. None is 0, which is left for NULL.
		c.runs.Free()
		c.Width, c.ranks, c.least = d.Width, d.IDs, 0
	case c.runs != nil || d == nil || len(d.IDs) != c.Distinct().Len():
		return fmt.Errorf("no dictionary was built for %s", c.Column)
	default:
		c.Width = d.Width
		c.assign(c.rankIDs(d.IDs))
	}
	c.setBits()
	return nil
}

func (c *Coder) setBits() { c.Bits = rankBits(c.null, c.hasNull.Load()) }

func rankBits(null uint64, hasNull bool) int {
	if null > 0 && !hasNull {
		return bits.Len64(null - 1)
	}
	return bits.Len64(null)
}

func (c *Coder) rankRange() { c.least, c.null = rangeOf(c.least, c.most) }

// rangeOf returns the code of rank 0, and the rank of NULL.
func rangeOf(least, most uint64) (first, null uint64) {
	if least > most {
		return 0, 0
	}
	return least, most - least + 1
}

// rankIDs returns the rank of each distinct value, and the indexes of those that are stored changed.
func (c *Coder) rankIDs(ids []uint32) (ranks []uint32, changed []int) {
	for index, id := range ids {
		if id == dict.Missing {
			changed = append(changed, index)
		} else {
			c.least, c.most = min(c.least, uint64(id)), max(c.most, uint64(id))
		}
	}
	c.rankRange()
	if len(changed) > 0 {
		c.noteNull()
		c.findings.Change(c.Column, 0, func() error {
			return fmt.Errorf("the value %q is not in the dictionary that it reuses; give it a dictionary of its own", c.values.Text(changed[0]))
		})
	}
	ranks = make([]uint32, len(ids))
	for index, id := range ids {
		ranks[index] = uint32(min(uint64(id)-c.least, c.null))
	}
	return ranks, changed
}

// sortCodes is rankIDs for an encoding that makes the codes itself.
func (c *Coder) sortCodes() (ranks []uint32, changed []int) {
	values := c.Distinct()
	n := values.Len() + 1 // The last is NULL.
	keys := make([][]uint64, (c.Width+7)/8)
	for w := range keys {
		keys[w] = make([]uint64, n)
	}
	code := make([]byte, 8*len(keys))
	for index := range n {
		if index == values.Len() {
			rowkey.AppendNull(code[:0], c.Width)
		} else if _, err := c.Encoding.Encode(code[:0], values, index); err != nil {
			c.report(0, err)
			changed = append(changed, index)
			if rowkey.IsNull(code[:c.Width]) {
				c.noteNull()
			}
		}
		clear(code[c.Width:])
		for w := range keys {
			keys[w][index] = binary.BigEndian.Uint64(code[8*w:])
		}
	}
	var g block.Groups
	g.Find(keys, n)
	c.null = uint64(g.N - 1)
	c.codes = make([]byte, g.N*c.Width+8)
	for index, rank := range g.Of {
		for w := range keys {
			binary.BigEndian.PutUint64(code[8*w:], keys[w][index])
		}
		copy(c.codes[int(rank)*c.Width:], code[:c.Width])
	}
	return g.Of, changed
}

// assign takes ranks and changes by index in Distinct, and stores them by provisional number.
func (c *Coder) assign(ranks []uint32, changed []int) {
	c.ranks = make([]uint32, 1+len(c.indexes))
	c.ranks[0] = uint32(c.null)
	if len(changed) > 0 {
		c.changes = make([]bool, len(c.ranks))
	}
	for number, index := range c.indexes {
		if index < 0 {
			continue
		}
		c.ranks[number+1] = ranks[index]
		if c.changes != nil {
			_, c.changes[number+1] = slices.BinarySearch(changed, int(index))
		}
	}
}

// Pack ORs the rank of each provisional number into dst, shifted left.
func (c *Coder) Pack(dst, numbers []uint64, shift uint) {
	dst, shift = dst[:len(numbers)], shift&63
	if c.set == nil {
		for i, code := range numbers {
			dst[i] |= min(code-c.least, c.null) << shift
		}
		return
	}
	ranks := c.ranks
	for i, number := range numbers {
		dst[i] |= uint64(ranks[number]) << shift
	}
	if c.uses != nil {
		c.countUses(numbers)
	}
	if c.changes != nil {
		n := 0
		for _, number := range numbers {
			if c.changes[number] {
				n++
			}
		}
		c.findings.Change(c.Column, n, nil) // The build got here, so the column is lossy.
	}
}

// Count is the number of ranks in use, at most.
func (c *Coder) Count() float64 {
	if c.hasNull.Load() {
		return float64(c.null) + 1
	}
	return max(float64(c.null), 1)
}

// ID returns the dictionary id with a rank, or all bits set for NULL.
func (c *Coder) ID(rank uint64) uint32 {
	if rank == c.null {
		return math.MaxUint32
	}
	return uint32(rank + c.least)
}

// Append adds the code of a rank.
func (c *Coder) Append(dst []byte, rank uint64) []byte {
	switch {
	case rank == c.null:
		return rowkey.AppendNull(dst, c.Width)
	case c.codes != nil:
		return append(dst, c.codes[int(rank)*c.Width:][:c.Width]...)
	}
	return javaio.AppendUint(dst, rank+c.least, c.Width)
}

// Put writes the code of the rank in each word at every stride bytes of dst.
// It may overwrite the 7 bytes after each code.
func (c *Coder) Put(dst []byte, stride int, words []uint64, shift uint) {
	mask := uint64(1)<<c.Bits - 1
	if c.codes == nil {
		putNumbers(dst, stride, words, shift, mask, c)
		return
	}
	var space [prefetch.Batch]int
	for lo := 0; lo < len(words); lo += len(space) {
		starts := space[:min(len(space), len(words)-lo)]
		for i := range starts {
			starts[i] = int(words[lo+i]>>(shift&63)&mask) * c.Width
		}
		prefetch.At(c.codes, starts)
		for i := (c.Width - 1) &^ 7; i >= 0; i -= 8 { // The last word goes first, as it may run into the next code.
			putWords(dst[lo*stride+i:], stride, c.codes[i:], starts)
		}
	}
}

// putWords and putNumbers stand apart from Put to keep their variables in registers.
//
//go:noinline
func putWords(dst []byte, stride int, codes []byte, starts []int) {
	at := 0
	for _, start := range starts {
		*(*[8]byte)(dst[at : at+8 : at+8]) = [8]byte(codes[start : start+8 : start+8])
		at += stride
	}
}

//go:noinline
func putNumbers(dst []byte, stride int, words []uint64, shift uint, mask uint64, c *Coder) {
	scale, least, null, at := uint64(1)<<(64-8*c.Width), c.least, c.null, 0
	for _, word := range words {
		rank := word >> (shift & 63) & mask
		code := (rank + least) * scale
		if rank == null {
			code = math.MaxUint64
		}
		binary.BigEndian.PutUint64(dst[at:at+8:at+8], code)
		at += stride
	}
}

// Range returns the least and the greatest value as text, in the order in which Kylin
// compares them. It reports false if all were NULL.
func (c *Coder) Range() (low, high string, ok bool) {
	v := c.Distinct()
	if v == nil {
		v = column.New(c.Encoding.Type)
		if c.low <= c.high {
			v.Ints = []int64{c.low, c.high}
		}
	}
	if v.Len() == 0 {
		return "", "", false
	}
	if v.Type.IsBytes() {
		least, most, start := v.Bytes(0), v.Bytes(0), 0
		for _, end := range v.Ends {
			if s := v.Data[start:end]; javaio.CompareUTF16(s, least) < 0 {
				least = s
			} else if javaio.CompareUTF16(most, s) < 0 {
				most = s
			}
			start = end
		}
		return string(least), string(most), true
	}
	least, most := 0, 0
	for i := range v.Len() {
		if column.Compare(v, i, v, least) < 0 {
			least = i
		} else if column.Compare(v, most, v, i) < 0 {
			most = i
		}
	}
	return v.Text(least), v.Text(most), true
}
