package scan

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"kylin-go/app/segment"
	"kylin-go/hbase"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/parallel"
	"kylin-go/internal/sql/exec"
	"kylin-go/metadata"
)

// MinPartRows is the fewest rows of a shard that are worth a goroutine of their own.
const MinPartRows = 1 << 17

// maxPieces bounds the cuts of a cuboid, of which a filter may leave only a few.
const maxPieces = 1024

// Options say how a plan is read.
type Options struct {
	Workers  int
	PartRows int64 // usually MinPartRows
	Remote   bool  // each key range costs a call over the network
	// NewSink is called once by each goroutine that reads.
	NewSink func(context.Context) exec.Sink
	// KeyValues gives lists of values. A row is wanted only if the column at the position has a value from each.
	KeyValues func(position int) []*column.Vector
}

// A Segment is the scan of one segment. Read fills in what it has read.
type Segment struct {
	*metadata.Segment
	Shards   []int
	Ranges   []hbase.Range // nil for all
	RowsRead atomic.Int64

	total *segment.Total // if the whole cuboid is read
}

// A reading is one run of a plan, which the scans of all segments share.
type reading struct {
	*Plan
	Options
	snapshots []*snapshot
	values    valueRanges
	// manyValues has the lists of KeyValues that are too long for values, which has only their ends.
	manyValues map[*metadata.Column][]*column.Vector
}

// A source is one open segment, which the scans of its shards share.
type source struct {
	*reading
	scan    *Segment
	number  int // among the segments read
	reader  *segment.Reader
	request segment.Request
	codecs  map[*metadata.Column]*segment.Codec // of the row key columns that are needed
	codes   map[*metadata.Column][]codeRange    // those that keyRanges has found
	offsets []int                               // by position in the row key
	parts   [][]hbase.Range
	sieves  func() ([]*sieve, error)
	decoded atomic.Int64 // rows
}

// Read sends the input's rows to sinks. It takes a reader of the first of the plan's segments, and a scan for each.
func (p *Plan) Read(ctx context.Context, first *segment.Reader, scans []*Segment, opts Options) error {
	if p.Rows == SnapshotRows {
		return p.readSnapshot(ctx, first, scans[0], opts.NewSink(ctx))
	}
	budget := first.Memory.Open()
	defer budget.Close()
	snapshots := make([]*snapshot, len(p.lookups))
	err := parallel.Each(ctx, len(snapshots), len(snapshots), func(ctx context.Context, i int) (err error) {
		snapshots[i], err = p.loadSnapshot(ctx, p.lookups[i], first, budget)
		return err
	})
	if err != nil {
		return err
	}
	r := &reading{Plan: p, Options: opts, snapshots: snapshots, values: p.valueRanges(), manyValues: map[*metadata.Column][]*column.Vector{}}
	for _, snap := range snapshots {
		for i, values := range snap.allowed {
			r.allow(snap.hosts[i], values)
		}
	}
	for i, f := range p.fields {
		for _, values := range opts.KeyValues(i) {
			if f.origin == fromKey {
				r.allow(f.hosts[0], values)
			}
		}
	}
	tasks := r.tasks(first, scans)
	err = parallel.Workers(ctx, len(tasks), opts.Workers, func() parallel.Task {
		var sink exec.Sink
		return func(ctx context.Context, i int) error {
			if sink == nil {
				sink = opts.NewSink(ctx)
			}
			task := tasks[i]
			tasks[i] = nil // so that a segment's buffers are freed after its last task
			return task(ctx, sink)
		}
	})
	for i := 0; i < len(scans) && err == nil; i++ {
		err = p.checkComplete(ctx, first.For(scans[i].Segment), scans[i])
	}
	return err
}

// tasks returns a function for each shard, or for each part of it if there are more workers than shards.
// The first task of a segment to run opens it.
func (r *reading) tasks(first *segment.Reader, scans []*Segment) (tasks []func(context.Context, exec.Sink) error) {
	for number, s := range scans {
		src := &source{reading: r, scan: s, number: number, reader: first.For(s.Segment)}
		s.Shards = src.reader.Shards(r.Cuboid)
		pieces := 1
		if r.Workers > len(scans)*len(s.Shards) {
			maxRows := min(r.combinations(s.Segment)(r.Cuboid), float64(s.InputRecords))
			pieces = int(max(min(maxRows/float64(r.PartRows)/float64(len(s.Shards)), maxPieces), 1))
		}
		parts := min(pieces, 4*r.Workers)
		var once sync.Once
		var openErr error
		for task := range len(s.Shards) * parts {
			tasks = append(tasks, func(ctx context.Context, sink exec.Sink) error {
				once.Do(func() { openErr = parallel.Recover(func() error { return src.open(ctx, pieces, parts) }) })
				if openErr != nil || task%parts >= len(src.parts) {
					return openErr
				}
				return src.readShard(ctx, src.parts[task%parts], s.Shards[task/parts], sink)
			})
		}
	}
	return tasks
}

