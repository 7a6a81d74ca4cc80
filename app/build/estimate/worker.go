package estimate

import (
	"bytes"
	"crypto/subtle"
	"math"
	"math/bits"
	"slices"

	"kylin-go/internal/base/column"
	"kylin-go/internal/base/hashtable"
	"kylin-go/internal/hadoop/javaio"
)

// A ValueSize tells how large a column's values are: the magnitude of a number, unscaled, or the length of a text.
type ValueSize struct {
	Max        uint64  // known only of the sampled integer and text columns
	Count, Sum float64 // over the first few values of every column.BatchRows in a split
}

// A worker is one goroutine's part of a Sampler. A key's hash is the XOR of its values' hashes.
type worker struct {
	*Sampler
	hashers   []hasher // by bit
	position  uint64   // gives the next row its random number
	splitRows int      // how many of the split's rows have been added

	partial    [][]byte // partial[n] is the XOR of the low bytes of a set's first n columns
	hits       []hit
	candidates []int // rows for the sample, unless it has shrunk meanwhile
	measured   []int // rows for the value sizes
}

// maxHits is how many hits a worker gathers before it takes the sketches' locks.
const maxHits = 1 << 14

// measuredRows is how many rows of every column.BatchRows count towards the value sizes.
const measuredRows = 64

// A hit is a key for a set's sketch.
type hit struct {
	set, row int32
	key      uint64
}

func newWorker(s *Sampler) *worker {
	w := &worker{Sampler: s, partial: make([][]byte, len(s.columns)+1)}
	for bit, col := range s.columns {
		w.hashers = append(w.hashers, hasher{field: slices.Index(s.cube.FlatColumns, col), seed: hashtable.Mix(uint64(bit) + 1)})
	}
	return w
}

