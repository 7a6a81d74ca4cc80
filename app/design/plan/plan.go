// Package plan tells from a cube's source, without building it, how large its
// cuboids and regions will be, what would make it smaller, and which cuboids are worth their space.
package plan

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"kylin-go/app/build/estimate"
	"kylin-go/app/build/source"
	"kylin-go/app/home"
	"kylin-go/app/home/settings"
	"kylin-go/app/query"
	"kylin-go/app/query/querylog"
	"kylin-go/cubing/shard"
	"kylin-go/flattable"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/progress"
	"kylin-go/metadata"
)

// A set is some of the sampled columns, a bit for each. A cuboid's id is one.
type set = metadata.CuboidID

// A Request says what to plan.
type Request struct {
	Range metadata.Range
	// Budget, unless 0, is the bytes within which cuboids are chosen.
	Budget  int64
	Queries []querylog.Statement
}

// A Plan is the forecast for one segment. Sizes are before compression.
type Plan struct {
	Cube       string `json:"cube"`
	SourceRows int64  `json:"source_rows"`
	// Exact tells that the rows were counted, not estimated.
	Exact      bool        `json:"exact"`
	Dimensions []Dimension `json:"dimensions"`
	// ChosenFrom, unless 0, is the number of cuboids from which the planner chose.
	ChosenFrom  int      `json:"chosen_from,omitempty"`
	Cuboids     []Cuboid `json:"cuboids"`
	Rows        int64    `json:"rows"`
	Bytes       int64    `json:"bytes"`
	RegionBytes []int64  `json:"region_bytes"`
	Advice      []Advice `json:"advice"`

	Queries   []Query             `json:"queries,omitempty"`
	NeverRead []metadata.CuboidID `json:"never_read,omitempty"`
}

// A Dimension is a row key column.
type Dimension struct {
	Column      string `json:"column"`
	Encoding    string `json:"encoding"`
	Width       int    `json:"width"`
	Cardinality int64  `json:"cardinality"`
}

// Make reads a range of the cube's source once, and plans the segment.
func Make(ctx context.Context, h *home.Home, cube *metadata.Cube, s *settings.Settings, req Request, step *progress.Step) (_ *Plan, err error) {
	all := cube.Cuboids
	if req.Budget > 0 { // A new choice is not bound by an old one.
		if all, err = cube.Rules.Set(); err != nil {
			return nil, err
		}
	}
	budget := h.Memory().Open()
	defer budget.Close()
	queries := readQueries(cube, req.Queries)
	w := workloadOf(queries)
	wanted := w.candidates(cube, req.Budget > 0)
	d, derivations, err := sample(ctx, h.WithMemory(budget), cube, s, req.Range, all, wanted, step)
	if err != nil {
		return nil, err
	}
	if d.SourceRows == 0 {
		return nil, fault.Invalid("the source of cube %s has no rows in %s, so there is nothing to plan from", cube.Name, req.Range)
	}
	p := &Plan{Cube: cube.Name, SourceRows: d.SourceRows, Exact: d.Exact, Queries: queries}
	built, err := p.chooseCuboids(d, all, s, req.Budget, w, wanted)
	if err != nil {
		return nil, err
	}
	step.Begin(0, "")
	d.Cuboids = all.IDs
	p.describe(d, built, settings.Regions(s, cube))
	a := newAdviser(d)
	switch {
	case req.Budget > 0 && (len(w) > 0 || len(cube.Instance.Segments) > 0):
		a.adviseCuboids("budget", "these groups give just the cuboids above", built.IDs, w, cube.Cuboids)
	case len(w) > 0:
		needed := slices.Sorted(maps.Keys(w.choose(d, wanted, math.MaxInt64)))
		a.adviseCuboids("queries", "these groups give just the cuboids that the queries need", needed, w, built)
	}
	p.Advice = a.advise(derivations, p)
	return p, nil
}

// sample reads the source, with the foreign keys that derived dimensions would need. It returns the design of all
// cuboids that the rules give, and the derivations that it can size. It sizes the wanted cuboids too.
func sample(ctx context.Context, h *home.Home, cube *metadata.Cube, s *settings.Settings, span metadata.Range, all *metadata.CuboidSet,
	wanted []set, step *progress.Step) (design estimate.Design, derivations []derivation, err error) {
	derivations = possibleDerivations(cube)
	var hosts []*metadata.Column
	for _, d := range derivations {
		hosts = append(hosts, d.hosts...)
	}
	columns := estimate.ColumnsOf(cube, hosts...)
	wide := *cube
	wide.FlatColumns = lists.AppendNew(slices.Clip(cube.FlatColumns), columns...)
	derivations = slices.DeleteFunc(derivations, func(d derivation) bool { return columns.Set(d.hosts...).Len() < len(d.hosts) })
	candidates := estimate.Candidates(cube, all)
	sets := slices.Concat(candidates, wanted, cube.Cuboids.IDs, derive(columns, all.IDs, derivations...))
	for _, d := range derivations {
		sets = append(sets, derive(columns, all.IDs, d)...)
	}
	sampler := estimate.NewSampler(&wide, columns, sets)
	if err := sampler.Reserve(h.Memory()); err != nil {
		return design, nil, err
	}
	sampler.Progress = step
	err = source.ReadAlike(ctx, h, &wide, s, span, func(table *flattable.Table, rows column.Source) (err error) {
		step.Expect(table.Rows, "rows")
		design, err = sampler.ReadAll(ctx, rows, h.Workers())
		return err
	})
	design.Cuboids = candidates
	return design, derivations, err
}

