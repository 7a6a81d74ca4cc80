package exec

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"slices"

	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/radix"
)

// A rowStore gathers rows to be sorted. It keeps each distinct string once.
type rowStore struct {
	column.Batch
	strings []*column.Set // nil for the other columns
	codes   []int32
}

func newRowStore(types []column.Type) *rowStore {
	s := &rowStore{strings: make([]*column.Set, len(types))}
	for i, t := range types {
		s.Columns = append(s.Columns, column.New(t))
		if t.IsBytes() {
			s.strings[i] = column.NewSet(t)
			s.Columns[i].Dict = s.strings[i].Values()
		}
	}
	return s
}

func (s *rowStore) add(b *column.Batch) {
	for i := 0; i < len(b.Columns) && b.Len > 0; i++ {
		if v := s.Columns[i]; s.strings[i] == nil {
			v.AppendAll(b.Columns[i])
		} else {
			s.codes = s.strings[i].Add(b.Columns[i], s.codes)
			v.Codes = append(v.Codes, s.codes...)
		}
	}
	s.Len += b.Len
}

func (s *rowStore) size() int64 {
	const perRow = 64 // to sort it
	size := perRow * int64(s.Len)
	for i, v := range s.Columns {
		size += v.Size()
		if s.strings[i] != nil {
			size += s.strings[i].Size()
		}
	}
	return size
}

// A SortKey is a column to sort by.
type SortKey struct {
	Column                 int
	Descending, NullsFirst bool
}

func compareRows(keys []SortKey, a *column.Batch, i int, b *column.Batch, j int) int {
	for _, key := range keys {
		if order := key.compare(a.Columns[key.Column], i, b.Columns[key.Column], j); order != 0 {
			return order
		}
	}
	return 0
}

func (k SortKey) compare(x *column.Vector, i int, y *column.Vector, j int) int {
	order, reverse := column.Compare(x, i, y, j), k.Descending
	if order != 0 && (x.IsNull(i) || y.IsNull(j)) {
		reverse = k.NullsFirst
	}
	if reverse {
		return -order
	}
	return order
}

// SortedRows returns the row numbers of b in order. The sort is stable. It replaces each key's values
// by their ranks, packs those into as few words as hold them, and sorts the words.
func SortedRows(b *column.Batch, keys []SortKey) []int32 {
	rows := lists.Sequence[int32](b.Len)
	if len(keys) == 0 || b.Len < 2 {
		return rows
	}
	var words [][]uint64
	ranks, free := make([]uint64, b.Len), -1
	for _, key := range keys {
		width := key.rank(b.Columns[key.Column], ranks)
		if width > free {
			words = append(words, make([]uint64, b.Len))
			free = 64
		}
		for i, word := range words[len(words)-1] {
			words[len(words)-1][i] = word<<width | ranks[i]
		}
		free -= width
	}
	if len(words) == 1 && slices.IsSorted(words[0]) { // as when a cuboid is read in the order asked for
		return rows
	}
	order := lists.Sequence[uint32](b.Len)
	sorter := radix.Sorter{
		Load: func(keys []uint64, rows []uint32, round int) {
			for i, row := range rows {
				keys[i] = words[round][row]
			}
		},
		More: func(_ uint64, round int) bool { return round+1 < len(words) },
	}
	sorter.Sort(order)
	for i, row := range order {
		rows[i] = int32(row &^ radix.Repeat)
	}
	return rows
}

