package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"kylin-go/app/home"
	"kylin-go/app/query/match"
	"kylin-go/app/query/rewrite"
	"kylin-go/app/query/scan"
	"kylin-go/app/segment"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/sql"
	"kylin-go/internal/sql/exec"
	"kylin-go/internal/sql/plan"
	"kylin-go/metadata"
)

// A leaf answers one SELECT from one cube, or from no table.
type leaf struct {
	selection *match.Selection
	coverage  match.Coverage
	scan      *scan.Plan
	pipeline  *exec.Pipeline
	topN      *rewrite.TopN // nil unless the entries of a TOP_N are read
	accuracy  rewrite.Accuracy
	input     *exec.Source // gives the rows if there is no table
	query     *Query
	scans     []*scan.Segment // of the last run
}

// planTables plans a query on source tables: on a cube's rows or, if it names only a lookup table, on that table's snapshot.
func planTables(cube *metadata.Cube, s plan.Block, now time.Time) (*leaf, error) {
	table := match.Lookup(cube, s.Select)
	if table == nil {
		from, err := match.Tables(cube, s.Select)
		if err != nil {
			return nil, err
		}
		return planCube(cube, from, s, now)
	}
	if !cube.HasSnapshot(table.Identity()) {
		return nil, fault.Invalid("it keeps no snapshot of %s; only a LOOKUP table that gives a dimension can be read alone", table.Identity())
	}
	return newLeaf(scan.NewInput(cube, []*metadata.Table{table}, scan.SnapshotRows, 0), match.Alone(cube, s.Select, now, table), s)
}

// planCube plans a query whose FROM matches the cube's model. It prefers stored aggregates
// to RAW rows, and those to the estimates of TOP_N.
func planCube(cube *metadata.Cube, from *match.Match, s plan.Block, now time.Time) (*leaf, error) {
	rows, err := from.Select(now)
	if err != nil {
		return nil, err
	}
	if cube.RowCount() < 0 {
		return nil, fault.Invalid("the cube has no COUNT(*); add that measure")
	}
	p, refusal := newLeaf(scan.NewInput(cube, from.Tables, scan.CuboidRows, 0), rows, s)
	if refusal == nil {
		return p, nil
	}
	if s.Limit == 0 && !s.IsGrouped() { // Tools ask this way for the columns' types. Nothing is read, so the cube need not hold them.
		in := scan.NewInput(cube, from.Tables, scan.RawRows, 0)
		in.OfferUnstored(from.Tables)
		return newLeaf(in, rows, s)
	}
	p, err = newLeaf(scan.NewInput(cube, from.Tables, scan.RawRows, 0), rows, s)
	if err == nil && p.scan.ReadsLists() {
		return p, nil
	} else if err != nil && !s.IsGrouped() && !s.Distinct {
		refusal = err
	}
	for i, measure := range cube.Measures {
		if !measure.Kind.HasKeys() || len(s.Joins) > 0 {
			continue
		}
		p, err = newLeaf(scan.NewInput(cube, from.Tables, scan.TopNEntries, i), rows, s)
		if err == nil && p.scan.ReadsLists() {
			if refusal = p.topN.Attach(p.pipeline); refusal == nil {
				return p, nil
			}
		}
	}
	return nil, refusal
}

