package verify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"kylin-go/app/segment"
	"kylin-go/cubing/rowkey"
	"kylin-go/cubing/shard"
	"kylin-go/hbase"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/parallel"
	"kylin-go/internal/hadoop/javaio"
	"kylin-go/metadata"
)

// checkRows reads every file and every row, and computes the fingerprints that need no aggregation.
func (c *check) checkRows(ctx context.Context) error {
	r := c.reader
	if r.Segment.InputRecords == 0 {
		return c.checkNoRowsIn(ctx, []hbase.Range{{}})
	}
	scans, prefixes, err := c.scans(ctx)
	if err != nil {
		return c.reportDamage(ctx, 0, err)
	}
	err = parallel.Workers(ctx, 1+len(scans), c.opts.Workers, func() parallel.Task {
		d := newDecoder(r, nil, nil)
		return func(ctx context.Context, i int) error {
			if i == 0 {
				return c.reportDamage(ctx, 0, r.VerifyTable(ctx))
			}
			return c.reportDamage(ctx, scans[i-1].Cuboid, c.checkScan(ctx, d, scans[i-1]))
		}
	})
	if err != nil || len(c.Problems) > 0 {
		return err
	}
	return c.checkNoRowsIn(ctx, gapsBetween(prefixes))
}

// A scan is some keys in one shard of a cuboid.
type scan struct {
	segment.Request
	shard int
}

// scans divides all rows among scans, the largest cuboids' first. It also gives the prefixes that their keys can have.
func (c *check) scans(ctx context.Context) (scans []scan, prefixes [][]byte, _ error) {
	r, sizes := c.reader, c.statistics.Rows()
	for _, cuboid := range slices.Backward(c.cube.Cuboids.IDs) {
		shards := r.Shards(cuboid)
		parts, err := r.Cut(ctx, cuboid, nil, min(int(sizes[cuboid]/(4*c.opts.TaskSize))/len(shards), 4*c.opts.Workers))
		if err != nil {
			return nil, nil, err
		}
		for _, number := range shards {
			prefixes = append(prefixes, rowkey.AppendPrefix(nil, number, uint64(cuboid)))
			for _, ranges := range parts {
				scans = append(scans, scan{segment.Request{Cuboid: cuboid, Measures: r.AllMeasures(), Ranges: ranges}, number})
			}
		}
	}
	return scans, prefixes, nil
}

// gapsBetween returns the ranges of keys that have none of the prefixes.
func gapsBetween(prefixes [][]byte) (gaps []hbase.Range) {
	slices.SortFunc(prefixes, bytes.Compare)
	var start []byte
	for _, prefix := range prefixes {
		if !bytes.Equal(start, prefix) {
			gaps = append(gaps, hbase.Range{Start: start, Stop: prefix})
		}
		number, cuboid := rowkey.Prefix(prefix)
		start = rowkey.AppendPrefix(nil, number, cuboid+1)
	}
	return append(gaps, hbase.Range{Start: start})
}

// checkNoRowsIn reports a row in ranges of keys that no query reads.
func (c *check) checkNoRowsIn(ctx context.Context, gaps []hbase.Range) error {
	var cuboid metadata.CuboidID
	err := c.reader.Storage.Scan(ctx, c.reader.Segment.Table, nil, gaps, hbase.EachRow(func(key []byte, _ [][]byte) error {
		if len(key) < rowkey.PrefixSize {
			return fmt.Errorf("row %x is not a cube's", key)
		}
		if c.reader.Segment.InputRecords == 0 {
			return errors.New("the table has rows, but queries skip the segment, as its input_records is 0")
		}
		number, id := rowkey.Prefix(key)
		cuboid = metadata.CuboidID(id)
		if !c.cube.Cuboids.Has(cuboid) {
			// Kylin adds intermediate cuboids of its own choice, and no query reads those.
			c.noteUnchecked("cuboid %d and what follows it between the cube's cuboids: the cube does not define it", cuboid)
			return errExtraCuboid
		}
		return fmt.Errorf("row %x is in shard %d, where no query looks for it", key, number)
	}))
	if errors.Is(err, errExtraCuboid) || errors.Is(err, hbase.ErrNoTable) && c.reader.Segment.InputRecords == 0 {
		return nil // No query opens an empty segment's table.
	}
	return c.reportDamage(ctx, cuboid, err)
}

var errExtraCuboid = errors.New("a cuboid that the cube does not define")