// chooseCuboids returns the cuboids that a build would make: all, or those that a budget leaves.
func (p *Plan) chooseCuboids(d estimate.Design, all *metadata.CuboidSet, s *settings.Settings, budget int64, w workload, wanted []set) (*metadata.CuboidSet, error) {
	var chosen map[set]int64
	switch {
	case budget > 0:
		least := d
		least.Cuboids = d.Required()
		if least.TotalBytes() > budget {
			return nil, fault.Invalid("the base cuboid of cube %s, with any mandatory ones, takes about %s: give a larger budget, or remove dimensions",
				d.Cube.Name, humanize.IBytes(uint64(least.TotalBytes())))
		}
		if len(w) > 0 { // The queries come first, and other cuboids get what room is left.
			chosen = w.choose(d, wanted, budget)
		}
		chosen = d.Choose(budget, settings.PlannerMinBenefit.Get(s), slices.Sorted(maps.Keys(chosen)))
		d.Cuboids = lists.SortedSet(slices.Concat(d.Cuboids, wanted))
	case estimate.PlansFirstBuild(d.Cube, s):
		chosen = d.FirstChoice(s)
	default:
		return all, nil
	}
	p.ChosenFrom = len(d.Cuboids)
	return metadata.PlannedCuboidSet(len(d.Key), chosen)
}

func (p *Plan) describe(d estimate.Design, built *metadata.CuboidSet, regions shard.Options) {
	for _, key := range d.Key {
		p.Dimensions = append(p.Dimensions, Dimension{key.ID, key.Encoding.String(), int(d.Width(key)), d.Cardinality(key.Column)})
	}
	sizes := map[set]int64{}
	p.Cuboids = Tree(d.Cube, built, func(id set) (int64, int64) { return int64(d.Distinct(id)), d.Bytes(id) })
	for _, c := range p.Cuboids {
		p.Rows += c.Rows
		p.Bytes += c.Bytes
		sizes[c.ID] = c.Bytes
	}
	shards := shard.NewPlan(sizes, regions)
	p.RegionBytes = make([]int64, shards.Regions)
	for id, size := range sizes {
		run := shards.Run(id)
		for offset := range run.Count {
			p.RegionBytes[run.At(offset)] += size / int64(run.Count)
		}
	}
	if len(p.Queries) == 0 {
		return
	}
	for i, q := range p.Queries {
		if q.Refusal == "" {
			p.Queries[i].Cuboid = built.Best(q.needed)
			p.Queries[i].Rows = int64(d.Distinct(p.Queries[i].Cuboid))
			delete(sizes, p.Queries[i].Cuboid)
		}
	}
	p.NeverRead = slices.Sorted(maps.Keys(sizes))
}

// Store makes the plan's cuboids those of its cube, which must have no segments.
func (p *Plan) Store(ctx context.Context, store metadata.Store) error {
	rows := map[set]int64{}
	for _, c := range p.Cuboids {
		rows[c.ID] = c.Rows
	}
	_, err := metadata.UpdateCube(ctx, store, p.Cube, func(c *metadata.CubeInstance) error {
		if err := CheckStorable(c); err != nil {
			return err
		}
		return c.SetPlannedCuboids(rows)
	})
	return err
}

// CheckStorable refuses a cube whose cuboids are fixed by its segments.
func CheckStorable(c *metadata.CubeInstance) error {
	if len(c.Segments) > 0 {
		return fault.Invalid("cube %s has segments, and all of a cube's segments have the same cuboids: "+
			"leave out --store, put the groups that the plan advises in its YAML, and run `kylin-go apply --rebuild`", c.Name)
	}
	return nil
}

// A Query is a statement of the user's, and the cuboid that it would read or why there is none.
type Query struct {
	Line    int               `json:"line"`
	SQL     string            `json:"sql"`
	Count   int               `json:"count"` // how often it was asked
	Cuboid  metadata.CuboidID `json:"cuboid,omitempty"`
	Rows    int64             `json:"rows,omitempty"`
	Refusal string            `json:"refusal,omitempty"`

	needed set
}

func readQueries(cube *metadata.Cube, statements []querylog.Statement) (queries []Query) {
	for _, statement := range statements {
		q := Query{Line: statement.Line, SQL: statement.SQL, Count: statement.Count}
		reads, err := query.Reads(cube, q.SQL, statement.Parameters...)
		if err != nil {
			q.Refusal = err.Error()
			queries, reads = append(queries, q), nil
		}
		for _, read := range reads { // A nested query stands once for each of its scans.
			q.needed = read.Needed
			queries = append(queries, q)
		}
	}
	return queries
}
