package scan

import (
	"bytes"
	"context"
	"math"
	"slices"

	"kylin-go/app/segment"
	"kylin-go/cubing/rowkey"
	"kylin-go/hbase"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/hadoop/javaio"
	"kylin-go/internal/sql/expr"
	"kylin-go/metadata"
)

// A codeRange is the codes of a column from low to high, both included.
type codeRange struct{ low, high []byte }

// count is the number of codes, or at least MaxInt32 if they are too many to count.
func (r codeRange) count() int {
	if bytes.Equal(r.low, r.high) {
		return 1
	}
	if len(r.low) > 8 {
		return math.MaxInt32
	}
	return int(min(javaio.Uint(r.high)-javaio.Uint(r.low), math.MaxInt32)) + 1
}

const (
	// maxRanges bounds the key ranges of a scan, since each costs a seek.
	maxRanges = 1000
	// maxLocalRanges takes its place for a leading column in embedded storage, where each range skips many rows for little.
	maxLocalRanges = 16 * maxRanges
	// maxRemotePrefixes bounds the prefixes of keyRanges on HBase, where each range is a call.
	maxRemotePrefixes = 64
)

// keyRanges turns the filter into ranges of a segment's keys; nil is all. If a leading column has
// few possible values, each becomes a prefix, so that the next column can narrow the ranges further.
func (src *source) keyRanges(ctx context.Context) ([]hbase.Range, error) {
	keys := src.Cube.KeyIndexes(src.Cuboid)
	for len(keys) > 0 && !src.restricts(src.Cube.RowKey[keys[len(keys)-1]].Column) {
		keys = keys[:len(keys)-1]
	}
	maxPrefixes := maxRanges
	if src.Remote {
		maxPrefixes = maxRemotePrefixes
	}
	var best []hbase.Range
	src.codes = map[*metadata.Column][]codeRange{}
	prefixes := [][]byte{nil}
	for _, k := range keys {
		key := src.Cube.RowKey[k]
		codes, err := src.codeRanges(ctx, key)
		if err != nil || codes == nil {
			return best, err
		}
		src.codes[key.Column] = codes
		if len(codes) == 0 {
			return []hbase.Range{}, nil
		}
		if src.restricts(key.Column) {
			most := maxRanges / len(prefixes)
			if len(prefixes) == 1 && !src.Remote {
				most = maxLocalRanges
			}
			best = prefixedRanges(prefixes, coarsen(codes, most))
		}
		if prefixes = extendPrefixes(prefixes, codes, maxPrefixes); prefixes == nil {
			break
		}
	}
	return best, nil
}

func (src *source) restricts(c *metadata.Column) bool {
	_, ok := src.values[c]
	return ok || src.keyFilters[src.Position(c.ID)] != nil
}

// codeRanges returns the codes that a column can have in a wanted row, or nil if it does not know.
func (src *source) codeRanges(ctx context.Context, key metadata.KeyColumn) ([]codeRange, error) {
	codec, err := src.reader.Codec(ctx, key)
	if err != nil {
		return nil, err
	}
	ranges, bounded := src.values[key.Column]
	if codec.Encoding.Kind != rowkey.Dict && bounded {
		return encodeRanges(codec, ranges)
	}
	if isLarge(codec) && bounded && !key.Type.IsFloat() && !key.Type.IsTime() { // the others' ids may not keep order
		return searchRanges(codec, ranges)
	}
	if codec.Dictionary == nil || isLarge(codec) && !src.restricts(key.Column) {
		return nil, nil
	}
	dict, err := codec.Values()
	if dict == nil {
		return nil, err
	}
	dicts, at := make([]*column.Vector, len(src.fields)), src.Position(key.ID)
	if at >= 0 {
		dicts[at] = dict
	}
	ids, known := passingCodes(ctx, src.keyFilters[at], dicts, dict.Len())
	if !known {
		ids = append(lists.Sequence[int32](dict.Len()), -1)
	}
	if bounded {
		ids = slices.DeleteFunc(ids, func(id int32) bool { return id < 0 || !expr.Overlaps(ranges, expr.Point(dict, int(id))) })
	}
	code := func(id int32) []byte { return javaio.AppendUint(nil, uint64(id), codec.Width) }
	codes := []codeRange{}
	for len(ids) > 0 {
		n := 1
		for n < len(ids) && ids[n] == ids[n-1]+1 {
			n++
		}
		codes = append(codes, codeRange{code(ids[0]), code(ids[n-1])})
		ids = ids[n:]
	}
	return codes, nil
}

// isLarge reports whether a column has a dictionary that is better searched than read whole.
func isLarge(codec *segment.Codec) bool {
	return codec.Dictionary != nil && codec.Dictionary.Len() > maxRanges
}

