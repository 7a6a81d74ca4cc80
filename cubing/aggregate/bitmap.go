package aggregate

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"kylin-go/cubing/block"
	"kylin-go/cubing/coding"
	"kylin-go/cubing/measure"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
)

// In a bitmap's list, an item's key is a member divided by maskBits, and its value is a mask of the members
// with that key. Most masks hold one member, so they are kept short. In a bitmap_map, the item's bits from
// segmentShift on say which segment the member belongs to.
const (
	maskShift    = 4
	maskBits     = 1 << maskShift
	masksPerWord = 64 / maskBits
	segmentShift = 32 - maskShift + maskBits
)

func addMask(c *block.Column, segment uint64, member uint32, mask uint64) {
	c.Planes[0] = append(c.Planes[0], segment<<segmentShift|uint64(member>>maskShift)<<maskBits|mask)
}

func addMember(c *block.Column, segment uint64, member uint32) {
	addMask(c, segment, member, 1<<(member%maskBits))
}

// splitItem returns an item's mask, and the member that the mask's lowest bit stands for.
func splitItem(item uint64) (first uint32, mask uint64) {
	return uint32(item>>maskBits) << maskShift, item & (1<<maskBits - 1)
}

// renumberSegments replaces each item's segment s by numbers[s].
func renumberSegments(items, numbers []uint64) {
	for i, item := range items {
		items[i] = numbers[item>>segmentShift]<<segmentShift | item&(1<<segmentShift-1)
	}
}

// A bitmap is an exact COUNT DISTINCT.
// Source rows that need a dictionary are staged as one plane of provisional numbers.
type bitmap struct {
	base
	ids *coding.Coder

	segments []int64  // Stats.Keys, sorted.
	ranks    []uint64 // The index in segments of each of Stats.Keys.
}

// NewBitmap returns an exact COUNT DISTINCT of the ids that a coder gives or, with none, of
// integers themselves. For a bitmap_map, source rows go under the given segment key.
func NewBitmap(spec Spec, ids *coding.Coder, segment int64) Aggregator {
	m := &bitmap{base: base{Spec: spec}, ids: ids}
	m.AddStats(Stats{Keys: []int64{segment}}) // It comes first, so source rows are in segment number 0.
	return m
}

func (m *bitmap) Stage(dst *block.Column, rows *column.Batch, s *StageScratch) {
	if m.ids != nil {
		m.note(codedMembers)
		m.ids.Stage(dst.Extend(0, rows.Len), rows.Columns[m.Inputs[0].Field], &s.coder)
		return
	}
	dst.Reset(1)
	v := m.input(rows, s)
	for i, x := range v.Ints {
		if !v.IsNull(i) {
			addMember(dst, 0, uint32(x))
		}
		dst.EndRow()
	}
}

func (m *bitmap) Restage(dst *block.Column, values *column.Vector, _ map[string]coding.Stored, s *StageScratch) (err error) {
	dst.Reset(1)
	var entries []measure.KeyedBitmap
	for row := range values.Len() {
		if entries, err = m.entries(entries, values.Bytes(row)); err != nil {
			return err
		}
		for _, entry := range entries {
			if s.words, err = measure.ReadBitmap(s.words[:0], entry.Bytes); err != nil {
				return err
			}
			segment := m.segment(entry.Key)
			for _, word := range s.words {
				addWord(dst, segment, word)
			}
		}
		dst.EndRow()
	}
	return nil
}

// entries returns the bitmaps of a stored value by ascending key, in the memory of buf.
func (m *bitmap) entries(buf []measure.KeyedBitmap, value []byte) ([]measure.KeyedBitmap, error) {
	if m.Type.Kind == measure.Bitmap {
		return append(buf[:0], measure.KeyedBitmap{Bytes: value}), nil
	}
	entries, err := measure.ReadBitmapMap(buf[:0], value)
	slices.SortFunc(entries, func(a, b measure.KeyedBitmap) int { return cmp.Compare(a.Key, b.Key) })
	for i := 1; i < len(entries); i++ {
		if entries[i].Key == entries[i-1].Key {
			return nil, fmt.Errorf("a bitmap_map has the key %d twice", entries[i].Key)
		}
	}
	return entries, err
}

