package aggregate

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"slices"
	"sync"

	"kylin-go/internal/hadoop/javaio"

	"kylin-go/cubing/block"
	"kylin-go/cubing/coding"
	"kylin-go/cubing/measure"
	"kylin-go/cubing/rowkey"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/metadata"
)

// A topN sums weights by key. Every key and its exact sum are kept through all cuboids; only what is
// written is rounded, and cut to the heaviest keys.
//
// A staged item has a weight in thousandths, a plane for each key column, and the weight's remainder if its
// type can have one. A final item has the key, the weight, and the remainder if any weight has one.
type topN struct {
	base
	keys []*coding.Coder

	hasRemainders    bool
	dropped, rounded flag

	tuplesMu sync.Mutex
	// An item's key is its columns' ranks, packed. If they need more than a word, it
	// is a number in tuples instead, whose members are the ranks as big-endian bytes.
	tuples  *column.Set
	offsets []int // Where each column starts in a tuple, and where the last ends.
}

// NewTopN returns a TOP_N. The first input is the weight, and the others are the key columns, whose coders are given.
func NewTopN(spec Spec, keys []*coding.Coder) Aggregator {
	return &topN{base: base{Spec: spec}, keys: keys}
}

func (m *topN) Stage(dst *block.Column, rows *column.Batch, s *StageScratch) {
	s.keyCoders = column.Resize(s.keyCoders, len(m.keys))
	weights := zeroed(dst.Extend(0, rows.Len))
	for i := range weights {
		dst.Ends = append(dst.Ends, uint64(i+1))
	}
	for k, coder := range m.keys {
		coder.Stage(dst.Extend(1+k, rows.Len), rows.Columns[m.Inputs[1+k].Field], &s.keyCoders[k])
	}
	var remainders []uint64
	if !metadata.FitsTopN(m.Inputs[0].Type) {
		remainders = zeroed(dst.Extend(1+len(m.keys), rows.Len))
	}
	if m.weigh(weights, remainders, rows, s) {
		m.note(cutDigits)
	}
	if anyBits(remainders) != 0 {
		m.note(hasRemainder)
	}
	m.AddStats(Stats{Total: magnitude(weights)})
}

func magnitude(weights []uint64) (total float64) {
	for _, weight := range weights {
		total += math.Abs(float64(int64(weight)))
	}
	return total
}

func (m *topN) Restage(dst *block.Column, values *column.Vector, dictionaries map[string]coding.Stored, s *StageScratch) (err error) {
	s.keyCoders = column.Resize(s.keyCoders, len(m.keys))
	offsets := []int{0}
	for k, coder := range m.keys {
		width := coder.Encoding.Width()
		if coder.Encoding.Kind == rowkey.Dict {
			width = dictionaries[coder.Column].Width
		}
		offsets = append(offsets, offsets[k]+width)
	}
	keyLength := offsets[len(m.keys)]
	s.weights, s.bytes = s.weights[:0], s.bytes[:0]
	for row := range values.Len() {
		before := len(s.weights)
		var keys []byte
		if s.weights, keys, err = measure.ReadTopN(s.weights, values.Bytes(row)); err != nil {
			return err
		}
		s.bytes = append(s.bytes, keys...)
		if len(s.bytes) != keyLength*len(s.weights) {
			return errors.New("its keys are not as long as their encodings")
		}
		if len(s.weights)-before >= measure.TopNCapacity(m.Type.Precision) {
			m.note(storedFull)
		}
		dst.Ends = append(dst.Ends, uint64(len(s.weights)))
	}
	weights := dst.Extend(0, len(s.weights))
	for i, weight := range s.weights {
		weights[i] = uint64(weight)
	}
	m.AddStats(Stats{Total: magnitude(weights)})
	for k, coder := range m.keys {
		numbers, codes := dst.Extend(1+k, len(weights)), s.bytes[min(offsets[k], len(s.bytes)):]
		if err := coder.Restage(numbers, codes, keyLength, dictionaries[coder.Column], &s.keyCoders[k]); err != nil {
			return err
		}
	}
	return nil
}

func (m *topN) ChooseState(int64) error {
	if total := m.Stats().Total; total >= measure.MaxWeight {
		return fault.Invalid("overflow in measure %s: its weights add up to %.3g, and TOP_N holds %.3g; scale the column down",
			m.Name, total/1000, float64(measure.MaxWeight)/1000)
	}
	m.hasRemainders = m.has(hasRemainder)
	if lists.Sum(m.keys, func(c *coding.Coder) int { return c.Bits }) > 64 {
		m.offsets = []int{0}
		for k, coder := range m.keys {
			m.offsets = append(m.offsets, m.offsets[k]+(coder.Bits+7)/8)
		}
		m.tuples = column.NewSet(column.Type{Kind: column.Binary})
	}
	return nil
}

