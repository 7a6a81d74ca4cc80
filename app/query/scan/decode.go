package scan

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"kylin-go/app/segment"
	"kylin-go/cubing/measure"
	"kylin-go/cubing/rowkey"
	"kylin-go/hbase"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/hadoop/javaio"
	"kylin-go/internal/sql/exec"
	"kylin-go/metadata"
)

// decodeKey fills dst with a row key column. While few rows have been decoded, it looks up
// each row's value, which is cheaper than decoding all of a large dictionary.
func (src *source) decodeKey(dst *column.Vector, codec *segment.Codec, b *segment.Batch) (err error) {
	offset := src.offsets[src.Cube.KeyIndex(codec.Column)]
	if offset+codec.Width > b.KeyLen {
		return fmt.Errorf("its keys have no room for %s", codec.Column)
	}
	if !isLarge(codec) || 16*src.decoded.Load() > int64(codec.Dictionary.Len()) {
		return codec.Decode(dst, b.Keys[offset:], b.KeyLen, b.Len)
	}
	dst.Reset(codec.Column.Type)
	for i := 0; i < b.Len && err == nil; i++ {
		if code := b.Key(i)[offset:][:codec.Width]; rowkey.IsNull(code) {
			dst.AppendNull()
		} else {
			err = codec.Dictionary.AppendTo(dst, uint32(javaio.Uint(code)))
		}
	}
	return err
}

func (src *source) stored(b *segment.Batch, measure int) *column.Vector {
	return b.Measures[slices.Index(src.request.Measures, measure)]
}

// readShard yields the input's columns for some key ranges of a shard.
func (src *source) readShard(ctx context.Context, ranges []hbase.Range, shard int, yield exec.Sink) error {
	request := src.request
	request.Ranges, request.Sift = ranges, (&sifter{src: src}).sift
	scratch := make([]column.Vector, len(src.fields))
	out := &column.Batch{Columns: make([]*column.Vector, len(src.fields))}
	joiners := lists.Map(src.snapshots, func(s *snapshot) *joiner { return &joiner{snapshot: s, keys: exec.NewProjector(nil, s.hostKeys, 0)} })
	keys := map[*metadata.Column]*column.Vector{}
	for c := range src.codecs {
		keys[c] = new(column.Vector)
	}
	var entries unpacker
	return src.reader.Scan(ctx, request, shard, func(b *segment.Batch) (err error) {
		src.decoded.Add(int64(b.Len))
		out.Len = b.Len
		for c, v := range keys {
			if err := src.decodeKey(v, src.codecs[c], b); err != nil {
				return fmt.Errorf("segment %s: %w", src.reader, err)
			}
		}
		for i, f := range src.fields {
			if f.origin == fromKey {
				out.Columns[i] = keys[f.hosts[0]]
			} else if out.Columns[i], err = src.decode(b, f, &scratch[i]); err != nil {
				return fmt.Errorf("segment %s: %w", src.reader, err)
			}
		}
		for _, j := range joiners {
			hosts := lists.Map(j.hosts, func(c *metadata.Column) *column.Vector { return keys[c] })
			if err := j.join(&column.Batch{Len: b.Len, Columns: hosts}, out); err != nil {
				return err
			}
		}
		if src.Rows != CuboidRows {
			return entries.unpack(ctx, src, b, out, yield)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return yield(out)
	})
}

// decode returns a field that is a measure with one value per row, or the segment's number; otherwise nil.
func (src *source) decode(b *segment.Batch, f field, scratch *column.Vector) (*column.Vector, error) {
	switch f.origin {
	case fromMeasure:
		if f.typ.Kind == column.Binary {
			return src.stored(b, f.index), nil
		}
		return scratch, src.reader.Numbers(scratch, src.Cube.Measures[f.index], src.stored(b, f.index))
	case fromSegment:
		*scratch = column.Vector{Type: f.typ, Ints: slices.Repeat([]int64{int64(src.number)}, b.Len)}
		return scratch, nil
	case fromExtended:
		scratch.Reset(f.typ)
		for i, stored := 0, src.stored(b, f.index); i < b.Len; i++ {
			text, null, err := measure.ReadExtended(stored.Bytes(i))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", f.name, err)
			}
			if null {
				scratch.AppendNull()
			} else if !scratch.Parse(text) {
				return nil, fmt.Errorf("%s: the stored text %q is no %s", f.name, text, f.typ)
			}
		}
		return scratch, nil
	}
	return nil, nil
}

// An unpacker makes a row of each entry of the RAW lists, or of the TOP_N, that stored rows hold.
type unpacker struct {
	repeater exec.Repeater
	entries  column.Batch // by position in the input, for the fields that are lists
	counts   []int64      // of each stored row's entries
	ids      []uint32
	codes    []byte
	slice    exec.Picker
}

