package exec

import (
	"context"
	"errors"
	"slices"

	"kylin-go/internal/base/column"
)

// The two sides of a join narrow each other. The side that runs first tells the other which keys it has:
// usually that is the joined source, but a correlated subquery waits for the rows that ask for it.

// Wanted is the values of a column that the reader of some rows has a use for.
type Wanted struct {
	Column int
	Values *column.Set
}

// A Demand is what the reader of some rows needs of them. The zero value is all rows, in their order.
type Demand struct {
	Wanted   []Wanted // rows that have another value may be left out
	AnyOrder bool
}

// A Narrower is a relation that has less to do if less is demanded.
type Narrower interface {
	RunFor(ctx context.Context, env *Env, d Demand, yield Sink) error
}

// RunFor runs any relation as a Narrower.
func RunFor(ctx context.Context, r Relation, env *Env, d Demand, yield Sink) error {
	if n, ok := r.(Narrower); ok {
		return n.RunFor(ctx, env, d, yield)
	}
	return r.Run(ctx, env, yield)
}

// narrow takes what is demanded of the result, so that the input rows that cannot add to that are dropped.
func (r *Run) narrow(d Demand) {
	if r.limit >= 0 || r.offset > 0 || r.CheckGroups != nil {
		return
	}
	r.anyOrder = d.AnyOrder
	for _, w := range d.Wanted {
		at := r.outputs[w.Column].Position()
		if r.grouped && at >= len(r.keys) {
			continue
		} else if r.grouped && at >= 0 {
			at = r.keys[at].Position()
		}
		if at >= 0 && !slices.ContainsFunc(r.joins, func(j *hashJoin) bool { return slices.Contains(j.positions, at) }) {
			r.wanted = append(r.wanted, Wanted{at, w.Values})
		}
	}
}

// Demand returns what the run needs of its input.
func (r *Run) Demand() Demand {
	return Demand{Wanted: r.wanted, AnyOrder: r.anyOrder || r.grouped && !r.UniqueKeys}
}

// filter returns a sink that passes on the wanted rows.
func (w Wanted) filter(yield Sink) Sink {
	var (
		memo      column.Memo
		picker    Picker
		ids, rows []int32
	)
	return func(b *column.Batch) error {
		ids, rows = memo.Map(b.Columns[w.Column], ids, func(flat *column.Vector, out []int32) { w.Values.Find(flat, out) }), rows[:0]
		for row, id := range ids {
			if id >= 0 {
				rows = append(rows, int32(row))
			}
		}
		if len(rows) == 0 {
			return nil
		}
		return yield(picker.Pick(b, rows))
	}
}

// KeyValues returns lists of values. An input row is of use only if its column at position has a value from each.
func (r *Run) KeyValues(position int) (all []*column.Vector) {
	for _, w := range r.wanted {
		if w.Column == position {
			all = append(all, w.Values.Values())
		}
	}
	for _, j := range r.joining {
		for k, key := range j.probeKeys {
			if j.required && j.table != nil && !j.nullsMatch[k] && key.Position() == position {
				all = append(all, j.table.Columns[len(j.Names)+k])
			}
		}
	}
	return all
}

// waitSink keeps the probe side of a correlated join for later.
func (r *joinRun) waitSink(b *column.Batch) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.waiting.add(b)
}

// joinWaiting reads what the waiting rows want of the build side, and then joins them.
func (r *joinRun) joinWaiting(ctx context.Context, env *Env, yield Sink) error {
	rows := r.waiting
	defer rows.free()
	var wanted []Wanted
	for k, key := range r.buildKeys {
		if key.Position() < 0 || r.nullsMatch[k] {
			continue
		}
		values, size := column.NewSet(key.Type()), r.account.Used()
		err := rows.each(ctx, NewProjector(nil, r.probeKeys[k:k+1], r.account.Limit()).Into(func(b *column.Batch) error {
			if values.Add(b.Columns[0].Flat(new(column.Vector)), nil); !fits(r.account, size+values.Size()) {
				return errTooManyKeys
			}
			return nil
		}))
		if err == nil {
			wanted = append(wanted, Wanted{key.Position(), values})
		} else if !errors.Is(err, errTooManyKeys) {
			return err
		}
	}
	r.waiting = nil
	if err := r.load(ctx, env, wanted); err != nil {
		return err
	}
	return rows.each(ctx, r.newSink(ctx, yield))
}

var errTooManyKeys = errors.New("too many keys to narrow by")