func (m *topN) Convert(dst, staged *block.Column, n int) {
	weights, numbers := staged.Planes[0], staged.Planes[1:]
	keys := make([]uint64, len(weights))
	if m.tuples != nil {
		ranks := make([][]uint64, len(m.keys))
		for k, coder := range m.keys {
			ranks[k] = make([]uint64, len(keys))
			coder.Pack(ranks[k], numbers[k], 0)
		}
		m.numberTuples(keys, ranks)
	} else {
		shift := 0
		for k, coder := range slices.Backward(m.keys) {
			coder.Pack(keys, numbers[k], uint(shift))
			shift += coder.Bits
		}
	}
	planes := [][]uint64{keys, weights}
	if m.hasRemainders {
		remainders := numbers[len(m.keys)]
		carry(weights, remainders)
		planes = append(planes, remainders)
	}
	m.base.Convert(dst, &block.Column{Ends: staged.Ends, Planes: planes}, n)
}

// TupleMemory is 0 unless m is a TOP_N that numbers its keys. It is then the memory that those take
// with room to grow, and the most that they would take if each of so many rows had its own.
func TupleMemory(m Aggregator, rows int64) (measure string, now, most int64) {
	top, ok := m.(*topN)
	if !ok || top.tuples == nil {
		return "", 0, 0
	}
	top.tuplesMu.Lock()
	defer top.tuplesMu.Unlock()
	n, bytes := int64(top.tuples.Values().Len()), int64(len(top.tuples.Values().Data))
	now = 2 * column.SetSize(n, bytes) // A set doubles beside its old memory.
	return top.Name, now, max(now, now/max(n, 1)*rows)
}

func (m *topN) numberTuples(keys []uint64, ranks [][]uint64) {
	tuples := column.New(column.Type{Kind: column.Binary})
	for i := range keys {
		for k := range m.keys {
			tuples.Data = javaio.AppendUint(tuples.Data, ranks[k][i], m.offsets[k+1]-m.offsets[k])
		}
		tuples.Ends = append(tuples.Ends, len(tuples.Data))
	}
	m.tuplesMu.Lock()
	defer m.tuplesMu.Unlock()
	for i, number := range m.tuples.Add(tuples, nil) {
		keys[i] = uint64(number)
	}
}

// rankIn returns the rank of key column k in a numbered tuple.
func (m *topN) rankIn(tuple uint64, k int) uint64 {
	return javaio.Uint(m.tuples.Values().Bytes(int(tuple))[m.offsets[k]:m.offsets[k+1]])
}

func (m *topN) Merge(dst, src *block.Column, g *block.Groups, s *Scratch) {
	mergeLists(dst, src, g, listKind{combine: add}, s)
	if m.hasRemainders {
		carry(dst.Planes[1], dst.Planes[2])
	}
}

func (m *topN) Record() metadata.MeasureRecord {
	return metadata.MeasureRecord{Rounded: m.rounded.Load() || m.has(cutDigits), Dropped: m.dropped.Load(), Partial: m.has(storedFull)}
}

func (m *topN) Growth(sample *block.Column, s *Scratch) func(float64) float64 {
	size := 2 + lists.Sum(m.keys, func(c *coding.Coder) float64 { return float64(c.Width) })
	return listGrowth(sample, 0, s, func(_, keys float64) float64 {
		return size * min(keys, float64(measure.TopNCapacity(m.Type.Precision)))
	})
}

func (m *topN) appendRow(dst []byte, c *block.Column, row int, _ uint64, s *Scratch) ([]byte, error) {
	keys, weights := list(c, row)
	order := m.heaviest(keys, weights, measure.TopNCapacity(m.Type.Precision), s)
	if len(order) < len(keys) {
		m.dropped.set()
	}
	m.noteRounding(c, row)
	s.weights, s.keys[1] = column.Resize(s.weights, len(order)), column.Resize(s.keys[1], len(order))
	for i, item := range order { // The lightest is stored first.
		s.weights[len(order)-1-i], s.keys[1][len(order)-1-i] = int64(weights[item]), keys[item]
	}
	s.bytes = m.encodeKeys(s.bytes, s.keys[1])
	return measure.AppendTopN(dst, m.Type.Precision, s.weights, s.bytes), nil
}

