package plan

import (
	"cmp"
	"slices"
	"strings"

	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/sql"
	"kylin-go/internal/sql/exec"
)

// A subquery is a scalar, EXISTS or IN subquery that has become joins, and the expression for its value.
type subquery struct{ node, value *sql.Node }

// replaceSubqueries turns the subqueries in the block's expressions into outer joins, which keep the number of rows.
func (b *blockPlanner) replaceSubqueries(s *sql.Select) (_ *sql.Select, err error) {
	// Where only TRUE counts, IN need not tell FALSE from NULL.
	var value func(n *sql.Node, onlyTrue bool) *sql.Node
	replace := func(n *sql.Node) *sql.Node { return value(n, false) }
	value = func(n *sql.Node, onlyTrue bool) *sql.Node {
		if !isSubquery(n) && n.Op != sql.OpExists && n.Op != sql.OpInQuery {
			return nil
		}
		if known := lists.Find(b.subqueries, func(s subquery) bool { return s.node.Equal(n) }); known.node != nil {
			return known.value
		}
		q := n.Query
		var operands []*sql.Node
		if !isSubquery(n) {
			q = n.Args[len(n.Args)-1].Query
		}
		if n.Op == sql.OpInQuery {
			if operands = []*sql.Node{rewrite(n.Args[0], replace)}; operands[0].Op == sql.OpRow {
				operands = operands[0].Args
			}
		}
		out, ownErr := b.subquery(n.Op, q, operands, onlyTrue)
		if err = cmp.Or(err, ownErr); err != nil {
			return null
		}
		if out = rewrite(out, replace); !onlyTrue {
			b.subqueries = append(b.subqueries, subquery{n, out})
		}
		return out
	}
	condition := func(n *sql.Node) *sql.Node {
		if out := value(n, true); out != nil {
			return out
		}
		return rewrite(n, replace)
	}
	outer := b.outer
	b.outer = nil
	for _, j := range outer {
		j.On = sql.And(lists.Map(j.On.Conjuncts(), condition)...)
		b.outer = append(b.outer, j)
	}
	b.conditions = lists.Map(b.conditions, condition)
	out := rewriteOutputs(s, replace)
	out.GroupBy = lists.Map(s.GroupBy, func(n *sql.Node) *sql.Node { return rewrite(n, replace) })
	out.Having = rewrite(s.Having, replace)
	return out, err
}

// A correlated is a subquery taken apart: a query that reads no outer column, and what ties its rows to an outer row.
type correlated struct {
	table  sql.Table
	on     *sql.Node
	values []*sql.Node // the subquery's columns, in terms of the table's and the outer row's
	// exists is set if the subquery aggregates all its rows into one. It tells whether that one passes HAVING.
	exists *sql.Node
}

func (b *blockPlanner) subquery(op string, q sql.Query, operands []*sql.Node, onlyTrue bool) (*sql.Node, error) {
	width := max(len(operands), 1)
	if op == sql.OpExists {
		width = 0
	} else if n := len(itemsOf(q)); n != width {
		return nil, fault.Invalid("a subquery has %d columns where %d are wanted", n, width)
	}
	c, err := b.decorrelate(q, width)
	if err != nil {
		return nil, err
	}
	first := len(b.outer)
	defer func() {
		for i := first; i < len(b.outer); i++ {
			b.outer[i].correlated = c.on != nil
		}
	}()
	var equalities []*sql.Node
	for i, x := range operands {
		equalities = append(equalities, sql.Call("=", x, c.values[i]))
	}
	if c.exists != nil {
		c.table.On = c.on
		b.outer = append(b.outer, join{Table: c.table, kind: exec.Single})
		switch op {
		case sql.OpExists:
			return sql.Call("<=>", c.exists, isTrue), nil
		case sql.OpInQuery:
			return sql.Call("case", c.exists, sql.And(equalities...), isFalse), nil
		}
		return sql.Call("case", c.exists, c.values[0], null), nil
	}
	switch {
	case op == sql.OpSubquery:
		return b.joinValue(c.table, c.on, exec.Single, c.values[0]), nil
	case op == sql.OpExists || onlyTrue:
		return b.exists(c.table, and(c.on, sql.And(equalities...))), nil
	}
	// Without a match, IN is NULL if some row might be equal but for its NULLs.
	if s, ok := c.table.Query.(*sql.Select); !ok || !isPlain(s) {
		c.table.Query = &shared{query: c.table.Query, readers: 2}
	}
	mightEqual := lists.Map(equalities, func(n *sql.Node) *sql.Node { return sql.Call("coalesce", n, isTrue) })
	if len(operands) == 1 { // This form needs only a row or two for each key.
		mightEqual[0] = sql.Call("or", sql.IsNull(operands[0]), sql.IsNull(c.values[0]))
	}
	return sql.Call("case", b.exists(c.table, and(c.on, sql.And(equalities...))), isTrue,
		b.exists(c.table, and(c.on, sql.And(mightEqual...))), null, isFalse), nil
}

// exists joins t, and returns whether a row of it meets the condition.
func (b *blockPlanner) exists(t sql.Table, on *sql.Node) *sql.Node {
	return not(sql.IsNull(b.joinValue(t, on, exec.First, one)))
}