// unpack yields out's rows, each once per entry, with the entries' columns filled in.
func (u *unpacker) unpack(ctx context.Context, src *source, b *segment.Batch, out *column.Batch, yield exec.Sink) error {
	if u.entries.Columns == nil {
		u.entries.Columns = make([]*column.Vector, len(src.fields))
	}
	u.counts = u.counts[:0]
	if src.Rows == TopNEntries {
		if err := u.top(ctx, src, b); err != nil {
			return fmt.Errorf("segment %s: %w", src.reader, err)
		}
		return u.repeat(ctx, out, yield)
	}
	read := func(i, row int, ids []uint32) ([]uint32, error) {
		return measure.ReadRaw(ids, src.stored(b, src.fields[i].index).Bytes(row))
	}
	if b.Len == 1 { // A row that comes alone may have millions of entries, so they are read a slice at a time.
		next := make([]func() ([]uint32, error, bool), len(src.fields))
		for i, f := range src.fields {
			if f.origin == fromRaw {
				var stop func()
				next[i], stop = iter.Pull2(measure.RawSlices(nil, src.stored(b, f.index).Bytes(0), rawSlice))
				defer stop()
			}
		}
		read = func(i, _ int, ids []uint32) ([]uint32, error) {
			some, err, _ := next[i]()
			return append(ids, some...), err
		}
	}
	for {
		if err := u.raw(ctx, src, b.Len, read); err != nil {
			return fmt.Errorf("segment %s: %w", src.reader, err)
		}
		if err := u.repeat(ctx, out, yield); err != nil || b.Len > 1 || u.counts[0] < rawSlice {
			return err
		}
		u.counts = u.counts[:0]
	}
}

const rawSlice = 1 << 16

// repeat yields out's rows, each once for each of its entries.
func (u *unpacker) repeat(ctx context.Context, out *column.Batch, yield exec.Sink) error {
	next := int32(0)
	return u.repeater.Repeat(ctx, out, func(row int) int64 { return u.counts[row] }, func(rows *column.Batch) error {
		positions := lists.Sequence[int32](rows.Len)
		for i := range positions {
			positions[i] += next
		}
		next += int32(rows.Len)
		for i, v := range u.slice.Pick(&u.entries, positions).Columns {
			if v != nil {
				rows.Columns[i] = v
			}
		}
		return yield(rows)
	})
}

// raw decodes RAW measures, whose lists pair up by position. Read appends the ids that a field has in a row.
func (u *unpacker) raw(ctx context.Context, src *source, rows int, read func(field, row int, ids []uint32) ([]uint32, error)) error {
	for i, f := range src.fields {
		if f.origin != fromRaw {
			continue
		}
		m := src.Cube.Measures[f.index]
		codec, err := src.reader.Codec(ctx, segment.DictionaryKey(m.Column))
		if err != nil {
			return err
		}
		u.codes = u.codes[:0]
		total := 0
		for row := range rows {
			if u.ids, err = read(i, row, u.ids[:0]); err != nil {
				return fmt.Errorf("measure %s: %w", m.Name, err)
			}
			if row == len(u.counts) {
				u.counts = append(u.counts, int64(len(u.ids)))
			} else if u.counts[row] != int64(len(u.ids)) {
				return fmt.Errorf("measure %s has %d values in a row where another RAW measure has %d", m.Name, len(u.ids), u.counts[row])
			}
			for _, id := range u.ids {
				u.codes = javaio.AppendUint(u.codes, uint64(id), codec.Width)
			}
			total += len(u.ids)
		}
		if u.entries.Columns[i] == nil {
			u.entries.Columns[i] = column.New(f.typ)
		}
		if err := codec.Decode(u.entries.Columns[i], u.codes, codec.Width, total); err != nil {
			return err
		}
	}
	return nil
}

// top decodes the lists of the TOP_N measure.
func (u *unpacker) top(ctx context.Context, src *source, b *segment.Batch) error {
	m := src.Cube.Measures[src.TopN]
	codecs, err := src.reader.Codecs(ctx, m.Keys)
	if err != nil {
		return err
	}
	u.codes = u.codes[:0]
	record, _ := src.Cube.MeasureRecord(src.reader.Segment, m)
	var weights []int64
	for row, stored := 0, src.stored(b, src.TopN); row < b.Len; row++ {
		before := len(weights)
		var keys []byte
		if weights, keys, err = measure.ReadTopN(weights, stored.Bytes(row)); err != nil {
			return fmt.Errorf("measure %s: %w", m.Name, err)
		}
		u.codes = append(u.codes, keys...)
		u.counts = append(u.counts, int64(len(weights)-before))
	}
	keys := lists.Map(codecs, func(c *segment.Codec) *column.Vector { return column.New(c.Column.Type) })
	for i, f := range src.fields {
		switch f.origin {
		case fromTopKey:
			u.entries.Columns[i] = keys[f.index]
		case fromTopWeight:
			u.entries.Columns[i] = &column.Vector{Type: f.typ, Ints: weights}
		case fromTopBound:
			u.entries.Columns[i] = &column.Vector{Type: f.typ, Ints: u.errorBounds(f.name, weights, measure.TopNCapacity(m.Size), record)}
		}
	}
	return segment.DecodeKeys(keys, codecs, u.codes, len(weights))
}

// errorBounds returns the column ErrorBound or ErrorBoundOnce for the lists whose weights, each list ascending, are given.
func (u *unpacker) errorBounds(name string, weights []int64, capacity int, record metadata.MeasureRecord) []int64 {
	bounds, start := make([]int64, len(weights)), 0
	for _, count := range u.counts {
		list := bounds[start:][:count]
		if len(list) >= capacity && (record.Dropped || record.Partial) {
			bound := max(weights[start], 1) // Never 0, since a dropped key may weigh less than nothing.
			if name == ErrorBoundOnce {
				list[0] = bound
			} else if !record.Partial {
				for i := range list {
					list[i] = bound
				}
			}
		}
		start += len(list)
	}
	return bounds
}