func (m *topN) noteRounding(c *block.Column, row int) {
	if m.hasRemainders && !m.rounded.Load() && anyBits(c.Planes[2][c.Start(row):c.Start(row+1)]) != 0 {
		m.rounded.set()
	}
}

func (m *topN) storedItems(value []byte) int {
	return min(len(value), measure.TopNCapacity(m.Type.Precision))
}

func (m *topN) restageSlices(dst *block.Column, value []byte, _ int, d map[string]coding.Stored, s *StageScratch, yield func() bool) error {
	return restageWhole(m, dst, value, d, s, yield)
}

// join keeps the heaviest items so far. Each key is in one piece, so its weight there is final.
func (m *topN) join(pieces pieces, s *Scratch) (longValue, error) {
	capacity := measure.TopNCapacity(m.Type.Precision)
	kept := block.Column{Ends: []uint64{0}, Planes: make([][]uint64, 2)}
	if m.hasRemainders {
		kept.Extend(2, 0)
	}
	err := pieces(func(c *block.Column, row int) {
		m.noteRounding(c, row)
		if len(kept.Planes[0]) > 2*capacity {
			m.dropped.set()
			order := m.heaviest(kept.Planes[0], kept.Planes[1], capacity, s)
			slices.Sort(order)
			for n, plane := range kept.Planes {
				for i, item := range order {
					plane[i] = plane[item]
				}
				kept.Planes[n] = plane[:capacity]
			}
		}
		appendItems(&kept, c, row)
	})
	if err != nil {
		return longValue{}, err
	}
	value, err := m.appendRow(nil, &kept, 0, 0, s)
	return madeValue(value), err
}

// heaviest breaks the ties of numbered tuples by their ranks, since their numbers differ from run to run.
func (m *topN) heaviest(keys, weights []uint64, n int, s *Scratch) []uint32 {
	if m.tuples == nil {
		return heaviest(keys, weights, n, s)
	}
	order, tuples := heaviest(keys, weights, len(keys), s), m.tuples.Values()
	n = min(n, len(order))
	for lo, hi := 0, 0; lo < n; lo = hi {
		for hi < len(order) && weights[order[hi]] == weights[order[lo]] {
			hi++
		}
		slices.SortFunc(order[lo:hi], func(a, b uint32) int { return bytes.Compare(tuples.Bytes(int(keys[a])), tuples.Bytes(int(keys[b]))) })
	}
	return order[:n]
}

// heaviest returns the indexes of at most n items, from the heaviest down. Ties go by key.
func heaviest(keys, weights []uint64, n int, s *Scratch) []uint32 {
	const few = 24 // Up to here, insertion beats the radix sort.
	if len(keys) <= few {
		order := s.ids[:0]
		for i, weight := range weights {
			order = append(order, 0)
			at := i
			for ; at > 0; at-- {
				if other := order[at-1]; int64(weights[other]) > int64(weight) || weights[other] == weight && keys[other] < keys[i] {
					break
				}
				order[at] = order[at-1]
			}
			order[at] = uint32(i)
		}
		s.ids = order
		return order[:min(n, len(order))]
	}
	s.keys[0] = column.Resize(s.keys[0], len(weights))
	for i, weight := range weights {
		s.keys[0][i] = math.MaxInt64 - weight
	}
	if slices.IsSorted(keys) { // The usual case: members keep their order, which breaks the ties.
		s.groups.Find(s.keys[:1], len(keys))
	} else {
		s.groups.Find([][]uint64{s.keys[0], keys}, len(keys))
	}
	order, _ := s.groups.Members()
	return order[:min(n, len(order))]
}

// encodeKeys returns the keys' codes end to end, in the memory of buf.
func (m *topN) encodeKeys(buf []byte, keys []uint64) []byte {
	if coder := m.keys[0]; len(m.keys) == 1 {
		buf = column.Resize(buf, len(keys)*coder.Width+8) // Put writes whole words.
		coder.Put(buf, coder.Width, keys, 0)
		return buf[:len(keys)*coder.Width]
	}
	buf = buf[:0]
	for _, key := range keys {
		buf = m.appendKey(buf, key)
	}
	return buf
}

