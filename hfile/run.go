package hfile

import (
	"bytes"
	"slices"

	"kylin-go/internal/hadoop/javaio"
)

// A run is short cells of one block that differ only in row and value, the hot path of a build.
// Its first key and value are those of the cell before it.
type run struct {
	keys, values []byte // Each has a stride to spare.
	starts, ends []int
	width        int
	tail         [8]byte // The qualifier and the timestamp's last byte.
	tailSize     int
	overhead     int // Of each cell's plain size, beside the value.

	// Every step-th hint is set to where a row ends, since the bytes around that often repeat.
	hints []uint16
	step  int

	block []byte // It has the capacity for all cells.
	room  int    // The plain size that is left in it.
}

// A run takes rows and values up to shortField bytes, so that each length is one byte.
// It copies stride bytes at a time, which may read and write past a field's end.
const (
	shortField = 120
	stride     = 32
)

// appendRun follows the adding of row first. It encodes the rows after it as appendDiff would,
// for as long as they are short, ascend and fit the block, and returns the last that it took.
func (e *Encoder) appendRun(r *Rows, first int) int {
	end, room := min(len(r.Start), (cap(r.Keys)-stride)/r.Width), e.opts.BlockSize-e.plainSize()
	if end <= first+1 || room <= 0 || r.Width > shortField || len(r.Qualifier) >= 8 ||
		r.Start[first] == r.End[first] || r.End[first]+stride > cap(r.Values) {
		return first
	}
	c, overhead := &e.run, cellOverhead+len(e.last)
	n := min(end-first-1, room/overhead+1)
	*c = run{keys: r.Keys[first*r.Width : cap(r.Keys)], values: r.Values[:cap(r.Values)], starts: r.Start[first:][:n+1], ends: r.End[first:][:n+1],
		width: r.Width, tailSize: len(r.Qualifier) + 1, overhead: overhead, step: 1 + len(r.LongNumbers), room: room}
	copy(c.tail[:], r.Qualifier)
	c.block = slices.Grow(e.raw, min(n*(overhead+shortField), room+overhead+shortField)+stride) // No cell grows by being encoded.
	e.hints = slices.Grow(e.hints, n*c.step)
	c.hints = e.hints[len(e.hints):][:n*c.step]

	n = encodeRun(c)
	for i, ends := range r.LongNumbers {
		c.hintNumbers(1+i, ends[first+1:][:n])
	}
	e.raw, e.hints = c.block, e.hints[:len(e.hints)+n*c.step]
	e.addCounts(cellCounts{cells: n, keyBytes: n * len(e.last), valueBytes: room - c.room - n*overhead})
	copy(e.last.row(), c.keys[n*c.width:])
	e.runValue = append(e.runValue[:0], c.values[c.starts[n]:c.ends[n]]...)
	e.lastValue = e.runValue
	return first + n
}

// encodeRun is encode, or its twin in assembly.
var encodeRun = (*run).encode

// encode appends cells to the block, and returns their number.
func (c *run) encode() (n int) {
	out, o := c.block[:cap(c.block)], len(c.block)
	last := c.values[c.starts[0]:c.ends[0]]
	for ; n+1 < len(c.starts) && c.room > 0; n++ {
		start, end := c.starts[n+1], c.ends[n+1]
		before, row := c.keys[n*c.width:], c.keys[(n+1)*c.width:]
		shared := javaio.CommonPrefix(before[:c.width+8], row)
		if end <= start || end-start > shortField || end+stride > len(c.values) || shared >= c.width || row[shared] < before[shared] {
			break
		}
		value, flags, head := c.values[start:end], byte(sameTail|sameKeySize), 2
		if len(value) == len(last) {
			flags, head = flags|sameValueSize, 1
		}
		stored := len(value)
		if len(value)^len(last)|int(value[len(value)-1]^last[len(last)-1]) == 0 && bytes.Equal(value, last) {
			flags, stored = flags|sameValue, 0
		}
		out[o], out[o+1], out[o+head] = flags, byte(len(value)), byte(rowLenSize+shared)
		o = putStrides(out, o+head+1, row[shared:], c.width-shared)
		c.hints[n*c.step] = uint16(o)
		*(*[8]byte)(out[o:]) = c.tail
		o = putStrides(out, o+c.tailSize, c.values[start:], stored)
		last, c.room = value, c.room-c.overhead-len(value)
	}
	c.block = out[:o]
	return n
}

// putStrides writes n bytes of src at o, and returns where they end.
func putStrides(out []byte, o int, src []byte, n int) int {
	for at := 0; at < n; at += stride / 2 {
		*(*[stride / 2]byte)(out[o+at:]) = [stride / 2]byte(src[at:])
	}
	return o + n
}

// hintNumbers sets each row's hint of that index to the last bytes of a number. Those repeat in doubles
// with few decimals, and in the SUM, MIN and MAX of one source row.
//
//go:noinline
func (c *run) hintNumbers(index int, ends []int) {
	starts, hints, step, shift, at := c.starts[1:][:len(ends)], c.hints, c.step, c.tailSize-4, 0
	for i, end := range ends {
		hints[at+index] = hints[at] + uint16(end-starts[i]+shift)
		at += step
	}
}
