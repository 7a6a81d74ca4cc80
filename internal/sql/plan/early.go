package plan

import (
	"errors"
	"slices"

	"kylin-go/internal/base/lists"
	"kylin-go/internal/sql"
	"kylin-go/internal/sql/exec"
)

// A joined subquery may be aggregated early, by the join's keys. It then has fewer rows to join, and can be read from measures.
// If a query cannot be planned that way, it is planned as it is written.

// unasked returns a call of an aggregate that the SQL does not have.
func unasked(op string, arg *sql.Node) *sql.Node {
	return &sql.Node{Op: op, Text: exec.Unasked, Args: []*sql.Node{arg}}
}

// groupBefore aggregates the right side of a left join, if the aggregates of s read only that and nothing else needs its rows.
// It returns s in terms of the partial results.
func (b *blockPlanner) groupBefore(j *join, s *sql.Select) *sql.Select {
	if inner, ok := j.Query.(*sql.Select); !ok || !isPlain(inner) || j.kind != exec.Left || b.asWritten {
		return s
	}
	readsJoined := func(n *sql.Node) bool {
		return slices.ContainsFunc(freeColumns(n), func(name string) bool { return slices.Contains(j.Columns, name) })
	}
	own := &projection{planner: b.planner}
	on := lists.Map(j.On.Conjuncts(), func(n *sql.Node) *sql.Node {
		sides, nullsMatch := n.Equated()
		for i, side := range sides {
			if readsJoined(side) && readsOnly(side, j.Table) && !readsJoined(sides[1-i]) {
				return groupKey(own.add(side), sides[1-i], nullsMatch)
			}
		}
		return n
	})
	keys, fits, computes := len(own.values), true, false
	combine := func(n *sql.Node) *sql.Node {
		if !n.IsAggregate() {
			return nil
		}
		if n.Distinct || len(n.Args) != 1 || !readsOnly(n, j.Table) || !passesNulls(n.Args[0]) {
			fits = false
			return n
		}
		computes = computes || n.Args[0].Op != sql.OpColumn
		switch partial := unasked(n.Op, n.Args[0]); n.Op {
		case "count":
			return sql.Call("coalesce", sql.Call("sum", own.add(partial)), zero)
		case "sum", "min", "max":
			return sql.Call(n.Op, own.add(partial))
		}
		fits = false
		return n
	}
	out := rewriteOutputs(s, combine)
	out.Having = rewrite(s.Having, combine)
	others := slices.Concat(on, outputsOf(out), out.GroupBy, []*sql.Node{out.Having}, b.conditions)
	for i := range b.outer {
		if other := &b.outer[i]; other != j {
			others = append(others, other.On)
		}
	}
	if !fits || keys == 0 || len(own.values) == keys || slices.ContainsFunc(others, readsJoined) {
		return s
	}
	grouped := merged(selectFrom(itemsFor(own.values...), sql.Table{Query: j.Query, Columns: j.Columns}))
	grouped.GroupBy = valuesOf(grouped.Items[:keys])
	*j = join{Table: sql.Table{Query: grouped, Columns: own.names, On: sql.And(on...)}, kind: exec.Single}
	b.groupedEarly, b.computesEarly = true, b.computesEarly || computes
	return out
}

// passesNulls reports whether n is sure to be NULL if all its columns are, as in a row without a partner.
func passesNulls(n *sql.Node) bool {
	return n.Op == sql.OpColumn || slices.Contains([]string{"+", "-", "*", "neg"}, n.Op) && slices.ContainsFunc(n.Args, passesNulls)
}

// keepExtremes takes the join of an EXISTS. If only an inequality reads some column of it, no value of that
// matters but the least and the greatest. So it groups by the other columns, and keeps just those.
func (b *blockPlanner) keepExtremes(j *join) {
	conditions, s := j.On.Conjuncts(), j.Query.(*sql.Select)
	for i, n := range conditions {
		if sql.Mirrored[n.Op] == "" || n.Op == "=" || b.asWritten {
			continue
		}
		op, own, other := n.Op, n.Args[0], n.Args[1]
		if own.Op != sql.OpColumn || !slices.Contains(j.Columns, own.Text) {
			op, own, other = sql.Mirrored[op], other, own
		}
		at, rest := slices.Index(j.Columns, own.Text), slices.Delete(slices.Clone(conditions), i, i+1)
		if own.Op != sql.OpColumn || at < 0 || slices.Contains(freeColumns(append(rest, other)...), own.Text) {
			continue
		}
		value := s.Items[at].Expr
		s.Distinct, s.Items, j.Columns = false, slices.Delete(s.Items, at, at+1), slices.Delete(j.Columns, at, at+1)
		s.GroupBy = slices.DeleteFunc(valuesOf(s.Items), one.Equal)
		var either []*sql.Node
		for _, extreme := range decidingExtremes[op] {
			name := b.newNames(1)[0]
			s.Items, j.Columns = append(s.Items, sql.Item{Expr: unasked(extreme, value)}), append(j.Columns, name)
			either = append(either, sql.Call(op, sql.Column(name), other))
		}
		j.On = and(append(rest, sql.Call("or", append(either, isFalse)...))...)
		j.hasExtremes, b.groupedEarly = true, true
		return
	}
}

var decidingExtremes = map[string][]string{"<": {"min"}, "<=": {"min"}, ">": {"max"}, ">=": {"max"}, "<>": {"min", "max"}}

// checkExtremes fails unless the extremes, which are the last columns of r, can stand for all values.
// Those of texts cannot: they may be compared as numbers, which have another order.
func checkExtremes(r exec.Relation) error {
	if columns := r.Columns(); columns[len(columns)-1].Type.IsBytes() {
		return errors.New("the extremes do not decide the comparison")
	}
	return nil
}