// rank fills out with numbers that sort as v's values do, and returns how many bits they need.
func (k SortKey) rank(v *column.Vector, out []uint64) int {
	const sign = 1 << 63
	if !v.Type.IsBytes() {
		v = v.Flat(new(column.Vector))
	}
	switch {
	case v.Type.IsBytes() || len(v.Wide) > 0:
		rankByComparing(v, out)
	case v.Type.IsFloat():
		for i, x := range v.Floats {
			out[i] = math.Float64bits(x + 0) // Adding 0 turns -0 into 0.
			if math.IsNaN(x) {
				out[i] = math.MaxInt64 - 1 // above every number
			}
			out[i] ^= uint64(int64(out[i])>>63) | sign
		}
	default:
		for i, x := range v.Ints {
			out[i] = uint64(x) ^ sign
		}
	}
	least, most := uint64(math.MaxUint64), uint64(0)
	for i, rank := range out {
		if !v.IsNull(i) {
			least, most = min(least, rank), max(most, rank)
		}
	}
	if least == 0 && most == math.MaxUint64 { // no number is left for NULL
		rankByComparing(v, out)
		most = uint64(len(out))
	}
	least = min(least, most)
	null, first := most-least+1, uint64(0)
	if k.NullsFirst {
		null, first = 0, 1
	}
	for i, rank := range out {
		switch {
		case v.IsNull(i):
			out[i] = null
		case k.Descending:
			out[i] = first + most - rank
		default:
			out[i] = first + rank - least
		}
	}
	return bits.Len64(most - least + 1)
}

func rankByComparing(v *column.Vector, out []uint64) {
	values := v
	if v.Dict != nil {
		values = v.Dict
	}
	order, ranks := lists.Sequence[int32](values.Len()), make([]uint32, values.Len())
	slices.SortFunc(order, func(i, j int32) int { return column.Compare(values, int(i), values, int(j)) })
	for i := 1; i < len(order); i++ {
		ranks[order[i]] = ranks[order[i-1]] + uint32(column.Compare(values, int(order[i]), values, int(order[i-1])))
	}
	for i := range out {
		if flat, at := v.At(i); flat != nil {
			out[i] = uint64(ranks[at])
		}
	}
}

// mergeRuns yields the rows of sorted spools in order. Ties keep the order of the spools.
func mergeRuns(ctx context.Context, keys []SortKey, runs []*spool, yield Sink) error {
	for len(runs) > fanOut {
		var longer []*spool
		for some := range slices.Chunk(runs, fanOut) {
			merged := &spool{store: some[0].store}
			if err := mergeRuns(ctx, keys, some, merged.add); err != nil {
				return err
			}
			longer = append(longer, merged)
		}
		runs = longer
	}
	var cursors []*cursor // in the order of their rows
	advance := func(c *cursor) error {
		if c.row++; c.row >= c.batch.Len {
			if c.page == len(c.pages) {
				return nil
			}
			if err := c.read(c.batch, c.page); err != nil {
				return err
			}
			c.page, c.row = c.page+1, 0
		}
		at, _ := slices.BinarySearchFunc(cursors, c, func(a, b *cursor) int {
			return cmp.Or(compareRows(keys, a.batch, a.row, b.batch, b.row), a.number-b.number)
		})
		cursors = slices.Insert(cursors, at, c)
		return nil
	}
	for i, run := range runs {
		if err := cmp.Or(run.flush(), advance(&cursor{spool: run, number: i, batch: new(column.Batch)})); err != nil {
			return err
		}
	}
	for len(cursors) > 0 {
		out := flatRows{column.Batch{Columns: lists.Map(cursors[0].batch.Columns, func(v *column.Vector) *column.Vector { return column.New(v.Type) })}}
		for ; len(cursors) > 0 && out.Len < column.BatchRows && (out.Len%64 != 0 || out.size() < 4*pageBytes); out.Len++ {
			c := cursors[0]
			for i, v := range out.Columns {
				v.AppendFrom(c.batch.Columns[i], c.row)
			}
			cursors = slices.Delete(cursors, 0, 1)
			if err := advance(c); err != nil {
				return err
			}
		}
		if err := cmp.Or(ctx.Err(), yield(&out.Batch)); err != nil {
			return err
		}
	}
	return nil
}

// A cursor is the next row of a sorted spool.
type cursor struct {
	*spool
	number, page, row int
	batch             *column.Batch
}
