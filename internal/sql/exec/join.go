package exec

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"kylin-go/internal/base/column"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/memory"
	"kylin-go/internal/sql"
	"kylin-go/internal/sql/expr"
	"kylin-go/internal/sql/group"
)

// A Source is a relation, with the names that a statement has for its columns.
type Source struct {
	Relation
	Names []string
}

// Fields returns the columns under those names.
func (s Source) Fields() []column.Field {
	fields := slices.Clone(s.Columns())
	for i := range fields {
		fields[i].Name = s.Names[i]
	}
	return fields
}

// A JoinKind says what becomes of an input row with no partner, or with several.
type JoinKind uint8

// The kinds of join. All but the first keep a row that has no partner.
const (
	Inner  JoinKind = iota
	Left            // a row for each partner
	First           // only one partner, as for EXISTS
	Single          // several partners are an error, as for a scalar subquery
)

// A Join adds the columns of a source to a pipeline's input rows.
type Join struct {
	Source
	Kind JoinKind
	On   *sql.Node
	// Correlated tells that the source is likely to have many more keys than the input asks for.
	Correlated bool
}

// A hashJoin is a compiled Join. The source is its build side, and the input its probe side.
type hashJoin struct {
	Join
	positions            []int // of the source's columns in the input's batches
	buildKeys, probeKeys []*expr.Expr
	nullsMatch           []bool     // by key
	residual             *expr.Expr // the rest of the condition, or nil
	required             bool       // a row with no partner is dropped, by the join or by WHERE
}

func compileJoin(join Join, resolve expr.Resolver) (_ *hashJoin, err error) {
	j := &hashJoin{Join: join}
	for _, name := range j.Names {
		at, _, err := resolve(name)
		if err != nil {
			return nil, err
		}
		j.positions = append(j.positions, at)
	}
	isOwn := func(name string) bool { return slices.Contains(j.Names, name) }
	resolveOwn := func(name string) (int, column.Type, error) {
		i := slices.Index(j.Names, name)
		return i, j.Columns()[i].Type, nil
	}
	isBuildKey := func(n *sql.Node) bool { return len(n.Columns()) > 0 && lists.All(n.Columns(), isOwn) }
	var rest []*sql.Node
	for _, n := range j.On.Conjuncts() {
		sides, nullsMatch := n.Equated()
		if sides != nil && !isBuildKey(sides[0]) {
			sides = []*sql.Node{sides[1], sides[0]}
		}
		if sides == nil || !isBuildKey(sides[0]) || slices.ContainsFunc(sides[1].Columns(), isOwn) {
			rest = append(rest, n)
			continue
		}
		build, probe, err := expr.CompileComparable(n, sides[0], resolveOwn, sides[1], resolve)
		if err != nil {
			return nil, err
		}
		if own, _ := expr.Compile(sides[0], sql.Kylin, resolveOwn); n.Text == GroupKey && mayMerge(own.Type(), build.Type()) {
			return nil, sql.Unsupported("a subquery that groups is tied to the outer query by a %s that is compared as a %s; cast it in the subquery", own.Type().Kind, build.Type().Kind)
		}
		j.buildKeys, j.probeKeys, j.nullsMatch = append(j.buildKeys, build), append(j.probeKeys, probe), append(j.nullsMatch, nullsMatch)
	}
	j.residual, err = expr.CompileFilter(sql.And(rest...), sql.Kylin, resolve)
	return j, err
}

// GroupKey is the Text of an equality whose build side is a key of groups, so that no two of its values may be taken for one.
const GroupKey = "group key"

func mayMerge(from, to column.Type) bool {
	return from.IsString() && !to.IsString() || to.IsFloat() && (from.Kind == column.BigInt || from.Kind == column.Decimal)
}

// A joinTable holds rows of the build side: the source's columns, and then the keys.
type joinTable struct {
	flatRows
	index       *group.Index
	first, next []int32 // each key's first row, and each row's next with the same key; or -1
}

func (t *joinTable) size() int64 { return 2*t.flatRows.size() + 32*int64(t.Len) } // with the index that is to come

