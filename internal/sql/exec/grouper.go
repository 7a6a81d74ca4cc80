package exec

import (
	"cmp"
	"context"

	"kylin-go/internal/base/column"
	"kylin-go/internal/sql/group"
)

// A grouper pre-aggregates one sink's rows in a local table, and merges that into the shared table when it is full.
// If the local table did not even halve the rows, later ones go straight to the shared table.
type grouper struct {
	run     *Run
	local   *table // nil once rows go to the shared table
	scratch group.Scratch
}

func (r *Run) newGrouper() *grouper {
	g := &grouper{run: r}
	if r.sinkMemory > 0 {
		g.local = r.newTable()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.groupers = append(r.groupers, g)
	return g
}

func (g *grouper) add(b *column.Batch) error {
	r := g.run
	if g.local != nil {
		if err := g.local.add(b, &g.scratch); err != nil || g.local.size() <= r.sinkMemory {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if g.local == nil {
		return r.addShared(b, &g.scratch)
	}
	halved := g.local.rows >= 2*int64(g.local.index.Len())
	err := g.flush()
	if halved && r.overflow == nil {
		g.local = r.newTable()
	}
	return err
}

// flush moves the local groups into the shared table.
func (g *grouper) flush() error {
	r, local := g.run, g.local
	g.local = nil
	g.scratch = group.Scratch{}
	// The shared table is replaced only while it is empty, because other sinks cache its value numbers.
	if r.shared.rows == 0 {
		r.shared = local
	} else if err := r.shared.merge(local); err != nil {
		return err
	}
	return r.checkShared()
}

// MaxSortedGroups is the most groups that come out in the order of their keys without ORDER BY.
const MaxSortedGroups = 100_000

func (r *Run) outputGroups(ctx context.Context) error {
	for _, g := range r.groupers {
		if g.local != nil && g.local.rows > 0 {
			if err := cmp.Or(ctx.Err(), g.flush()); err != nil {
				return err
			}
		}
	}
	return r.drain(ctx, r.outputSink(ctx, r.having), 1)
}

// addShared adds rows, whose columns are the keys and then the arguments, to the shared table.
// Once that is full, they wait in the overflow.
func (r *Run) addShared(b *column.Batch, scratch *group.Scratch) error {
	if r.overflow != nil {
		return r.overflow.add(b)
	}
	if err := r.shared.add(b, scratch); err != nil {
		return err
	}
	return r.checkShared()
}

func (r *Run) checkShared() error {
	size := r.shared.size()
	switch {
	case r.overflow != nil || len(r.keys) == 0 || r.CheckGroups != nil:
		return need(r.account, size-r.excess, "its aggregates")
	case !fits(r.account, size):
		r.overflow, r.excess = &spool{store: r.env.store}, size-r.account.Used()
	}
	return nil
}

// drain completes the shared table's groups from the overflow, and sends them.
// The rows of all other groups are partitioned, and each partition is grouped in the same way.
func (r *Run) drain(ctx context.Context, output Sink, depth uint64) error {
	if r.overflow == nil {
		return r.sendShared(ctx, output)
	}
	others := newPartitioner(r.env.store, depth)
	var finding, adding group.Scratch
	var picker Picker
	err := r.overflow.each(ctx, func(b *column.Batch) error {
		var known, unknown []int32
		for row, id := range r.shared.index.FindWithNulls(b.Columns[:len(r.keys)], b.Len, &finding, nil) {
			if id >= 0 {
				known = append(known, int32(row))
			} else {
				unknown = append(unknown, int32(row))
			}
		}
		if len(known) > 0 {
			if err := cmp.Or(r.shared.add(picker.Pick(b, known), &adding), r.checkShared()); err != nil || len(unknown) == 0 {
				return err
			}
		}
		b = picker.Pick(b, unknown)
		return others.add(b, b.Columns[:len(r.keys)])
	})
	if r.overflow = nil; err == nil {
		err = r.sendShared(ctx, output)
	}
	for i := 0; i < fanOut && err == nil; i++ {
		var scratch group.Scratch
		if err = others.spools[i].each(ctx, func(b *column.Batch) error { return r.addShared(b, &scratch) }); err == nil {
			err = r.drain(ctx, output, depth+1)
		}
	}
	return err
}

// sendShared sends the shared table's groups, and empties it.
func (r *Run) sendShared(ctx context.Context, output Sink) error {
	all, err := r.shared.result()
	if err == nil && r.CheckGroups != nil {
		err = r.CheckGroups(all)
	}
	if err != nil {
		return err
	}
	var byKeys []SortKey
	for i := 0; i < len(r.keys) && all.Len <= MaxSortedGroups && !r.anyOrder; i++ {
		byKeys = append(byKeys, SortKey{Column: i})
		if all.Columns[i].Dict.Len() == all.Len { // Each group has its own value, so later keys decide nothing.
			break
		}
	}
	r.shared, r.excess = r.newTable(), 0
	r.account.Resize(0) // Most of it was the index and the states.
	return InBatches(ctx, all, SortedRows(all, byKeys), output)
}