// newLeaf plans a query on one kind of rows. Each step adds the columns that it needs to the input.
func newLeaf(in *scan.Input, rows *match.Selection, s plan.Block) (_ *leaf, err error) {
	if s.Input != nil {
		in.Offer(s.Input.Fields())
	}
	joins := slices.Clone(s.Joins)
	for i, j := range joins {
		in.Offer(j.Fields())
		if joins[i].On, err = rows.BindCondition(j.On, in); err != nil {
			return nil, err
		}
	}
	if in.Rows == scan.SnapshotRows && in.Cube != nil { // Some column must tell the number of rows.
		if _, _, err := in.Resolve(rows.Tables[0].Columns[0].ID); err != nil {
			return nil, err
		}
	}
	stmt, err := rows.Bind(s.Select, in)
	if err != nil {
		return nil, err
	}
	filtered, err := in.Filter(stmt.Where)
	if err != nil {
		return nil, err
	}
	p := &leaf{selection: rows, input: s.Input}
	input := exec.Input{Resolve: in.Resolve, Where: filtered.Where, Joins: joins, Aggregate: rewrite.NewAggregates(filtered, &p.accuracy).Rewrite}
	switch in.Rows {
	case scan.CuboidRows:
		input.Weight = in.Weight
	case scan.TopNEntries:
		p.topN = rewrite.NewTopN(filtered, stmt, &p.accuracy)
		input.Aggregate = p.topN.Rewrite
	}
	if p.pipeline, err = exec.Compile(stmt, input); err != nil {
		if in.Rows == scan.RawRows && !errors.Is(err, sql.ErrUnsupported) {
			err = fmt.Errorf("%w, or as a RAW measure", err)
		}
		return nil, err
	}
	p.scan, err = filtered.Plan()
	return p, err
}

// Columns implements exec.Relation.
func (l *leaf) Columns() []column.Field { return l.pipeline.Columns }

// Run implements exec.Relation.
func (l *leaf) Run(ctx context.Context, env *exec.Env, yield exec.Sink) error {
	return l.RunFor(ctx, env, exec.Demand{}, yield)
}

// RunFor implements exec.Narrower.
func (l *leaf) RunFor(ctx context.Context, env *exec.Env, d exec.Demand, yield exec.Sink) error {
	l.scans = lists.Map(l.scan.Segments, func(s *metadata.Segment) *scan.Segment { return &scan.Segment{Segment: s} })
	return l.pipeline.Execute(ctx, env, d, func(r *exec.Run) error { return l.read(ctx, env, r) }, yield)
}

// read sends the leaf's input to a run.
func (l *leaf) read(ctx context.Context, env *exec.Env, r *exec.Run) error {
	p, q := l.scan, l.query
	if l.input != nil {
		return exec.RunFor(ctx, l.input.Relation, env, r.Demand(), r.NewSink(ctx))
	}
	if p.Cube == nil {
		return r.NewSink(ctx)(&column.Batch{Len: 1})
	}
	// Segments were pruned by their metadata, so that of all segments must be intact.
	if err := segment.CheckMetadata(p.Cube, p.Cube.Instance.Segments...); err != nil {
		return err
	}
	if len(p.Segments) == 0 || r.IsEmpty() {
		return nil
	}
	first, err := q.open(ctx, p.Cube, p.Segments[0])
	if err != nil {
		return err
	}
	opts := scan.Options{Workers: q.home.Workers(), PartRows: cmp.Or(q.opts.LargeRows, scan.MinPartRows), Remote: q.home.UsesHBase(), NewSink: r.NewSink, KeyValues: r.KeyValues}
	switch {
	case r.Streams() && !r.Demand().AnyOrder || p.Rows == scan.SnapshotRows: // One reader gives the same rows in the same order each time.
		opts.Workers = 1
	case opts.Remote: // Most of the time is spent waiting.
		opts.Workers *= 4
	}
	r.SetSinks(opts.Workers)
	return p.Read(ctx, first, l.scans, opts)
}

// open returns a reader that shares dictionaries and snapshots with those of the query's other leaves.
func (q *Query) open(ctx context.Context, cube *metadata.Cube, s *metadata.Segment) (_ *segment.Reader, err error) {
	if q.readers[cube] == nil {
		if q.readers[cube], err = openSegment(ctx, q.home, cube, s); err != nil {
			return nil, err
		}
	}
	return q.readers[cube].For(s), nil
}

func openSegment(ctx context.Context, h *home.Home, cube *metadata.Cube, s *metadata.Segment) (*segment.Reader, error) {
	store, err := h.Store(ctx)
	if err != nil {
		return nil, err
	}
	storage, err := h.Storage(ctx)
	if err != nil {
		return nil, err
	}
	return segment.Open(cube, s, store, storage, h.Memory()), nil
}