func (w *worker) add(b *column.Batch) {
	for i := range w.hashers {
		w.hashers[i].hash(b.Columns[w.hashers[i].field])
	}
	w.findKeys(b.Len)
	level := w.level.Load()
	w.candidates, w.measured = w.candidates[:0], w.measured[:0]
	for row := range b.Len {
		if isSampled(hashtable.Mix(w.position+uint64(row)), level) {
			w.candidates = append(w.candidates, row)
		}
	}
	for start := -(w.splitRows % column.BatchRows); start < b.Len; start += column.BatchRows {
		for row := max(start, 0); row < min(start+measuredRows, b.Len); row++ {
			w.measured = append(w.measured, row)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.addToSample()
	w.addValueSizes(b)
	w.rows += int64(b.Len)
	w.position += uint64(b.Len)
	w.splitRows += b.Len
}

// findKeys adds each set's keys whose hash ends in a zero byte to its sketch.
func (w *worker) findKeys(rows int) {
	for i := range w.partial {
		w.partial[i] = column.Resize(w.partial[i], rows)
	}
	clear(w.partial[0])
	var previous uint64
	for i, id := range w.sets {
		// Ascending sets share their first columns with the one before.
		columns := uint64(id)
		fresh := columns & (1<<bits.Len64(columns^previous) - 1)
		depth := bits.OnesCount64(columns &^ fresh)
		previous = columns
		for ; fresh != 0; depth++ {
			bit := bits.Len64(fresh) - 1
			fresh &^= 1 << bit
			subtle.XORBytes(w.partial[depth+1], w.partial[depth], w.hashers[bit].lowBytes)
		}
		first := len(w.hits)
		for row := 0; ; row++ {
			skipped := bytes.IndexByte(w.partial[depth][row:], 0)
			if skipped < 0 {
				break
			}
			row += skipped
			w.hits = append(w.hits, hit{set: int32(i), row: int32(row)})
		}
		for hits := w.hits[first:]; columns != 0; columns &= columns - 1 {
			h := &w.hashers[bits.TrailingZeros64(columns)]
			for j := range hits {
				hits[j].key ^= h.at(int(hits[j].row))
			}
		}
		if len(w.hits) >= maxHits || i == len(w.sets)-1 {
			w.addToSketches()
			w.hits = w.hits[:0]
		}
	}
}

// addToSketches locks a few sketches at a time, so that workers seldom wait for each other.
func (w *worker) addToSketches() {
	for hits := w.hits; len(hits) > 0; {
		stripe := hits[0].set / sketchesPerLock
		w.sketchLocks[stripe].Lock()
		for ; len(hits) > 0 && hits[0].set/sketchesPerLock == stripe; hits = hits[1:] {
			w.sketch(int(hits[0].set)).Add(hashtable.Mix(hits[0].key))
		}
		w.sketchLocks[stripe].Unlock()
	}
}

func (w *worker) addToSample() {
	for _, row := range w.candidates {
		if random := hashtable.Mix(w.position + uint64(row)); isSampled(random, w.level.Load()) {
			w.randoms = append(w.randoms, random)
			for bit := range w.sample {
				w.sample[bit] = append(w.sample[bit], w.hashers[bit].at(row))
			}
		}
	}
	w.shrink()
}

func (w *worker) addValueSizes(b *column.Batch) {
	for _, h := range w.hashers {
		w.valueSizes[h.field].Max = max(w.valueSizes[h.field].Max, h.largest)
	}
	for field := range w.valueSizes {
		size := &w.valueSizes[field]
		for _, row := range w.measured {
			switch v, i := b.Columns[field].At(row); {
			case v == nil:
			case v.Type.IsBytes():
				size.Sum += float64(len(v.Bytes(i)))
			case v.Type.IsFloat():
				size.Sum += math.Min(math.Abs(v.Floats[i]), math.MaxInt64)
			default:
				size.Sum += math.Abs(float64(v.Ints[i]))
			}
			size.Count++
		}
	}
}

// A hasher hashes the values of one column, alike in every run so that plans repeat.
type hasher struct {
	field   int
	seed    uint64
	largest uint64

	lowBytes []byte // Of each row's hash.

	// The hashes are by row or, for a dictionary vector, by code plus 1.
	hashes  []uint64
	dict    *column.Vector
	codes   []int32
	dictLow []byte
}

func (h *hasher) at(row int) uint64 {
	if h.dict != nil {
		return h.hashes[max(h.codes[row]+1, 0)]
	}
	return h.hashes[row]
}

func (h *hasher) hash(v *column.Vector) {
	n := v.Len()
	h.lowBytes = column.Resize(h.lowBytes, n)
	if v.Dict == nil {
		h.hashes = column.Resize(h.hashes, n)
		h.hashFlat(h.hashes, v)
		putLowBytes(h.lowBytes, h.hashes)
	} else {
		if h.dict != v.Dict {
			h.hashes, h.dictLow = column.Resize(h.hashes, v.Dict.Len()+1), column.Resize(h.dictLow, v.Dict.Len()+1)
			h.hashes[0] = h.seed
			h.hashFlat(h.hashes[1:], v.Dict)
			putLowBytes(h.dictLow, h.hashes)
		}
		low, dictLow := h.lowBytes[:len(v.Codes)], h.dictLow
		for i, code := range v.Codes {
			low[i] = dictLow[max(code+1, 0)]
		}
	}
	h.dict, h.codes = v.Dict, v.Codes
}

func putLowBytes(dst []byte, hashes []uint64) {
	for i, hash := range hashes {
		dst[i] = byte(hash)
	}
}

func (h *hasher) hashFlat(hashes []uint64, v *column.Vector) {
	largest, seed := h.largest, h.seed
	switch {
	case v.Type.IsBytes():
		for i := range hashes {
			text := v.Bytes(i)
			hashes[i], largest = hashtable.Mix(seed+uint64(javaio.H(text))), max(largest, uint64(len(text)))
		}
	case v.Type.IsFloat():
		for i, x := range v.Floats {
			hashes[i] = hashtable.Mix(seed + math.Float64bits(x))
		}
	default:
		for i, x := range v.Ints {
			hashes[i], largest = hashtable.Mix(seed+uint64(x)), max(largest, uint64(max(x, -x)))
		}
	}
	for i, null := range v.Nulls {
		if null {
			hashes[i] = seed
		}
	}
	h.largest = largest
}
