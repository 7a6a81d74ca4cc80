package segment

import (
	"bytes"
	"context"
	"slices"

	"kylin-go/dictbuilder"
	"kylin-go/hbase"
	"kylin-go/internal/base/column"
	"kylin-go/internal/hadoop/javaio"
	"kylin-go/metadata"
)

// Cut divides a cuboid's key ranges, given as in a Request, into ascending parts for parallel scans. The whole cuboid
// would give about n parts. They are spread evenly over the value ranges of the leading columns, so some may be empty.
func (r *Reader) Cut(ctx context.Context, cuboid metadata.CuboidID, ranges []hbase.Range, n int) ([][]hbase.Range, error) {
	if ranges == nil {
		ranges = []hbase.Range{{}}
	} else if len(ranges) == 0 {
		return nil, nil
	}
	starts, err := r.spreadKeys(ctx, cuboid, n)
	if err != nil {
		return nil, err
	}
	return cutRanges(ranges, starts[1:]), nil
}

// cutRanges starts a new part at each of the ascending keys.
func cutRanges(ranges []hbase.Range, cuts [][]byte) (parts [][]hbase.Range) {
	var part []hbase.Range
	for _, r := range ranges {
		for ; len(cuts) > 0 && (len(r.Stop) == 0 || bytes.Compare(cuts[0], r.Stop) < 0); cuts = cuts[1:] {
			if bytes.Compare(r.Start, cuts[0]) < 0 {
				part = append(part, hbase.Range{Start: r.Start, Stop: cuts[0]})
				r.Start = cuts[0]
			}
			if len(part) > 0 {
				parts = append(parts, part)
				part = nil
			}
		}
		part = append(part, r)
	}
	return append(parts, part)
}

// spreadKeys returns about n ascending keys, spread over those that a cuboid can have.
// They only divide the work: any keys would give the same rows.
func (r *Reader) spreadKeys(ctx context.Context, cuboid metadata.CuboidID, n int) ([][]byte, error) {
	keys := [][]byte{nil}
	for _, i := range r.Cube.KeyIndexes(cuboid) {
		if len(keys) >= n {
			break
		}
		low, high, err := r.codeBounds(ctx, r.Cube.RowKey[i])
		if low == nil {
			return keys, err
		}
		shared := javaio.CommonPrefix(low, high)
		width := min(len(low)-shared, 7)
		first, last := javaio.Uint(low[shared:][:width]), javaio.Uint(high[shared:][:width])
		first, last = min(first, last), max(first, last)
		step := (last-first)/uint64((n+len(keys)-1)/len(keys)) + 1
		var longer [][]byte
		for _, key := range keys {
			for code := first; code <= last; code += step {
				longer = append(longer, javaio.AppendUint(slices.Concat(key, low[:shared]), code, width))
			}
		}
		keys = longer
		if step > 1 || shared+width < len(low) {
			break
		}
	}
	return keys, nil
}

// ValueRange returns the least and greatest value that the segment records for a column, or nil.
func (r *Reader) ValueRange(col *metadata.Column) *column.Vector {
	bounds, v := r.Segment.DimensionRanges[col.ID], column.New(col.Type)
	if bounds.Min == nil || bounds.Max == nil || !v.Parse([]byte(*bounds.Min)) || !v.Parse([]byte(*bounds.Max)) {
		return nil
	}
	return v
}

// codeBounds returns the codes of a column's least and greatest values, or nils.
func (r *Reader) codeBounds(ctx context.Context, key metadata.KeyColumn) (low, high []byte, err error) {
	v := r.ValueRange(key.Column)
	if size, width, known := dictbuilder.RecordedSize(r.Segment, key.ID); v == nil && known && size > 0 && key.Encoding.Name == metadata.EncodingDict {
		return make([]byte, width), javaio.AppendUint(nil, uint64(size-1), width), nil
	} else if v == nil {
		return nil, nil, nil
	}
	codec, err := r.Codec(ctx, key)
	if err != nil {
		return nil, nil, err
	}
	low, _, _ = codec.Encode(nil, v, 0)
	high, _, _ = codec.Encode(nil, v, 1)
	if len(low) != codec.Width || len(high) != codec.Width {
		return nil, nil, nil
	}
	return low, high, nil
}