// checkScan checks a scan's keys, and adds its rows to the fingerprints of its cuboid and of that one's children.
func (c *check) checkScan(ctx context.Context, d *decoder, s scan) error {
	if err := d.open(ctx, s.Cuboid); err != nil {
		return err
	}
	keys := keyChecker{shard: s.shard, run: shard.Stored(c.reader.Segment).Run(s.Cuboid), hashed: codeField{start: rowkey.PrefixSize, end: d.keyLength}}
	if by := c.cube.ShardBy(); by >= 0 && s.Cuboid.Contains(c.cube.Bit(by)) {
		keys.hashed = d.codes[by]
	}
	var ranges []valueRange
	if s.Cuboid == c.cube.Cuboids.Base { // The other cuboids have no other values.
		s.Columns = c.cube.KeyIndexes(s.Cuboid)
		ranges = valueRanges(c.reader)
	}
	tops, err := topNCheckers(ctx, c.reader)
	if err != nil {
		return err
	}
	own, children := newFingerprint(c.cube), map[metadata.CuboidID]*fingerprint{}
	for _, child := range c.cube.Cuboids.Children(s.Cuboid) {
		children[child] = newFingerprint(c.cube)
	}
	err = c.reader.Scan(ctx, s.Request, s.shard, func(b *segment.Batch) error {
		if err := keys.check(b); err != nil {
			return err
		}
		for i := range ranges {
			if err := ranges[i].check(c.cube, b); err != nil {
				return err
			}
		}
		for _, top := range tops {
			if err := top.check(b); err != nil {
				return err
			}
		}
		if len(c.cuboidFiles) > 0 {
			c.rowHashes.Add(sumRowHashes(b))
		}
		if b.Len == 1 {
			c.noteRowSize(lists.Sum(b.Measures, func(v *column.Vector) int64 { return int64(len(v.Data)) }))
		}
		return d.decode(b, s.Measures, func() {
			own.addRows(d)
			for child, f := range children {
				f.addSums(d, d.groups(child))
			}
		})
	})
	c.merge(c.own[s.Cuboid], own)
	for child, f := range children {
		c.merge(c.fromParent[child], f)
	}
	return err
}

func (c *check) noteRowSize(size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.largestRow = max(c.largestRow, size)
}

// A keyChecker checks that the keys of one scan ascend and belong in its shard.
type keyChecker struct {
	shard  int
	run    shard.Run
	hashed codeField // the part of a key that picks its shard
	last   []byte
}

func (k *keyChecker) check(b *segment.Batch) error {
	last := k.last
	for i := range b.Len {
		key := b.Key(i)
		if bytes.Compare(last, key) >= 0 {
			return fmt.Errorf("row %x follows row %x", key, last)
		}
		last = key
		if k.run.Count > 1 {
			if want := k.run.At(k.run.Offset(shard.Hash(key[k.hashed.start:k.hashed.end]))); want != k.shard {
				return fmt.Errorf("row %x is in shard %d, but belongs in %d", key, k.shard, want)
			}
		}
	}
	k.last = slices.Clone(last)
	return nil
}

// A valueRange is the least and greatest value that a segment records for a row key column.
// Queries skip the segment for any value outside, so those would be lost silently.
type valueRange struct {
	index  int // In the row key.
	bounds *column.Vector
	// checked marks the dictionary ids that have been compared already.
	checked []bool
}

// valueRanges returns the recorded ranges of the columns whose encodings keep values exactly.
func valueRanges(r *segment.Reader) (ranges []valueRange) {
	for i, key := range r.Cube.RowKey {
		exact := key.Encoding.Name == metadata.EncodingDict || key.Encoding.Name == metadata.EncodingDate && key.Type.Kind == column.Date
		if bounds := r.ValueRange(key.Column); bounds != nil && exact && !key.Type.IsFloat() {
			ranges = append(ranges, valueRange{index: i, bounds: bounds})
		}
	}
	return ranges
}

// check looks at a batch of the base cuboid that has every column.
func (r *valueRange) check(cube *metadata.Cube, b *segment.Batch) error {
	v := b.Columns[r.index]
	if v.Dict != nil && r.checked == nil {
		r.checked = make([]bool, v.Dict.Len())
	}
	for row := range b.Len {
		flat, i := v.At(row)
		if flat == nil || v.Dict != nil && r.checked[i] {
			continue
		}
		if r.compare(flat, i, 0) < 0 || r.compare(flat, i, 1) > 0 {
			return fmt.Errorf("%s holds %.100s, but the segment records the range %.100s to %.100s, so queries miss that value",
				cube.RowKey[r.index].ID, flat.Text(i), r.bounds.Text(0), r.bounds.Text(1))
		}
		if v.Dict != nil {
			r.checked[i] = true
		}
	}
	return nil
}

func (r *valueRange) compare(v *column.Vector, i, bound int) int {
	if v.Type.IsBytes() {
		return javaio.CompareUTF16(v.Bytes(i), r.bounds.Bytes(bound))
	}
	return column.Compare(v, i, r.bounds, bound)
}
