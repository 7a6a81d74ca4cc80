// Package rewrite expresses a query's aggregates in terms of a cube's stored measures, or says what the cube lacks.
package rewrite

import (
	"cmp"
	"slices"

	"kylin-go/app/query/scan"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/sql"
	"kylin-go/internal/sql/exec"
	"kylin-go/internal/sql/group"
	"kylin-go/metadata"
)

// An Accuracy says how an answer may differ from SQL's.
type Accuracy struct {
	Estimates []string // the measures used that are not exact
	Warnings  []string // the reasons for estimates that the SQL does not ask for
	Notes     []string // where NULL may have been taken for 0
}

// measures tells what an input's columns and measures can give.
// It keeps its first error, and goes on with NULL in the place of what failed.
type measures struct {
	*scan.Filtered
	groups   *exec.Grouping
	accuracy *Accuracy
	readable map[*sql.Node]bool // caches perRow
	err      error
}

func (p *measures) refuse(format string, args ...any) *sql.Node {
	p.err = cmp.Or(p.err, fault.Invalid(format, args...))
	return null
}

// add returns the column of an aggregate of the input.
func (p *measures) add(name string, start group.Constructor, args ...*sql.Node) (n *sql.Node) {
	if p.err == nil {
		n, p.err = p.groups.Add(name, start, args...)
	}
	return cmp.Or(n, null)
}

var (
	zero = sql.Leaf(sql.OpNumber, "0")
	one  = sql.Leaf(sql.OpNumber, "1")
	null = sql.Leaf(sql.OpNull, "")
)

// find returns the stored measure of a kind whose parameters are the given columns, in any order, or -1.
func (p *measures) find(kind metadata.MeasureKind, args ...*sql.Node) int {
	if p.Rows != scan.CuboidRows {
		return -1
	}
	return slices.IndexFunc(p.Cube.Measures, func(m metadata.Measure) bool {
		return m.Kind == kind && len(m.Columns) == len(args) && lists.All(m.Columns, func(c *metadata.Column) bool {
			return slices.ContainsFunc(args, p.Column(c).Equal)
		}) && (p.groups.Call.Text != exec.Unasked || p.AgreesWithRows(m))
	})
}

// mapBranches applies result to e or, if e is a CASE that needs measures, to each of its results.
func (p *measures) mapBranches(e *sql.Node, result func(*sql.Node) *sql.Node) *sql.Node {
	if e.Op != "case" || p.perRow(e) {
		return result(e)
	}
	args := slices.Clone(e.Args)
	for i, arg := range args {
		if i%2 == 1 || i == len(args)-1 { // Compiling a condition checks that it reads only dimensions.
			args[i] = p.mapBranches(arg, result)
		}
	}
	return sql.Call("case", args...)
}

// total adds up a value of each input row.
func (p *measures) total(part *sql.Node) *sql.Node { return p.add("sum", group.Sum, part) }

// require makes the query fail unless a condition holds in every input row that passes the filter.
func (p *measures) require(condition *sql.Node, reason string) {
	violated := sql.Call("not", sql.Call("<=>", condition, sql.Leaf(sql.OpBoolean, "true")))
	p.add("require", group.CheckedSum(func(violations int64) bool { return violations == 0 }, fault.Invalid("%s", reason)), violated)
}

// perRow reports whether e can be computed from an input row, without any measure.
func (p *measures) perRow(e *sql.Node) bool {
	if e.Op == sql.OpColumn {
		return p.Has(e.Text)
	}
	yes, known := p.readable[e]
	if !known {
		yes = lists.All(e.Args, p.perRow)
		p.readable[e] = yes
	}
	return yes
}

// needPerRow returns e if it is perRow, and otherwise says what to add to the cube.
func (p *measures) needPerRow(e *sql.Node, function string) *sql.Node {
	missing := slices.DeleteFunc(e.Columns(), p.Has)
	switch {
	case len(missing) == 0:
		return e
	case e.Op == sql.OpColumn:
		return p.refuse("no measure holds it; add the measure %s(%s), or that column as a dimension", function, e)
	}
	return p.refuse("it does not follow from the stored measures; add %s as a dimension, or the measure %s(%.200s)", missing[0], function, e)
}

// heldNulls reports whether a segment that is read records a NULL in a column.
func (p *measures) heldNulls(identity string) bool {
	return slices.ContainsFunc(p.Segments, func(s *metadata.Segment) bool {
		columns, _ := s.NullColumns()
		return slices.Contains(columns, identity)
	})
}

// record returns what the segments that are read say of a measure, taken together.
func (p *measures) record(m metadata.Measure) (all metadata.MeasureRecord) {
	for _, s := range p.Segments {
		r, _ := p.Cube.MeasureRecord(s, m)
		all = all.Union(r)
	}
	return all
}

// mayHoldNulls reports whether a column may have held a NULL in a segment that is read.
func (p *measures) mayHoldNulls(identity string) bool {
	e := sql.Column(identity)
	return max(p.find(metadata.Sum, e), p.find(metadata.Min, e), p.find(metadata.Max, e)) < 0 || !p.RecordsNulls() || p.heldNulls(identity)
}

func when(condition, then, otherwise *sql.Node) *sql.Node {
	return sql.Call("case", condition, then, otherwise)
}

func isCoalesce(e *sql.Node) bool { return e.Op == "coalesce" || e.Op == "nvl" || e.Op == "ifnull" }

func orZero(n *sql.Node) *sql.Node { return sql.Call("coalesce", n, zero) }