// searchRanges finds the ids of ranges of values in a sorted dictionary.
func searchRanges(codec *segment.Codec, ranges []expr.Range) ([]codeRange, error) {
	codes := []codeRange{}
	for _, r := range ranges {
		ids := [2]uint32{0, uint32(codec.Dictionary.Len())} // the first inside, and the first beyond
		var id uint32
		var found bool
		for side, b := range []expr.Bound{r.Low, r.High} {
			if b.Values == nil {
				continue
			}
			if side == 0 || !r.IsPoint() {
				var err error
				if id, found, err = codec.Dictionary.Search(b.Values, b.Row); err != nil {
					return nil, err
				}
			}
			ids[side] = id
			if found && b.Open == (side == 0) {
				ids[side]++
			}
		}
		if ids[0] < ids[1] {
			codes = append(codes, codeRange{javaio.AppendUint(nil, uint64(ids[0]), codec.Width), javaio.AppendUint(nil, uint64(ids[1]-1), codec.Width)})
		}
	}
	return codes, nil
}

// encodeRanges is codeRanges for an encoding without a dictionary.
func encodeRanges(codec *segment.Codec, ranges []expr.Range) ([]codeRange, error) {
	if codec.Encoding.Kind == rowkey.Boolean { // a value has many codes
		return nil, nil
	}
	codes := []codeRange{}
	for _, r := range ranges {
		point := r.IsPoint()
		if !point && !codec.Encoding.KeepsOrder() {
			return nil, nil
		}
		ends := [2][]byte{make([]byte, codec.Width), neighbour(rowkey.AppendNull(nil, codec.Width), -1)}
		storable := true
		for i, b := range []expr.Bound{r.Low, r.High} {
			if b.Values == nil {
				continue
			}
			code, ok, err := codec.Encode(nil, b.Values, b.Row)
			if err != nil {
				return nil, err
			}
			storable = ok
			switch {
			case ok && b.Open && i == 0:
				ends[i] = neighbour(code, 1) // at most that of NULL
			case ok && b.Open:
				ends[i] = neighbour(code, -1)
			case ok:
				ends[i] = code
			}
		}
		if (storable || !point) && bytes.Compare(ends[0], ends[1]) <= 0 {
			codes = append(codes, codeRange{ends[0], ends[1]})
		}
	}
	slices.SortFunc(codes, func(a, b codeRange) int { return bytes.Compare(a.low, b.low) })
	merged := codes[:0]
	for _, c := range codes {
		if last := len(merged) - 1; last < 0 || bytes.Compare(merged[last].high, c.low) < 0 {
			merged = append(merged, c)
		} else if bytes.Compare(merged[last].high, c.high) < 0 {
			merged[last].high = c.high
		}
	}
	return merged, nil
}

// coarsen joins neighbours, and what lies between them, until at most n ranges are left.
func coarsen(codes []codeRange, n int) []codeRange {
	var out []codeRange
	for run := range slices.Chunk(codes, (len(codes)+n-1)/n) {
		out = append(out, codeRange{run[0].low, run[len(run)-1].high})
	}
	return out
}

// extendPrefixes extends each prefix by each code, or returns nil if that makes too many.
func extendPrefixes(prefixes [][]byte, codes []codeRange, most int) (longer [][]byte) {
	total := 0
	for _, c := range codes {
		total += c.count()
		if total*len(prefixes) > most {
			return nil
		}
	}
	for _, prefix := range prefixes {
		for _, c := range codes {
			for i, code := 0, c.low; i < c.count(); i, code = i+1, neighbour(code, 1) {
				longer = append(longer, slices.Concat(prefix, code))
			}
		}
	}
	return longer
}

// prefixedRanges returns the key range of each prefix followed by each range of codes.
func prefixedRanges(prefixes [][]byte, codes []codeRange) (ranges []hbase.Range) {
	for _, prefix := range prefixes {
		for _, c := range codes {
			r := hbase.Range{Start: slices.Concat(prefix, c.low), Stop: neighbour(slices.Concat(prefix, c.high), 1)}
			if last := len(ranges) - 1; last >= 0 && bytes.Equal(ranges[last].Stop, r.Start) {
				ranges[last].Stop = r.Stop
			} else {
				ranges = append(ranges, r)
			}
		}
	}
	return ranges
}

// neighbour adds 1 or -1 to a big-endian number. It returns nil if that wraps around.
func neighbour(code []byte, step int) []byte {
	next := slices.Clone(code)
	for i := len(next) - 1; i >= 0; i-- {
		sum := int(next[i]) + step
		next[i] = byte(sum)
		if sum == int(next[i]) {
			return next
		}
	}
	return nil
}