// finish indexes the rows. Those with a NULL that equals nothing are left out.
func (t *joinTable) finish(j *hashJoin) {
	if t.Columns == nil {
		t.Columns = lists.Map(append(typesOf(j.Columns()), expr.Types(j.buildKeys)...), column.New)
	}
	keys := t.Columns[len(j.Names):]
	t.index = group.NewIndex(expr.Types(j.buildKeys))
	t.next = t.index.Add(keys, t.Len, new(group.Scratch), nil)
	t.first = slices.Repeat([]int32{-1}, t.index.Len())
rows:
	for row, key := range slices.Backward(t.next) {
		for k, v := range keys {
			if !j.nullsMatch[k] && v.IsNull(row) {
				continue rows
			}
		}
		t.next[row], t.first[key] = t.first[key], int32(row)
	}
}

// A joinRun is one execution of a join. If the build side does not fit in memory,
// both sides are partitioned, and all the joining is left to finish.
type joinRun struct {
	*hashJoin
	account  *memory.Budget
	table    *joinTable
	anyOrder bool // of the build side

	mu           sync.Mutex
	build, probe *partitioner // nil unless it spills
	waiting      *spool       // the probe side, until a correlated source has been read
}

// load reads the build side.
func (r *joinRun) load(ctx context.Context, env *Env, wanted []Wanted) error {
	r.table = new(joinTable)
	projector := NewProjector(nil, r.buildKeys, r.account.Limit())
	err := RunFor(ctx, r.Relation, env, Demand{wanted, r.anyOrder}, func(b *column.Batch) error {
		keys, err := projector.Apply(b)
		if keys == nil {
			return err
		}
		b = &column.Batch{Len: b.Len, Columns: slices.Concat(b.Columns, keys.Columns)}
		if r.build == nil {
			if r.table.add(b); fits(r.account, r.table.size()) {
				return nil
			}
			r.build, r.probe = newPartitioner(env.store, 0), newPartitioner(env.store, 0)
			b, r.table = &r.table.Batch, nil
			r.account.Resize(0)
		}
		return InBatches(ctx, b, lists.Sequence[int32](b.Len), func(b *column.Batch) error { return r.build.add(b, b.Columns[len(r.Names):]) })
	})
	if err == nil && r.table != nil {
		r.table.finish(r.hashJoin)
	}
	return err
}

