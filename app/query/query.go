// Package query answers SQL, in Kylin's dialect, from stored cubes.
//
// Package plan makes a tree of operators of a nested query, whose leaves are SELECTs on tables. For each of those,
// Prepare makes a plan on every cube that has the tables, and picks the best. Package match relates FROM and WHERE to
// the cube's rows, rewrite turns aggregates into measures, and scan picks the cuboid. Run sends the scan's rows
// through an exec.Pipeline, which joins, filters, groups and sorts them.
package query

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"kylin-go/app/home"
	"kylin-go/app/home/settings"
	"kylin-go/app/segment"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/parallel"
	"kylin-go/internal/sql"
	"kylin-go/internal/sql/exec"
	"kylin-go/internal/sql/plan"
	"kylin-go/metadata"
)

// Options narrow the choice of cube and bound the work. All may be left out.
type Options struct {
	Project, Cube string
	// Offset and Limit apply on top of the SQL's own. A Limit of 0 is none.
	Offset, Limit int64
	// DefaultOffset and DefaultLimit apply only where the SQL has none.
	DefaultOffset, DefaultLimit int64
	// Parameters are the values of the SQL's ?, in order.
	Parameters []Parameter
	// Describe tells that the query will not run, so that its parameters may be left out.
	Describe bool
	// Cache, unless nil, keeps the cubes' definitions for later queries in the same home.
	Cache *Cache
	// LargeRows, unless 0, is the number of rows from which a cuboid is read in parts, and its groups are not put in order.
	LargeRows int64
}

// A Query is planned against the segments that were READY when it was prepared. It belongs to one goroutine.
type Query struct {
	home   *home.Home
	opts   Options
	root   exec.Relation
	leaves []*leaf // those that read a cube

	readers       map[*metadata.Cube]*segment.Reader // They hold nothing themselves.
	rows, spilled int64                              // of the last run
}

// Prepare plans a query. If no cube can answer it, the error says why, and is marked fault.ErrInvalid.
func Prepare(ctx context.Context, h *home.Home, sqlText string, opts Options) (q *Query, err error) {
	err = parallel.Recover(func() error {
		q, err = prepare(ctx, h, sqlText, opts)
		return err
	})
	return q, err
}

func prepare(ctx context.Context, h *home.Home, sqlText string, opts Options) (*Query, error) {
	parsed, err := parse(sqlText, opts)
	if err != nil {
		return nil, err
	}
	q := &Query{home: h, opts: opts}
	now := time.Now().In(settings.TimeZone.Get(h.Settings))
	load := sync.OnceValues(func() (chooser, error) { // A query without tables needs no metadata.
		cubes, broken, err := loadCubes(ctx, h, opts)
		return chooser{cubes, broken, h, now}, err
	})
	return q, q.plan(parsed, now, load, func(c chooser, b plan.Block) (*leaf, error) { return c.choose(ctx, b) })
}

// parse reads a query, with the options' parameters, offset and limit.
func parse(sqlText string, opts Options) (sql.Query, error) {
	values, err := literals(opts.Parameters)
	if err != nil {
		return nil, err
	}
	if opts.Describe && len(values) == 0 {
		values = sql.Placeholders(sqlText)
	}
	parsed, err := sql.ParseQuery(sqlText, values...)
	if err != nil {
		return nil, err
	}
	parsed, s := sql.Outermost(parsed)
	if s.Offset == 0 {
		skip(s, opts.DefaultOffset)
	}
	if s.Limit < 0 {
		limit(s, opts.DefaultLimit)
	}
	skip(s, opts.Offset)
	limit(s, opts.Limit)
	return parsed, nil
}

func skip(s *sql.Select, rows int64) {
	rows = min(max(rows, 0), math.MaxInt64-s.Offset)
	s.Offset += rows
	if s.Limit >= 0 {
		s.Limit = max(s.Limit-rows, 0)
	}
}

func limit(s *sql.Select, rows int64) {
	if rows > 0 && (s.Limit < 0 || rows < s.Limit) {
		s.Limit = rows
	}
}

// Columns describes the result.
func (q *Query) Columns() []column.Field { return q.root.Columns() }

// Warning is what the user should know before trusting the answer, or empty.
func (q *Query) Warning() string {
	return strings.Join(q.collect(func(l *leaf) []string { return []string{l.coverage.Behind} }), "; ")
}

// collect returns the distinct texts that the leaves have.
func (q *Query) collect(texts func(*leaf) []string) []string {
	all := lists.SortedSet(slices.Concat(lists.Map(q.leaves, texts)...))
	return append([]string{}, slices.DeleteFunc(all, func(text string) bool { return text == "" })...)
}

// EstimateNotice says why the last run's answer is an estimate. It is empty if the answer is exact,
// or if the SQL asks for each estimate by name, as APPROX_COUNT_DISTINCT does.
func (q *Query) EstimateNotice() string {
	warnings := q.collect(func(l *leaf) []string { return l.accuracy.Warnings })
	if len(warnings) == 0 {
		return ""
	}
	return "the answer is an estimate: " + strings.Join(warnings, "; ")
}

// Run yields the result's rows, in order and one batch at a time. A batch is valid only during the call.
// An error from yield ends the query and is returned, and so is a panic in any of the query's goroutines.
func (q *Query) Run(ctx context.Context, yield func(*column.Batch) error) error {
	q.rows, q.readers = 0, map[*metadata.Cube]*segment.Reader{}
	whole := q.home.Memory()
	budget := whole.Child(cmp.Or(settings.QueryMemory.Get(q.home.Settings), whole.Limit()/2))
	defer budget.Close()
	env := exec.NewEnv(budget, q.home.TempDir)
	defer env.Close()
	defer func() { q.spilled = env.Spilled() }()
	count := func(b *column.Batch) error {
		q.rows += int64(b.Len)
		return yield(b)
	}
	return parallel.Recover(func() error { return q.root.Run(ctx, env, count) })
}
