package cubing

import (
	"context"
	"math"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"kylin-go/cubing/internal/chunk"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/parallel"
	"kylin-go/metadata"
)

// A cuboid is rows that have been made, and that are freed when their last reader is done.
type cuboid struct {
	*layout
	chunks  []*chunk.Chunk
	pieces  []*chunk.Chunk // Of its long rows.
	readers atomic.Int64
}

// size is the memory that the rows take when unpacked.
func (c *cuboid) size() int64 {
	return lists.Sum(slices.Concat(c.chunks, c.pieces), func(rows *chunk.Chunk) int64 { return int64(rows.Size(c.words)) })
}

func (c *cuboid) release() {
	if c.readers.Add(-1) == 0 {
		c.free()
	}
}

func (c *cuboid) free() {
	chunk.Free(c.chunks...)
	chunk.Free(c.pieces...)
	c.chunks, c.pieces = nil, nil
}

// walk calls use with every cuboid in ascending order, which is that of the files, and makes each when it is
// first needed. The next call may begin once use has called startNext, so small cuboids run side by side.
func (b *Base) walk(ctx context.Context, use func(ctx context.Context, c *cuboid, startNext func()) error) error {
	e := b.engine
	ids, parents := e.cube.Cuboids.IDs, b.chooseParents()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	cuboids := make([]cuboid, len(ids))
	makeOnce := make([]func() error, len(ids))
	turns := make([]chan struct{}, len(ids)+1) // Each is closed when its cuboid may be used.
	for i := range turns {
		turns[i] = make(chan struct{})
	}
	for i, id := range ids {
		c := &cuboids[i]
		c.layout = e.layout(id)
		c.readers.Add(1)
		if id == e.cube.Cuboids.Base {
			c.chunks, c.pieces, b.cuboid = b.cuboid.chunks, b.cuboid.pieces, nil
			makeOnce[i] = func() error { return nil }
			continue
		}
		parent := &cuboids[parents[i]]
		parent.readers.Add(1)
		makeOnce[i] = sync.OnceValue(func() error {
			if err := makeOnce[parents[i]](); err != nil {
				return err
			}
			defer parent.release()
			return b.derive(ctx, parent, c)
		})
	}
	close(turns[0])
	return parallel.Each(ctx, len(ids), e.options.Workers+1, func(_ context.Context, i int) error {
		startNext := sync.OnceFunc(func() { close(turns[i+1]) })
		defer startNext()
		err := makeOnce[i]()
		if err == nil {
			select {
			case <-turns[i]:
				err = use(ctx, &cuboids[i], startNext)
			case <-ctx.Done():
			}
		}
		cuboids[i].release()
		if err != nil {
			stop(err)
		}
		return context.Cause(ctx)
	})
}

// derive makes a cuboid from one that has all its columns.
func (b *Base) derive(ctx context.Context, parent, child *cuboid) (err error) {
	e, m, p := b.engine, b.engine.newMaker(), project(parent.layout, child.layout)
	if len(parent.pieces) > 0 {
		if m.pieces, err = e.rollUp(ctx, m.forPieces(), parent.pieces, parent.words+1, p.withWord(parent.words)); err != nil {
			return err
		}
	}
	chunks, err := e.rollUp(ctx, m, parent.chunks, parent.words, p)
	if err != nil {
		return err
	}
	return m.finish(ctx, child, chunks)
}

// rollUp groups a parent's chunks, whose keys have so many words, by a child's keys.
func (e *engine) rollUp(ctx context.Context, m *maker, chunks []*chunk.Chunk, words int, p projection) ([]*chunk.Chunk, error) {
	tasks := chunk.Tasks(chunks, words, e.taskSize)
	return m.makeChunks(ctx, len(tasks), func(w *worker, task int) error {
		if err := w.load(tasks[task]); err != nil {
			return err
		}
		p.apply(&w.spare, &w.in)
		w.in.Keys, w.spare.Keys = w.spare.Keys, w.in.Keys
		for i, measure := range e.cube.Measures {
			if measure.Kind.IsBaseOnly() {
				w.in.Columns[i].Reset(0)
			}
		}
		return nil
	})
}

// keepCost is the cost of keeping a row in memory while all cuboids are written, on the scale of rowCost.
const keepCost = 4

// chooseParents gives each cuboid but the base its cheapest parent. Both are indexes in the list of cuboids.
// A parent is made when it is first needed, and kept until it is written, so one that comes soon is cheaper.
func (b *Base) chooseParents() []int {
	ids := b.engine.cube.Cuboids.IDs
	sizes := lists.Map(ids, func(id metadata.CuboidID) float64 { return float64(b.Estimates[id].Rows) })
	madeAt, total := make([]float64, len(ids)), 1.0 // In rows written.
	for i, size := range sizes[:len(ids)-1] {
		madeAt[i], total = total, total+size
	}
	parents := make([]int, len(ids)-1)
	for i, id := range ids[:len(ids)-1] {
		least := math.Inf(1)
		for j := i + 1; j < len(ids); j++ {
			if sizes[j] < least && ids[j].Contains(id) {
				kept := max(madeAt[j]-madeAt[i], 0) / total
				if cost := sizes[j] * (b.rowCost(ids[j], id, sizes[j]) + keepCost*kept); cost < least {
					parents[i], least = j, cost
				}
			}
		}
		madeAt[parents[i]] = min(madeAt[parents[i]], madeAt[i])
	}
	return parents
}

// rowCost is the cost of a parent's row in making a child, relative to the cheapest case.
func (b *Base) rowCost(parent, child metadata.CuboidID, rows float64) float64 {
	shared := child &^ (1<<bits.Len64(uint64(parent^child)) - 1) // The columns before the first that is dropped.
	if shared == child {
		return 1 // The rows are in order already.
	}
	prefixes := 1.0
	for _, position := range b.engine.cube.KeyIndexes(shared) {
		prefixes *= b.engine.keys[position].Count()
	}
	if prefixes*float64(b.engine.taskSize) < 32*rows {
		return 2.5 // The tasks' results will overlap, and need merging.
	}
	return 1.3
}