// joinValue joins just what a condition and a value need of t. It returns the value, which is NULL where there is no partner.
func (b *blockPlanner) joinValue(t sql.Table, on *sql.Node, kind exec.JoinKind, value *sql.Node) *sql.Node {
	needed := &projection{planner: b.planner}
	lift := func(n *sql.Node) *sql.Node {
		if len(n.Columns()) == 0 && n != one || !readsOnly(n, t) {
			return nil
		}
		return needed.add(n)
	}
	on = rewrite(on, lift)
	if readsOnly(value, t) && len(value.Columns()) > 0 || value == one {
		value = lift(value)
	} else {
		value = sql.Call("case", sql.IsNull(lift(one)), null, rewrite(value, lift))
	}
	s := selectFrom(itemsFor(needed.values...), t)
	switch {
	case on == nil && kind == exec.First:
		s.Limit = 1
	case on == nil: // Two rows are enough for the error.
		s.Limit = 2
	case kind == exec.First:
		s.Distinct = true
	}
	j := join{Table: sql.Table{Query: merged(s), Columns: needed.names, On: on}, kind: kind}
	if kind == exec.First {
		b.keepExtremes(&j)
	}
	b.outer = append(b.outer, j)
	return value
}

// groupKey equates a key of a subquery's groups with an outer value.
func groupKey(own, outer *sql.Node, nullsMatch bool) *sql.Node {
	key := &sql.Node{Op: "=", Text: exec.GroupKey, Args: []*sql.Node{own, outer}}
	if nullsMatch {
		key.Op = "<=>"
	}
	return key
}

// merged flattens the one subquery of s, if that is plain.
func merged(s *sql.Select) *sql.Select {
	t := s.From[0]
	inner, ok := t.Query.(*sql.Select)
	if !ok || !isPlain(inner) {
		return s
	}
	out := rewriteOutputs(s, func(n *sql.Node) *sql.Node {
		if n.Op != sql.OpColumn {
			return nil
		}
		return inner.Items[slices.Index(t.Columns, n.Text)].Expr
	})
	out.From, out.Where = inner.From, inner.Where
	return out
}

// decorrelate takes apart a subquery, of whose columns the first few are wanted.
func (b *blockPlanner) decorrelate(q sql.Query, width int) (c correlated, _ error) {
	outside := freeColumns(&sql.Node{Query: q})
	if len(outside) == 0 {
		c.table = b.derived(q)
		c.values = columnsOf(c.table.Columns[:width])
		return c, nil
	}
	errCorrelation := sql.Unsupported("a subquery reads %s of the query around it in a way that is not supported: "+
		"write a condition in its WHERE, and an equality if it groups; it cannot have LIMIT, windows or set operations", outside[0])
	s, ok := q.(*sql.Select)
	if !ok || hasWindows(s) || hasGroupingSets(s) || hasLimit(s) && (width > 0 || s.Limit == 0 || s.Offset > 0) {
		return c, errCorrelation
	}
	isOuter := func(name string) bool { return slices.Contains(outside, name) }
	readsOuter := func(n *sql.Node) bool { return slices.ContainsFunc(freeColumns(n), isOuter) }
	conditions := s.Where.Conjuncts()
	from := slices.Clone(s.From)
	for i, t := range from { // Without outer joins after it, ON is like WHERE.
		if !t.Left && !slices.ContainsFunc(from[i:], func(t sql.Table) bool { return t.Right }) {
			conditions, from[i].On = append(conditions, t.On.Conjuncts()...), nil
		}
	}
	inner, own := selectFrom(nil, from...), &projection{planner: b.planner}
	inner.Where = sql.And(lists.Filter(conditions, func(n *sql.Node) bool { return !readsOuter(n) })...)
	// The inner query computes the largest parts that read no outer column.
	grouped, whole := s.IsGrouped(), s.IsGrouped() && len(s.GroupBy) == 0
	lift := func(n *sql.Node) *sql.Node {
		switch {
		case n.IsAggregate() && whole && strings.Contains(n.Op, "count"): // Of no rows, it is 0.
			return sql.Call("coalesce", own.add(n), zero)
		case n.IsAggregate(), !whole && len(freeColumns(n)) > 0 && !readsOuter(n):
			return own.add(n)
		}
		return nil
	}
	for _, n := range lists.Filter(conditions, readsOuter) {
		if sql.Find(isSubquery, n) != nil {
			return c, errCorrelation
		}
		if !grouped {
			c.on = and(c.on, rewrite(n, lift))
			continue
		}
		sides, nullsMatch := n.Equated()
		if sides != nil && readsOuter(sides[0]) {
			sides = []*sql.Node{sides[1], sides[0]}
		}
		if !slices.ContainsFunc(n.Columns(), func(name string) bool { return !isOuter(name) }) {
			c.on = and(c.on, n)
		} else if sides == nil || readsOuter(sides[0]) || !lists.All(sides[1].Columns(), isOuter) {
			return c, errCorrelation
		} else {
			inner.GroupBy = append(inner.GroupBy, sides[0])
			c.on = and(c.on, groupKey(own.add(sides[0]), sides[1], nullsMatch))
		}
	}
	inner.GroupBy = append(inner.GroupBy, s.GroupBy...)
	c.values = lists.Map(s.Items[:width], func(item sql.Item) *sql.Node { return rewrite(item.Expr, lift) })
	if having := rewrite(s.Having, lift); whole {
		c.exists = cmp.Or(having, isTrue)
	} else {
		c.on = and(c.on, having)
	}
	own.add(one)
	if inner.Items = itemsFor(own.values...); grouped && len(inner.GroupBy) == 0 {
		inner.Having = isTrue
	}
	inner.Distinct = s.Distinct && !whole
	c.table = sql.Table{Query: inner, Columns: own.names}
	if len(freeColumns(&sql.Node{Query: inner})) > 0 || sql.Find(isSubquery, append(c.values, c.on)...) != nil {
		return c, errCorrelation
	}
	return c, nil
}
