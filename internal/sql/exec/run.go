package exec

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"kylin-go/internal/base/column"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/memory"
	"kylin-go/internal/sql/expr"
)

// A Run is one execution of a pipeline. Each goroutine of the input sends its batches to a sink of its own.
// Sinks filter, join, compute and group in parallel, and do the rest under a lock.
type Run struct {
	*Pipeline
	env        *Env
	joining    []*joinRun
	wanted     []Wanted // of the input
	anyOrder   bool     // of the result
	sinkMemory int64    // for each sink's own groups; with 0 they all use the shared table

	mu       sync.Mutex
	shared   *table
	account  *memory.Budget // of shared
	overflow *spool         // the rows that came after shared was full, or nil
	excess   int64          // by which the batch that filled shared passed the account
	groupers []*grouper
	result   *result
}

// Execute runs the pipeline on the batches that input sends to the run's sinks, and yields what is demanded of the result.
func (p *Pipeline) Execute(ctx context.Context, env *Env, d Demand, input func(*Run) error, yield Sink) error {
	r := &Run{Pipeline: p, env: env, account: env.budget.Open(), shared: p.newTable(), result: newResult(p, env, yield)}
	defer r.account.Close()
	defer r.result.account.Close()
	r.narrow(d)
	for _, j := range p.joins {
		run := &joinRun{hashJoin: j, account: env.budget.Open(), anyOrder: r.Demand().AnyOrder || j.Kind == First || j.Kind == Single}
		defer run.account.Close()
		if j.Correlated {
			run.waiting = &spool{store: env.store, reread: true}
		} else if err := run.load(ctx, env, nil); err != nil {
			return err
		}
		r.joining = append(r.joining, run)
	}
	err := input(r)
	if err == nil {
		err = cmp.Or(ctx.Err(), r.finish(ctx))
	}
	return fault.Ignore(err, r.result.full)
}

// SetSinks says how many sinks will be used at once, so that each can keep a share of the groups to itself.
func (r *Run) SetSinks(n int) {
	const maxSinkMemory = 64 << 20
	if n > 1 {
		r.sinkMemory = min(r.account.Available()/int64(4*n), maxSinkMemory)
	}
}

// NewSink returns the sink for one goroutine's batches.
func (r *Run) NewSink(ctx context.Context) Sink {
	sink := r.joinSink(ctx, 0)
	for _, w := range slices.Backward(r.wanted) {
		sink = w.filter(sink)
	}
	if r.beforeJoins == nil {
		return sink
	}
	filter := r.beforeJoins.Evaluator()
	var picker Picker
	var rows []int32
	return func(b *column.Batch) (err error) {
		if b.Len == 0 {
			return nil
		}
		if rows, err = filter.Select(b, rows[:0]); err != nil || len(rows) == 0 {
			return err
		}
		return sink(picker.Pick(b, rows))
	}
}

// joinSink returns a sink for rows that have been through the first n joins.
func (r *Run) joinSink(ctx context.Context, n int) Sink {
	switch {
	case n < len(r.joining):
		return r.joining[n].newSink(ctx, r.joinSink(ctx, n+1))
	case r.grouped:
		return r.groupSink(ctx)
	}
	return r.outputSink(ctx, r.where)
}

func (r *Run) groupSink(ctx context.Context) Sink {
	computed := slices.Clone(r.keys)
	for _, a := range r.aggregates {
		computed = append(computed, a.args...)
	}
	flat := make([]column.Vector, len(computed)-len(r.keys))
	output := r.outputSink(ctx, r.having)
	groups := r.newGrouper()
	return NewProjector(r.where, computed, r.account.Limit()).Into(func(b *column.Batch) (err error) {
		keys, args := b.Columns[:len(r.keys)], b.Columns[len(r.keys):]
		for i, v := range args {
			args[i] = v.Flat(&flat[i])
		}
		if !r.UniqueKeys {
			return groups.add(b)
		}
		if b, err = r.groupEach(b.Len, keys, args); err != nil {
			return err
		}
		return output(b)
	})
}

// outputSink returns a sink that filters rows or groups, computes the outputs, and adds them to the result.
func (r *Run) outputSink(ctx context.Context, filter *expr.Expr) Sink {
	computed := r.outputs
	if r.repeat != nil {
		computed = append(slices.Clone(computed), r.repeat)
	}
	add := func(b *column.Batch) error { return r.result.add(ctx, b) }
	var (
		repeater Repeater
		picker   Picker
		rows     []int32
	)
	return NewProjector(filter, computed, r.account.Limit()).Into(func(b *column.Batch) error {
		if b = r.result.beforeCutoff(b, &rows, &picker); b.Len == 0 {
			return nil
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.repeat == nil {
			return add(b)
		}
		counts := b.Columns[len(r.outputs)].Ints
		once := &column.Batch{Len: b.Len, Columns: b.Columns[:len(r.outputs)]}
		return repeater.Repeat(ctx, once, func(row int) int64 { return min(counts[row], r.End()) }, add)
	})
}

// finish sends what the joins have spilled, the groups and the sorted rows, once all input is in.
func (r *Run) finish(ctx context.Context) error {
	for i, j := range r.joining {
		if err := j.finish(ctx, r.env, r.joinSink(ctx, i+1)); err != nil {
			return err
		}
	}
	if r.grouped && !r.UniqueKeys {
		if err := r.outputGroups(ctx); err != nil {
			return err
		}
	}
	return r.result.finish(ctx)
}
