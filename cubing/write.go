package cubing

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"kylin-go/cubing/aggregate"
	"kylin-go/cubing/block"
	"kylin-go/cubing/internal/chunk"
	"kylin-go/cubing/rowkey"
	"kylin-go/cubing/shard"
	"kylin-go/cubing/stats"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/memory"
	"kylin-go/metadata"
)

// Cube makes every cuboid, and writes its rows to the sink in the shards of the plan.
func (b *Base) Cube(ctx context.Context, plan shard.Plan, sink Sink) (*Result, error) {
	out := newOutput(b.engine, sink, b.sourceRows)
	out.result.Statistics.SourceRows = b.sourceRows
	if err := out.reserveStatistics(b.Estimates); err != nil {
		return nil, err
	}
	if err := out.prepareHashes(ctx, func() { out.result.Ranges = out.ranges() }); err != nil {
		return nil, err
	}
	for _, coder := range out.coders {
		coder.ReleaseValues()
	}
	b.engine.values.shrink()
	if ordered, ok := sink.(OrderedSink); ok {
		out.watermark = &watermark{sink: ordered}
	}
	err := b.walk(ctx, func(ctx context.Context, c *cuboid, startNext func()) error {
		return out.write(ctx, c, plan.Run(c.cuboid), startNext)
	})
	if err != nil {
		return nil, err
	}
	result := out.finish()
	return result, result.check(out.cube)
}

// An output encodes cuboids for a sink, and collects their counts and statistics.
type output struct {
	*engine
	sink       Sink
	watermark  *watermark     // or nil
	sourceRows int64          // Of the whole build.
	cells      *memory.Budget // For those of long rows.

	mu     sync.Mutex
	result Result
}

func newOutput(e *engine, sink Sink, sourceRows int64) *output {
	return &output{engine: e, sink: sink, sourceRows: sourceRows, cells: e.memory.Open(), result: Result{
		Rows:       map[metadata.CuboidID]int64{},
		Counts:     map[metadata.CuboidID]int64{},
		Statistics: stats.NewFile(cmp.Or(e.options.SketchPrecision, stats.DefaultPrecision), 0),
	}}
}

// reserveStatistics takes memory for each cuboid's sketch, and for the file that they make.
func (o *output) reserveStatistics(estimates map[metadata.CuboidID]Estimate) error {
	var size int64
	for _, estimate := range estimates {
		size += 2 * min(3*estimate.Rows, 1<<o.result.Statistics.Precision)
	}
	return o.memory.Need(fmt.Sprintf("the statistics of %d cuboids", len(estimates)), size)
}

// prepareHashes hashes the values for the statistics, before any rows are written. It runs the given tasks beside its own.
func (o *output) prepareHashes(ctx context.Context, tasks ...func()) error {
	cached := min(o.memory.Limit()/int64(256*max(len(o.keys), 4)), 1<<23) // All caches fit in a 32nd of the memory.
	for position, coder := range o.keys {
		tasks = append(tasks, coder.PrepareHashes(position, uint64(cached), o.sourceRows)...)
	}
	return o.each(ctx, len(tasks), func(_ context.Context, _ *worker, i int) error {
		tasks[i]()
		return nil
	})
}

func (o *output) newSketch() stats.Sketch { return stats.NewSketch(o.result.Statistics.Precision) }

func (o *output) finish() *Result {
	o.result.NullColumns = o.findings.NullColumns()
	o.result.Changed = o.findings.Changed()
	o.result.Spilled = o.store.Spilled()
	o.result.Measures = lists.Map(o.measures, aggregate.Aggregator.Record)
	return new(o.result) // A copy, so that the result does not keep the engine alive.
}

// write hands a cuboid's rows to the sink, and calls startNext when it begins its last task.
func (o *output) write(ctx context.Context, c *cuboid, shards shard.Run, startNext func()) error {
	long, err := c.longKeys()
	if err != nil {
		return err
	}
	sketches := make([]stats.Sketch, o.options.Workers)
	sketches[0] = o.newSketch() // The others are made on first use, and merged into this.
	s := newSharder(o.engine, c.layout, shards, c.chunks, o.measures)
	out := &cuboidWriter{output: o, cuboid: c, sharder: s, long: long}
	s.encoder.buildTables(chunk.Rows(c.chunks))
	done := o.watermark.expect(uint64(c.cuboid), len(s.tasks))
	err = o.each(ctx, len(s.tasks), func(ctx context.Context, w *worker, task int) error {
		if task == len(s.tasks)-1 {
			startNext()
		}
		if sketches[w.id] == nil {
			sketches[w.id] = o.newSketch()
		}
		err := out.writeTask(ctx, w, task, sketches[w.id])
		if err == nil {
			done(task)
		}
		return err
	})
	for _, sketch := range sketches[1:] {
		sketches[0].Merge(sketch)
	}
	o.record(c.cuboid, chunk.Rows(c.chunks), out.count.Load(), sketches[0])
	if err == nil && out.longWritten.Load() != int64(len(long)) {
		return fmt.Errorf("cuboid %d has %d long rows, but %d were written", c.cuboid, len(long), out.longWritten.Load())
	}
	return err
}

func (o *output) record(id metadata.CuboidID, rows, count int64, sketch stats.Sketch) {
	one := stats.NewFile(o.result.Statistics.Precision, 0)
	one.Set(id, sketch)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.result.Rows[id] += rows
	o.result.Counts[id] += count
	_ = o.result.Statistics.Merge(one) // Both are ours, and of one precision.
}

