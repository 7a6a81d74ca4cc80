package cubing

import (
	"context"
	"sync/atomic"

	"kylin-go/cubing/aggregate"
	"kylin-go/cubing/block"
	"kylin-go/cubing/coding"
	"kylin-go/cubing/internal/chunk"
	"kylin-go/internal/base/memory"
	"kylin-go/internal/base/parallel"
	"kylin-go/internal/base/spill"
)

const (
	maxTaskSize = 2 << 20
	minTaskSize = 2 << 10
	maxLongSize = 16 << 20
	// A worker's buffers take so many times the size of a task, and of a long row.
	workerTasks, workerLongRows = 20, 16
	// leastWorkerMemory keeps tasks from becoming so small that they are all overhead.
	leastWorkerMemory = 2 << 20
	pagesPerTask      = 64
)

// An executor runs tasks on a fixed set of workers, and keeps the chunks that they make.
type executor struct {
	workers chan *worker
	store   *chunk.Store
	buffers *memory.Budget
	// maxWorkerMemory is a worker's part of a quarter of the job's memory.
	maxWorkerMemory int64
	// taskSize is the unpacked size of a task's rows, and longSize the most that one row's lists may have, in bytes.
	taskSize, longSize int
}

// newExecutor returns an executor whose chunks borrow from the job's memory, and whose buffers are reserved in budget.
func newExecutor(options Options, budget *memory.Budget) *executor {
	x := &executor{
		workers: make(chan *worker, options.Workers), buffers: budget.Open(),
		store:           &chunk.Store{Store: spill.NewStore(options.Memory, options.TempDir), Index: budget.Open()},
		maxWorkerMemory: options.Memory.Limit() / int64(4*options.Workers),
	}
	for id := range options.Workers {
		x.workers <- &worker{id: id}
	}
	return x
}

// reserveBuffers sizes the tasks by the memory that is left. It must precede any that handle rows.
func (x *executor) reserveBuffers() error {
	workers := int64(cap(x.workers))
	each := min(max(x.buffers.Available()/(2*workers), leastWorkerMemory), x.maxWorkerMemory)
	unit := each / (4*workerTasks + workerLongRows)
	x.taskSize = int(min(max(4*unit, minTaskSize), maxTaskSize))
	x.longSize = int(min(max(unit, minTaskSize/4), maxLongSize))
	return x.buffers.Need("the workers' buffers", workers*int64(workerTasks*x.taskSize+workerLongRows*x.longSize))
}

// dropBuffers gives the idle workers' memory back.
func (x *executor) dropBuffers() {
	for range cap(x.workers) {
		x.workers <- &worker{id: (<-x.workers).id}
	}
	x.buffers.Resize(0)
}

// each runs n tasks, in order of their start, on as many workers as are free. It stops at the first error.
func (x *executor) each(ctx context.Context, n int, task func(ctx context.Context, w *worker, i int) error) error {
	group, ctx := parallel.WithContext(ctx)
	var next atomic.Int64
	runNext := func() error {
		w := <-x.workers
		defer func() { x.workers <- w }()
		i := int(next.Add(1)) - 1
		if err := context.Cause(ctx); err != nil || i >= n {
			return err
		}
		return task(ctx, w, i)
	}
	for range min(n, cap(x.workers)) {
		group.Go(func() (err error) {
			for err == nil && next.Load() < int64(n) {
				err = runNext()
			}
			return err
		})
	}
	return group.Wait()
}

// A worker is the buffers of one task. There are as many as may run at once,
// so holding one is also the right to use a core.
type worker struct {
	id      int
	in, out block.Block
	spare   block.Block
	groups  block.Groups
	scratch aggregate.Scratch
	reader  chunk.Reader
	builder chunk.Builder

	rows         Rows
	keyHead      []byte
	hashes       []uint64
	hashScratch  coding.HashScratch
	page, frames []byte

	second *worker
}

// aside returns a second set of buffers, for the pieces of the worker's rows.
func (w *worker) aside() *worker {
	if w.second == nil {
		w.second = new(worker)
	}
	return w.second
}

// load makes the worker's block hold the rows of chunks.
func (w *worker) load(chunks []*chunk.Chunk) error {
	w.in.Len = 0
	for _, c := range chunks {
		if err := w.reader.Append(&w.in, c, nil, nil); err != nil {
			return err
		}
	}
	return nil
}