func addWord(c *block.Column, segment uint64, word measure.Word) {
	for rest := word.Mask; rest != 0; {
		at := uint64(bits.TrailingZeros64(rest)) / maskBits
		mask := rest >> (at * maskBits) & (1<<maskBits - 1)
		addMask(c, segment, word.Index*64+uint32(at)*maskBits, mask)
		rest ^= mask << (at * maskBits)
	}
}

func (*bitmap) valueBits() int { return maskBits }

// storedItems leaves it to the staging to report a damaged value.
func (m *bitmap) storedItems(value []byte) (n int) {
	entries, _ := m.entries(make([]measure.KeyedBitmap, 0, 1), value)
	for _, entry := range entries {
		if measure.HasRuns(entry.Bytes) {
			_ = measure.EachWord(entry.Bytes, func(w measure.Word) { n += min(bits.OnesCount64(w.Mask), masksPerWord) })
		} else {
			n += len(entry.Bytes) / 2
		}
	}
	return n
}

func (m *bitmap) restageSlices(dst *block.Column, value []byte, n int, _ map[string]coding.Stored, _ *StageScratch, yield func() bool) error {
	entries, err := m.entries(nil, value)
	wanted := true
	dst.Reset(1)
	for i := 0; i < len(entries) && err == nil; i++ {
		segment := m.segment(entries[i].Key)
		err = measure.EachWord(entries[i].Bytes, func(word measure.Word) {
			if wanted && len(dst.Planes[0]) >= n {
				dst.EndRow()
				wanted = yield()
				dst.Reset(1)
			}
			if wanted {
				addWord(dst, segment, word)
			}
		})
	}
	if dst.EndRow(); wanted && err == nil {
		yield()
	}
	return err
}

// segment gives a bitmap_map's key a provisional number.
func (m *bitmap) segment(key int64) uint64 {
	if m.Type.Kind == measure.Bitmap {
		return 0
	}
	m.AddStats(Stats{Keys: []int64{key}})
	return uint64(slices.Index(m.Stats().Keys, key))
}

func (m *bitmap) ChooseState(int64) error {
	m.segments = slices.Sorted(slices.Values(m.Stats().Keys))
	m.ranks = lists.Map(m.Stats().Keys, func(key int64) uint64 { return uint64(slices.Index(m.segments, key)) })
	return nil
}

func (m *bitmap) Convert(dst, staged *block.Column, n int) {
	if len(staged.Ends) > 0 {
		renumberSegments(staged.Planes[0], m.ranks)
		m.base.Convert(dst, staged, n)
		return
	}
	ranks := zeroed(staged.Extend(1, n))
	m.ids.Pack(ranks, staged.Planes[0], 0)
	dst.Extend(0, 0)
	for _, rank := range ranks {
		if id := m.ids.ID(rank); id != math.MaxUint32 {
			addMember(dst, m.ranks[0], id)
		}
		dst.EndRow()
	}
}

func (m *bitmap) Merge(dst, src *block.Column, g *block.Groups, s *Scratch) {
	mergeLists(dst, src, g, listKind{combine: unite, valueBits: m.valueBits(), sorted: true}, s)
}

func unite(dst, src []uint64, groups []uint32) {
	for i, group := range groups[:len(src)] {
		dst[group] |= src[i]
	}
}

func (m *bitmap) Growth(sample *block.Column, s *Scratch) func(float64) float64 {
	return listGrowth(sample, m.valueBits(), s, func(members, words float64) float64 { return min(2*members, maskBits/8*words) })
}