// A cuboidWriter is what the tasks that write one cuboid share.
type cuboidWriter struct {
	*output
	cuboid      *cuboid
	sharder     *sharder
	count       atomic.Int64 // The sum of COUNT(*).
	long        []block.Key  // Of the rows that have pieces.
	longWritten atomic.Int64
}

// writeTask writes one part for each shard that the task has rows of.
func (o *cuboidWriter) writeTask(ctx context.Context, w *worker, task int, sketch stats.Sketch) error {
	s := o.sharder
	if s.shards.Count > 1 {
		return s.eachPart(w, task, func(shard, lo, hi int) error {
			id := PartID{shard, uint64(o.cuboid.cuboid), task}
			return o.inPart(id, func(part Part) error { return o.writeRows(ctx, w, id, part, lo, hi, sketch) })
		})
	}
	id := PartID{s.shards.First, uint64(o.cuboid.cuboid), task}
	return o.inPart(id, func(part Part) (err error) {
		for _, c := range s.tasks[task] { // A page at a time, which stays in the fastest cache.
			readErr := w.reader.Pages(c, func(page block.Page) {
				if w.in.Len = 0; err == nil {
					w.in.AppendRows(page, 0, page.Len())
					err = o.writeRows(ctx, w, id, part, 0, w.in.Len, sketch)
				}
			})
			if err = cmp.Or(err, readErr); err != nil {
				return err
			}
			o.options.Progress(int64(c.Rows))
		}
		return nil
	})
}

func (o *cuboidWriter) inPart(id PartID, write func(Part) error) error {
	part, err := o.sink.Open(id)
	if err == nil {
		err = write(part)
	}
	if err != nil {
		return err
	}
	return part.Close()
}

// writeRows writes rows start to end of the worker's block.
func (o *cuboidWriter) writeRows(ctx context.Context, w *worker, id PartID, part Part, start, end int, sketch stats.Sketch) (err error) {
	rowCount := o.cube.RowCount()
	o.count.Add(aggregate.Total(o.measures[rowCount], &w.in.Columns[rowCount], start, end))
	layouts := o.sink.Cells()
	prefix := rowkey.AppendPrefix(make([]byte, 0, rowkey.PrefixSize), id.Shard, id.Cuboid)
	w.rows.Cells = column.Resize(w.rows.Cells, len(layouts))
	for lo := start; lo < end; {
		long := nextLong(&w.in, lo, min(w.in.PageEnd(lo, batchSize), end), o.long)
		hi := max(long, lo+1)
		commonHash := o.sharder.encoder.encode(w, lo, hi, prefix)
		if long == lo {
			o.longWritten.Add(1)
			err = o.writeLong(ctx, w, o.cuboid, lo, part)
		} else if err = aggregate.Encode(w.rows.Cells, layouts, o.measures, &w.in, lo, hi, id.Cuboid, &w.scratch); err == nil {
			err = part.Write(&w.rows)
		}
		if err != nil {
			return err
		}
		sketch.AddSums(commonHash, w.hashes)
		lo = hi
	}
	return nil
}

const (
	// Each part ends a block of the HFile, so it should not be much smaller than partSize.
	// A cuboid with many shards is therefore written in larger tasks, up to maxWriteTasks times the usual size.
	partSize      = 128 << 10
	maxWriteTasks = 4
)

// A sharder divides a cuboid's rows into write tasks, and each task's rows by shard.
type sharder struct {
	*engine
	aggregators []aggregate.Aggregator
	encoder     *keyEncoder
	shards      shard.Run
	tasks       [][]*chunk.Chunk // A task's index is the Seq of its parts.
}

// newSharder takes a cuboid's chunks or its pieces, with the measures that those have.
func newSharder(e *engine, l *layout, shards shard.Run, chunks []*chunk.Chunk, measures []aggregate.Aggregator) *sharder {
	size := min(max(e.taskSize, shards.Count*partSize), maxWriteTasks*e.taskSize)
	return &sharder{e, measures, newKeyEncoder(l), shards, chunk.Tasks(chunks, l.words, size)}
}

// eachPart calls visit with each shard's rows of a task, as rows lo to hi of the worker's block.
func (s *sharder) eachPart(w *worker, task int, visit func(shard, lo, hi int) error) error {
	if err := w.load(s.tasks[task]); err != nil {
		return err
	}
	lo := 0
	for offset, hi := range s.sortByShard(w) {
		if hi > lo {
			if err := visit(s.shards.At(offset), lo, hi); err != nil {
				return err
			}
		}
		lo = hi
	}
	s.options.Progress(int64(w.in.Len))
	return nil
}

// sortByShard sorts the worker's block stably by shard, and returns where each shard's rows end.
func (s *sharder) sortByShard(w *worker) []int {
	k, shards := s.encoder, s.shards
	if shards.Count == 1 {
		return []int{w.in.Len}
	}
	from, to := rowkey.PrefixSize, k.length // The bytes of a key that choose its shard.
	if i := slices.IndexFunc(k.fields, func(f field) bool { return f.position == s.cube.ShardBy() }); i >= 0 {
		from, to = k.offsets[i], k.offsets[i]+k.fields[i].Width
	}
	targets := column.Resize(w.groups.Of, w.in.Len)
	for lo, step := 0, batchSize/k.length+1; lo < w.in.Len; lo += step {
		hi := min(lo+step, w.in.Len)
		k.encodePart(w, lo, hi, from, to)
		shards.Offsets(targets[lo:hi], w.rows.Keys[from:], k.length, to-from)
	}
	w.groups.Of, w.groups.N = targets, shards.Count
	ends := w.groups.Separate()
	w.regroup(s.aggregators)
	return ends
}