func (m *topN) appendKey(dst []byte, key uint64) []byte {
	if m.tuples != nil {
		for k, coder := range m.keys {
			dst = coder.Append(dst, m.rankIn(key, k))
		}
		return dst
	}
	for _, coder := range m.keys {
		key = bits.RotateLeft64(key, -coder.Bits)
	}
	for _, coder := range m.keys {
		key = bits.RotateLeft64(key, coder.Bits)
		dst = coder.Append(dst, key&(1<<coder.Bits-1))
	}
	return dst
}

// A TOP_N stores thousandths. While a weight is summed it also has a remainder, of nine more decimals.
const (
	remainderScale = metadata.TopNScale + 9
	remainderUnit  = 1_000_000_000 // A thousandth, as a remainder.
)

// weigh splits the first parameter into thousandths and remainders, which must be zero beforehand, and reports
// whether it cut off any digits. The remainders may be nil if the type has no more decimals than are stored.
func (m *topN) weigh(thousandths, remainders []uint64, rows *column.Batch, s *StageScratch) (cut bool) {
	t := m.Inputs[0].Type
	var v *column.Vector
	if t.IsInteger() || t.Kind == column.Decimal {
		v = m.input(rows, s)
	} else {
		v = m.floats(rows, s)
	}
	if remainders == nil && len(v.Wide) == 0 && scaleUp(thousandths, v, int64(math.Pow10(metadata.TopNScale-t.Scale))) {
		return false
	}
	for i := range thousandths {
		if v.IsNull(i) {
			continue
		}
		var w weight
		if v.Type.IsFloat() {
			w = floatWeight(v.Floats[i])
		} else {
			w = decimalWeight(v.Decimal(i), t.Scale)
		}
		if !w.fits {
			m.refuse(v, i, "is beyond what TOP_N can weigh; scale the column down")
			continue
		}
		thousandths[i] = uint64(w.thousandths)
		cut = cut || w.cut
		if remainders != nil {
			remainders[i] = uint64(w.remainder)
		}
	}
	return cut
}

// scaleUp multiplies the values by a factor, and reports whether all of them can be stored.
func scaleUp(dst []uint64, v *column.Vector, factor int64) bool {
	limit := measure.MaxWeight / factor
	for i, x := range v.Ints {
		if len(v.Nulls) > 0 && v.Nulls[i] {
			continue
		}
		if x > limit || x < -limit {
			return false
		}
		dst[i] = uint64(x * factor)
	}
	return true
}

type weight struct {
	thousandths, remainder int64
	fits, cut              bool
}

func decimalWeight(x column.Int128, scale int) weight {
	if x.IsInt64() && scale > metadata.TopNScale && scale <= remainderScale { // The usual case, in one word.
		unit := int64(math.Pow10(scale - metadata.TopNScale))
		return weight{thousandths: int64(x.Lo) / unit, remainder: int64(x.Lo) % unit * int64(math.Pow10(remainderScale-scale)), fits: true}
	}
	fine, exact, ok := x.Rescale(scale, remainderScale, column.HalfEven)
	whole, remainder := fine.QuoRem(remainderUnit)
	fits := ok && whole.Abs().Cmp(column.Int128From(measure.MaxWeight)) < 0
	return weight{thousandths: int64(whole.Lo), remainder: int64(remainder) * (fine.Hi>>63 | 1), fits: fits, cut: !exact}
}

// floatWeight takes a double for the short decimal that it was read from, if there is one.
func floatWeight(x float64) weight {
	whole, fits := measure.Thousandths(x)
	if !fits || float64(whole)/1000 == x {
		return weight{thousandths: whole, fits: fits}
	}
	remainder := math.Round(math.FMA(x, 1000, -float64(whole)) * remainderUnit)
	// A double has fifteen digits, and what follows them is noise.
	noise := int64(1)
	for size := math.Abs(x); size >= 1000 && noise < remainderUnit; size /= 10 {
		noise *= 10
	}
	kept := math.Round(remainder / float64(noise))
	digits := float64(whole)*float64(remainderUnit/noise) + kept
	return weight{thousandths: whole, remainder: int64(kept) * noise, fits: true, cut: digits/float64(1000*remainderUnit/noise) != x}
}

// carry moves all but half a thousandth out of each remainder. The thousandths are then the rounded weight, halves up.
func carry(thousandths, remainders []uint64) {
	for i, remainder := range remainders {
		shifted := int64(remainder) + remainderUnit/2
		whole := shifted / remainderUnit
		if shifted%remainderUnit < 0 {
			whole--
		}
		thousandths[i] += uint64(whole)
		remainders[i] -= uint64(whole * remainderUnit)
	}
}
