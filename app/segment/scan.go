package segment

import (
	"context"
	"fmt"
	"slices"

	"kylin-go/cubing/rowkey"
	"kylin-go/hbase"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/memory"
	"kylin-go/metadata"
)

// A Request says which part of a cuboid to read.
type Request struct {
	Cuboid metadata.CuboidID
	// Columns are the positions in the cube's row key of the columns to decode.
	Columns []int
	// Measures are positions among the cube's measures.
	Measures []int
	// Ranges bound the keys without their shard and cuboid id. They ascend and do not overlap. Nil is every row.
	Ranges []hbase.Range
	// Total is set if this scan and others together read the whole cuboid. The caller then calls CheckTotal.
	// A scan without it checks instead that the HFiles of its ranges exist.
	Total *Total
	// Sift, unless nil, sees the stored rows first, and returns those worth decoding. With a Total, it must return all.
	Sift func(*hbase.Rows) (*hbase.Rows, error)
}

// RequestFor asks for some columns of the row key, from the best cuboid that has them.
func RequestFor(cube *metadata.Cube, columns []*metadata.Column) Request {
	positions := lists.Map(columns, cube.KeyIndex)
	var needed metadata.CuboidID
	for _, i := range positions {
		needed |= cube.Bit(i)
	}
	return Request{Cuboid: cube.Cuboids.Best(needed), Columns: positions}
}

// A Batch is some rows of a cuboid, in key order. It is valid only during the call that yields it.
type Batch struct {
	Len int
	// Keys holds the rows' whole keys end to end.
	Keys   []byte
	KeyLen int
	// Columns and Measures follow the request's. A measure's vector holds its stored bytes.
	Columns, Measures []*column.Vector
}

// Key returns the key of row i.
func (b *Batch) Key(i int) []byte { return b.Keys[i*b.KeyLen:][:b.KeyLen] }

// Offsets returns where each column of a cuboid begins in its keys, by position in the row key, and the keys' length.
func (r *Reader) Offsets(ctx context.Context, cuboid metadata.CuboidID) (offsets []int, length int, err error) {
	offsets, length = make([]int, len(r.Cube.RowKey)), rowkey.PrefixSize
	for _, i := range r.Cube.KeyIndexes(cuboid) {
		width, err := r.Width(ctx, r.Cube.RowKey[i])
		if err != nil {
			return nil, 0, err
		}
		offsets[i] = length
		length += width
	}
	return offsets, length, nil
}

// AllMeasures returns the Measures of a request for every measure.
func (r *Reader) AllMeasures() []int { return lists.Sequence[int](len(r.Cube.Measures)) }

// Scan yields the requested rows of one of the cuboid's Shards.
func (r *Reader) Scan(ctx context.Context, req Request, shard int, yield func(*Batch) error) error {
	return r.scan(ctx, req, []int{shard}, yield)
}

// ScanShards yields the requested rows of all the cuboid's shards, one shard after another.
func (r *Reader) ScanShards(ctx context.Context, req Request, yield func(*Batch) error) error {
	for _, shard := range r.Shards(req.Cuboid) {
		if err := r.Scan(ctx, req, shard, yield); err != nil {
			return err
		}
	}
	return nil
}

// ScanSorted yields the requested rows of all the cuboid's shards, in the order of their columns' codes.
func (r *Reader) ScanSorted(ctx context.Context, req Request, yield func(*Batch) error) error {
	if req.Ranges != nil {
		return r.scan(ctx, req, r.Shards(req.Cuboid), yield)
	}
	req.Total = new(Total)
	if err := r.scan(ctx, req, r.Shards(req.Cuboid), yield); err != nil {
		return err
	}
	return r.CheckTotal(ctx, req.Cuboid, req.Total)
}

func (r *Reader) scan(ctx context.Context, req Request, shards []int, yield func(*Batch) error) error {
	if req.Ranges != nil && len(req.Ranges) == 0 {
		return nil
	}
	if memory.BuffersOf(ctx) == nil { // A scan within a scan shares its account.
		buffers := r.Memory.Buffers(ctx)
		defer buffers.Close()
		buffers.Divide(len(shards))
		ctx = memory.WithBuffers(ctx, buffers)
	}
	var yieldErr error // It is returned as it is.
	s, err := r.newScanner(ctx, req, func(b *Batch) error {
		yieldErr = yield(b)
		return yieldErr
	})
	if err == nil {
		sources := lists.Map(shards, func(shard int) rowSource {
			return func(visit func(*hbase.Rows) error) error { return r.scanShard(ctx, req, shard, s.columns, visit) }
		})
		err = r.explainShortage(mergeRows(sources, s.add))
	}
	switch {
	case err == nil || yieldErr != nil:
		return yieldErr
	case IsDamage(ctx, err):
		return r.asDamage(ctx, fmt.Errorf("cuboid %d: %w", req.Cuboid, err))
	}
	return fmt.Errorf("segment %s, cuboid %d: %w", r, req.Cuboid, err)
}

func keyRanges(req Request, shard int) []hbase.Range {
	prefix, end := rowkey.AppendPrefix(nil, shard, uint64(req.Cuboid)), rowkey.AppendPrefix(nil, shard, uint64(req.Cuboid)+1)
	if req.Ranges == nil {
		return []hbase.Range{{Start: prefix, Stop: end}}
	}
	ranges := make([]hbase.Range, len(req.Ranges))
	for i, body := range req.Ranges {
		ranges[i] = hbase.Range{Start: slices.Concat(prefix, body.Start), Stop: end}
		if len(body.Stop) > 0 {
			ranges[i].Stop = slices.Concat(prefix, body.Stop)
		}
	}
	return ranges
}