func (m *bitmap) appendRow(dst []byte, c *block.Column, row int, _ uint64, s *Scratch) ([]byte, error) {
	items := itemsOf(c, row)
	if m.Type.Kind == measure.Bitmap {
		if s.listMembers(items) {
			if value, ok := measure.AppendSparseBitmap(dst, s.ids, &s.sparse); ok {
				return value, nil
			}
		}
		return measure.AppendBitmap(dst, s.joinMasks(items)), nil
	}
	s.ids = s.ids[:0] // Where each segment's items end.
	for i, item := range items {
		if i+1 == len(items) || items[i+1]>>segmentShift != item>>segmentShift {
			s.ids = append(s.ids, uint32(i+1))
		}
	}
	dst = measure.AppendBitmapMap(dst, len(s.ids))
	start := uint32(0)
	for _, end := range s.ids {
		dst = measure.AppendKeyedBitmap(dst, m.segments[items[start]>>segmentShift], s.joinMasks(items[start:end]))
		start = end
	}
	return dst, nil
}

func (m *bitmap) join(pieces pieces, s *Scratch) (longValue, error) {
	containers := func(visit func(segment uint64, words []measure.Word)) error {
		return pieces(func(c *block.Column, row int) {
			items := itemsOf(c, row)
			visit(items[0]>>segmentShift, s.joinMasks(items))
		})
	}
	plans := map[uint64]*measure.BitmapPlan{}
	err := containers(func(segment uint64, words []measure.Word) {
		if plans[segment] == nil {
			plans[segment] = new(measure.BitmapPlan)
		}
		plans[segment].Add(words)
	})
	var head []byte
	if m.Type.Kind != measure.Bitmap {
		head = measure.AppendBitmapMap(nil, len(plans))
	} else if len(plans) == 0 {
		head = measure.AppendBitmap(nil, nil)
	}
	headers, total := map[uint64][]byte{}, len(head)
	for segment, plan := range plans {
		if m.Type.Kind != measure.Bitmap {
			headers[segment] = measure.AppendBitmapKey(nil, m.segments[segment])
		}
		header, size := plan.Header()
		total += len(headers[segment]) + size
		headers[segment] = append(headers[segment], header...)
	}
	appendTo := func(dst []byte) ([]byte, error) {
		dst = append(dst, head...)
		last := uint64(math.MaxUint64)
		err := containers(func(segment uint64, words []measure.Word) {
			if segment != last {
				dst, last = append(dst, headers[segment]...), segment
			}
			dst = measure.AppendContainer(dst, words)
		})
		return dst, err
	}
	// A member takes at most two bytes, and all possible members a bit each.
	most := func(sourceRows int64) int64 { return min(2*sourceRows, int64(len(m.segments))<<29) }
	return longValue{total, most, appendTo}, err
}

// listMembers fills s.ids with a bitmap's members, unless those are much more than its items, or very many.
func (s *Scratch) listMembers(items []uint64) bool {
	if len(items) > 1<<16 {
		return false
	}
	members, n := column.Resize(s.ids, 2*len(items)+maskBits), 0
	for _, item := range items {
		if n > len(members)-maskBits {
			return false
		}
		for first, mask := splitItem(item); mask != 0; mask &= mask - 1 {
			members[n] = first + uint32(bits.TrailingZeros64(mask))
			n++
		}
	}
	s.ids = members[:n]
	return true
}

// joinMasks returns the words that one segment's items make.
func (s *Scratch) joinMasks(items []uint64) []measure.Word {
	s.words = column.Resize(s.words, len(items))
	words, last, n := s.words, measure.Word{Index: math.MaxUint32}, 0
	for _, item := range items { // Without branches, which would be guessed wrong often.
		first, mask := splitItem(item)
		fresh := 0
		if first/64 != last.Index {
			fresh = 1
		}
		last = measure.Word{Index: first / 64, Mask: last.Mask&uint64(fresh-1) | mask<<(first%64)}
		n += fresh
		words[n-1] = last
	}
	return words[:n]
}
