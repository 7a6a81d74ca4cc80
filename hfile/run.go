package hfile

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"
)

// shortCells is a run of short cells in one block, the hot path of a build. Three loops encode it,
// since one would not keep its variables in registers. The first two check all that the last reads.
type shortCells struct {
	flags, sizes, shared []uint8 // For each cell: its flags, its value's size, and the bytes that its row shares.
	lastValue            []byte
}

// A run takes rows and values up to shortField bytes, so that each length is one byte.
// It copies stride bytes at a time, which may read and write past a field's end.
const (
	shortField = 120
	stride     = 16
)

// appendRun follows the adding of row first. It encodes the rows after it as appendDiff would,
// for as long as they are short, ascend and fit the block, and returns the last that it took.
func (e *Encoder) appendRun(r *Rows, first int) int {
	n := min(len(r.Start), (cap(r.Keys)-stride)/r.Width) - first - 1
	if n <= 0 || r.Width > shortField || len(r.Qualifier) >= 8 {
		return first
	}
	c, room := &e.run, e.opts.BlockSize-e.plainSize()
	c.flags, c.sizes = slices.Grow(c.flags[:0], n)[:n], slices.Grow(c.sizes[:0], n)[:n]
	n = compareValues(c.flags, c.sizes, r, first, room, cellOverhead+len(e.last))
	c.shared = slices.Grow(c.shared[:0], n)[:n]
	n = compareRows(c.shared, r.Keys[first*r.Width:cap(r.Keys)], r.Width)
	c.shared = c.shared[:n]

	counts := cellCounts{cells: n, keyBytes: n * len(e.last)}
	for _, size := range c.sizes[:n] {
		counts.valueBytes += int(size)
	}
	e.raw = slices.Grow(e.raw, counts.plainSize()+stride) // No cell grows by being encoded.
	e.hints = slices.Grow(e.hints, n+counts.valueBytes/8)
	e.putCells(r, first+1)
	e.addCounts(counts)
	last := first + n
	copy(e.last.row(), r.Keys[last*r.Width:cap(r.Keys)])
	if n > 0 {
		c.lastValue = append(c.lastValue[:0], r.Values[r.Start[last]:r.End[last]]...)
		e.lastValue = c.lastValue
	}
	return last
}

// compareValues fills flags and sizes for the cells after row first, until room is used up
// or a value is not short. It returns their number.
//
//go:noinline
func compareValues(flags, sizes []uint8, r *Rows, first, room, overhead int) int {
	values, starts, ends := r.Values[:cap(r.Values)], r.Start[first+1:][:len(flags)], r.End[first+1:][:len(flags)]
	last := values[r.Start[first]:r.End[first]]
	if len(last) == 0 {
		return 0
	}
	for i := range sizes[:len(flags)] {
		start, end := starts[i], ends[i]
		if uint(end-start-1) >= shortField || uint(end+stride) > uint(len(values)) || room <= 0 {
			return i
		}
		value, flag := values[start:end], uint8(sameTail|sameKeySize)
		resized := len(value) ^ len(last)
		flag |= uint8((resized-1)>>63) & sameValueSize
		// Comparing the last bytes first keeps the branch predictable.
		if resized|int(value[len(value)-1]^last[len(last)-1]) == 0 {
			same := 0
			for same < len(value) && value[same] == last[same] {
				same++
			}
			if same == len(value) {
				flag |= sameValue
			}
		}
		flags[i], sizes[i] = flag, uint8(len(value))
		last, room = value, room-overhead-len(value)
	}
	return len(flags)
}

func strideAt(p unsafe.Pointer, offset int) *[stride]byte {
	return (*[stride]byte)(unsafe.Add(p, offset))
}

func wordAt(p unsafe.Pointer, offset int) uint64 {
	return binary.BigEndian.Uint64((*[8]byte)(unsafe.Add(p, offset))[:])
}

// compareRows fills shared for the keys after the first, as far as they ascend, and returns their number.
//
//go:noinline
func compareRows(shared []uint8, keys []byte, width int) int {
	start := unsafe.Pointer(&keys[:(len(shared)+1)*width+stride][0])
	// Most rows differ in their last two words. Which of those is chosen without a branch.
	ending := max(width-16, 0)
	for i := range shared {
		before := unsafe.Add(start, i*width)
		row, at := unsafe.Add(before, width), 0
		for at < ending && wordAt(before, at) == wordAt(row, at) {
			at = min(at+8, ending)
		}
		differs := wordAt(before, at) ^ wordAt(row, at)
		at += int(^(differs | -differs) >> 63 << 3) // 8 if the words are equal.
		a, b := wordAt(before, at), wordAt(row, at)
		at += (64 - bits.Len64(a^b|1)) >> 3
		if a >= b || at >= width {
			return i // Add reports it.
		}
		shared[i] = uint8(at)
	}
	return len(shared)
}

// putCells appends the run's cells, which are the rows from first on, and hints at what may repeat:
// the bytes around each row's end and, in a long value, the low bytes of what may be doubles.
func (e *Encoder) putCells(r *Rows, first int) {
	var padded [8]byte // The qualifier and the timestamp's last byte.
	tailSize := copy(padded[:], r.Qualifier) + 1
	shared := e.run.shared
	flags, sizes, starts := e.run.flags[:len(shared)], e.run.sizes[:len(shared)], r.Start[first:][:len(shared)]
	keys, values := unsafe.Pointer(unsafe.SliceData(r.Keys)), unsafe.Pointer(unsafe.SliceData(r.Values))
	out, o := unsafe.Pointer(unsafe.SliceData(e.raw)), len(e.raw)
	hints, h := e.hints[:cap(e.hints)], len(e.hints)
	width := r.Width
	row := unsafe.Add(keys, (first-1)*width)
	for i, common := range shared {
		flag, size := flags[i], int(sizes[i])
		head := strideAt(out, o)
		resized := int(^flag / sameValueSize & 1)
		head[0], head[1], head[1+resized] = flag, uint8(size), rowLenSize+common
		o += 2 + resized - int(common)
		row = unsafe.Add(row, width)
		for at := int(common); at < width; at += stride {
			*strideAt(out, o+at) = *strideAt(row, at)
		}
		o += width
		hints[h] = uint16(o)
		h++
		*(*[8]byte)(unsafe.Add(out, o)) = padded
		o += tailSize
		value := unsafe.Add(values, starts[i])
		*strideAt(out, o) = *strideAt(value, 0)
		size &= int(flag/sameValue&1) - 1 // 0 if the value repeats.
		if size > stride {
			for at := stride; at < size; at += stride {
				*strideAt(out, o+at) = *strideAt(value, at)
			}
			for at := size%8 + 4; at < size; at += 8 {
				hints[h] = uint16(o + at)
				h++
			}
		}
		o += size
	}
	e.raw, e.hints = e.raw[:o], hints[:h]
}