// checkComplete fails if a scan of the whole cuboid missed rows, or if another found nothing because the segment
// lacks the cuboid. Where a cube's rules leave the set of cuboids to chance, Kylin may have built another set.
func (p *Plan) checkComplete(ctx context.Context, r *segment.Reader, s *Segment) error {
	if s.total != nil {
		return r.CheckTotal(ctx, p.Cuboid, s.total)
	}
	if s.RowsRead.Load() > 0 || !s.HasKylinsRows() || len(s.Ranges) == 0 {
		return nil
	}
	errFound := errors.New("found a row")
	for _, shard := range s.Shards {
		err := r.Scan(ctx, segment.Request{Cuboid: p.Cuboid, Measures: []int{p.Cube.RowCount()}}, shard, func(*segment.Batch) error { return errFound })
		if err != nil {
			return fault.Ignore(err, errFound)
		}
	}
	return fault.Invalid("segment %s lacks cuboid %d; check it with kylin-go verify, and build it again with --refresh", r, p.Cuboid)
}

// open loads the segment's dictionaries and finds its key ranges. It cuts the whole cuboid into pieces,
// and makes up to so many parts of those that are in range.
func (src *source) open(ctx context.Context, pieces, parts int) (err error) {
	r, s := src.reader, src.scan
	if src.offsets, _, err = r.Offsets(ctx, src.Cuboid); err != nil {
		return err
	}
	var measures []int
	var hosts []*metadata.Column
	for _, f := range src.fields {
		switch f.origin {
		case fromKey, fromSnapshot:
			hosts = lists.AppendNew(hosts, f.hosts...)
		case fromMeasure, fromExtended, fromRaw:
			measures = append(measures, f.index)
		case fromTopKey:
			measures = append(measures, src.TopN)
		}
	}
	if err := src.loadCodecs(ctx, hosts); err != nil {
		return err
	}
	if len(measures) == 0 { // A row is found only through one of its cells.
		measures = []int{src.Cube.RowCount()}
	}
	if src.values.exclude(src.Cube, s.Segment) {
		s.Ranges = []hbase.Range{}
	} else if s.Ranges, err = src.keyRanges(ctx); err != nil {
		return err
	}
	if s.Ranges == nil {
		s.total, pieces = new(segment.Total), parts
	}
	src.request = segment.Request{Cuboid: src.Cuboid, Measures: measures, Total: s.total}
	src.sieves = sync.OnceValues(func() ([]*sieve, error) { return src.makeSieves(ctx) })
	inRange, err := r.Cut(ctx, src.Cuboid, s.Ranges, pieces)
	src.parts = make([][]hbase.Range, min(parts, len(inRange)))
	for i, piece := range inRange {
		part := i * len(src.parts) / len(inRange)
		src.parts[part] = append(src.parts[part], piece...)
	}
	return err
}

func (src *source) loadCodecs(ctx context.Context, columns []*metadata.Column) error {
	codecs := make([]*segment.Codec, len(columns))
	err := parallel.Each(ctx, len(columns), src.Workers, func(ctx context.Context, i int) (err error) {
		codecs[i], err = src.reader.Codec(ctx, src.Cube.RowKey[src.Cube.KeyIndex(columns[i])])
		return err
	})
	src.codecs = map[*metadata.Column]*segment.Codec{}
	for i, c := range columns {
		src.codecs[c] = codecs[i]
	}
	return err
}

// readSnapshot sends the rows of a lookup table, as they were last read.
func (p *Plan) readSnapshot(ctx context.Context, r *segment.Reader, s *Segment, yield exec.Sink) error {
	own := lists.Filter(p.fields, func(f field) bool { return f.origin == fromSnapshot })
	columns := lists.Map(own, func(f field) *metadata.Column { return f.table.Columns[f.index] })
	all, err := r.AsRead(own[0].table.Identity()).SnapshotRows(ctx, columns)
	if err != nil {
		return err
	}
	s.RowsRead.Store(int64(all.Len))
	all = &column.Batch{Len: all.Len, Columns: append(make([]*column.Vector, len(p.fields)-len(own)), all.Columns...)}
	return exec.InBatches(ctx, all, lists.Sequence[int32](all.Len), yield)
}