// newSink returns one goroutine's sink for the probe side.
func (r *joinRun) newSink(ctx context.Context, yield Sink) Sink {
	if r.waiting != nil {
		return r.waitSink
	}
	p := r.newProber(ctx, yield)
	var matched []bool
	return func(b *column.Batch) error {
		if r.table == nil {
			keys, err := p.keys.Apply(b)
			if keys == nil {
				return err
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.probe.add(b, keys.Columns)
		}
		matched = column.Resize(matched, b.Len)
		clear(matched)
		return p.join(r.table, b, matched, true)
	}
}

// finish joins the waiting and the spilled rows. A partition whose build side is still too large is taken a part at a time.
func (r *joinRun) finish(ctx context.Context, env *Env, yield Sink) error {
	defer r.account.Resize(0)
	if r.waiting != nil {
		if err := r.joinWaiting(ctx, env, yield); err != nil {
			return err
		}
	}
	if r.table != nil {
		r.table = nil
		return nil
	}
	for part := range fanOut {
		probe, table := &r.probe.spools[part], new(joinTable)
		probe.reread = true
		var matched [][]bool // by page of the probe side
		pass := func(isLast bool) error {
			table.finish(r.hashJoin)
			p, pages := r.newProber(ctx, yield), 0
			return probe.each(ctx, func(b *column.Batch) error {
				if pages++; len(matched) < pages {
					matched = append(matched, make([]bool, b.Len))
				}
				return p.join(table, b, matched[pages-1], isLast)
			})
		}
		err := r.build.spools[part].each(ctx, func(b *column.Batch) (err error) {
			if table.add(b); !fits(r.account, table.size()) {
				err = pass(false)
				table = new(joinTable)
			}
			return err
		})
		if err == nil {
			err = pass(true)
		}
		if probe.free(); err != nil {
			return err
		}
	}
	return nil
}

// A prober joins batches to one table. It belongs to one goroutine.
type prober struct {
	*hashJoin
	ctx     context.Context
	yield   Sink
	keys    *Projector
	filter  *expr.Evaluator
	scratch group.Scratch
	picker  Picker

	found          []int32
	rows, partners []int32 // the pairs that wait to be sent
}

func (r *joinRun) newProber(ctx context.Context, yield Sink) *prober {
	p := &prober{hashJoin: r.hashJoin, ctx: ctx, yield: yield, keys: NewProjector(nil, r.probeKeys, r.account.Limit())}
	if r.residual != nil {
		p.filter = r.residual.Evaluator()
	}
	return p
}

// join yields each row of b with its partners in t, and marks it as matched. If t is the last table, the unmatched rows follow.
func (p *prober) join(t *joinTable, b *column.Batch, matched []bool, isLast bool) error {
	keys, err := p.keys.Apply(b)
	if keys == nil {
		return err
	}
	p.found = t.index.FindWithNulls(keys.Columns, b.Len, &p.scratch, p.found)
	for row, key := range p.found {
		if key < 0 {
			continue
		}
		for partner := t.first[key]; partner >= 0 && (p.Kind != First || !matched[row]); partner = t.next[partner] {
			p.rows, p.partners = append(p.rows, int32(row)), append(p.partners, partner)
			if len(p.rows) == column.BatchRows {
				if err := p.sendMatches(t, b, matched); err != nil {
					return err
				}
			}
		}
	}
	if err := p.sendMatches(t, b, matched); err != nil || !isLast || p.required {
		return err
	}
	for row := range b.Len {
		if !matched[row] {
			p.rows, p.partners = append(p.rows, int32(row)), append(p.partners, -1)
		}
	}
	return p.send(t, b)
}

// sendMatches sends the pairs that pass the rest of the condition, as the kind of join allows.
func (p *prober) sendMatches(t *joinTable, b *column.Batch, matched []bool) (err error) {
	passing := lists.Sequence[int32](len(p.rows))
	if p.filter != nil && len(p.rows) > 0 {
		if passing, err = p.filter.Select(p.pairs(t, b), passing[:0]); err != nil {
			return err
		}
	}
	n := 0
	for _, i := range passing {
		switch row := p.rows[i]; {
		case matched[row] && p.Kind == Single:
			return fault.Invalid("a subquery that stands for one value gave more than one row; aggregate it, or use IN")
		case matched[row] && p.Kind == First:
		default:
			matched[row] = true
			p.rows[n], p.partners[n] = row, p.partners[i]
			n++
		}
	}
	p.rows, p.partners = p.rows[:n], p.partners[:n]
	return cmp.Or(p.ctx.Err(), p.send(t, b))
}

func (p *prober) send(t *joinTable, b *column.Batch) error {
	if len(p.rows) == 0 {
		return nil
	}
	err := p.yield(p.pairs(t, b))
	p.rows, p.partners = p.rows[:0], p.partners[:0]
	return err
}

// pairs returns the waiting pairs as rows. The table's columns serve as dictionaries, so they are not copied.
func (p *prober) pairs(t *joinTable, b *column.Batch) *column.Batch {
	out := &column.Batch{Len: len(p.rows), Columns: make([]*column.Vector, max(len(b.Columns), slices.Max(p.positions)+1))}
	copy(out.Columns, p.picker.Pick(b, p.rows).Columns)
	for i, at := range p.positions {
		out.Columns[at] = &column.Vector{Type: t.Columns[i].Type, Dict: t.Columns[i], Codes: p.partners}
	}
	return out
}

// SourceName gives a source's column a name that no table's column has.
func SourceName(name string) string { return "[" + name + "]" }

// IsSourceName reports whether a name in a bound statement is one of SourceName's.
func IsSourceName(name string) bool { return strings.HasPrefix(name, "[") }
