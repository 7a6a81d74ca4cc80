package plan

import (
	"slices"

	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/sql"
	"kylin-go/internal/sql/exec"
)

// A join is a table or a subquery, and how it is joined to those before it.
type join struct {
	sql.Table
	kind        exec.JoinKind
	correlated  bool
	hasExtremes bool // keepExtremes has grouped it
}

// A blockPlanner plans a SELECT that has no window or grouping set, and no subquery after its grouping.
type blockPlanner struct {
	*planner
	used         []string    // the columns that it reads
	inner, outer []join      // the outer joins are in their order, and come after the inner ones
	conditions   []*sql.Node // of WHERE and the inner joins
	subqueries   []subquery
}

const maxJoins = 100

func (p *planner) block(s *sql.Select) (exec.Relation, error) {
	b := &blockPlanner{planner: p, used: freeColumns(s.Expressions()...)}
	b.addTables(s.From)
	b.conditions = append(b.conditions, s.Where.Conjuncts()...)
	s, err := b.replaceSubqueries(s)
	if err != nil {
		return nil, err
	}
	if len(b.inner)+len(b.outer) > maxJoins {
		return nil, fault.Invalid("the SQL is too complex: one SELECT has over %d tables and subqueries", maxJoins)
	}
	s.From = b.takeTables(s)
	b.pushDown()
	for i := range b.outer {
		s = b.groupBefore(&b.outer[i], s)
	}
	joins := b.orderJoins(s.From)
	s.Where = sql.And(b.conditions...)
	return b.build(s, joins)
}

// addTables adds a chain of joins, as inner and left ones.
func (b *blockPlanner) addTables(tables []sql.Table) {
	for i, t := range slices.Backward(tables) {
		if !t.Right {
			continue
		}
		head := []sql.Table{t, {Nested: tables[:i], Left: true, On: t.On}}
		head[0].Left, head[0].Right, head[0].On = false, false, nil
		if t.Left {
			head = []sql.Table{b.fullJoin(tables[:i], head[:1], t.On)}
		}
		tables = append(head, tables[i+1:]...)
		break
	}
	for _, t := range tables {
		for len(t.Nested) == 1 {
			inner := t.Nested[0]
			inner.Left, inner.On = t.Left, t.On
			t = inner
		}
		if t.Left {
			b.outer = append(b.outer, join{Table: t, kind: exec.Left})
			continue
		}
		if t.Nested != nil {
			b.addTables(t.Nested)
		} else {
			b.inner = append(b.inner, join{Table: sql.Table{Database: t.Database, Name: t.Name, Alias: t.Alias, Query: t.Query, Columns: t.Columns}})
		}
		b.conditions = append(b.conditions, t.On.Conjuncts()...)
	}
}

// asQuery returns a subquery with the columns of some tables that the block uses, under the same names.
func (b *blockPlanner) asQuery(tables ...sql.Table) sql.Table {
	names := lists.Filter(b.used, func(name string) bool { return defines(tables, name) })
	items := itemsFor(columnsOf(names)...)
	if len(names) == 0 {
		names, items = b.newNames(1), itemsFor(one)
	}
	return sql.Table{Query: selectFrom(items, tables...), Columns: names}
}

// fullJoin is a left join, followed by the rows on the right that have no partner.
func (b *blockPlanner) fullJoin(left, right []sql.Table, on *sql.Node) sql.Table {
	l, r := b.asQuery(left...), b.asQuery(right...)
	l.Query, r.Query = &shared{query: l.Query, readers: 2}, &shared{query: r.Query, readers: 2}
	partners := selectFrom(itemsFor(one), l)
	partners.Where = on
	unmatched := selectFrom(itemsFor(append(slices.Repeat([]*sql.Node{null}, len(l.Columns)), columnsOf(r.Columns)...)...), r)
	unmatched.Where = not(sql.Call(sql.OpExists, &sql.Node{Op: sql.OpSubquery, Query: partners}))
	names := slices.Concat(l.Columns, r.Columns)
	r.Left, r.On = true, on
	return sql.Table{Query: unionAll(selectFrom(itemsFor(columnsOf(names)...), l, r), unmatched), Columns: names}
}

func isTable(j join) bool { return j.Name != "" }

// equatesColumns reports whether a condition could be a key of a model's join.
func equatesColumns(n *sql.Node) bool {
	return n.Op == "=" && n.Args[0].Op == sql.OpColumn && n.Args[1].Op == sql.OpColumn
}

// takeConnected removes and returns the first inner table, with all that conditions tie to it.
func (b *blockPlanner) takeConnected() (tables []sql.Table) {
	isTied := func(j join) bool {
		return isTable(j) && (tables == nil || slices.ContainsFunc(b.conditions, func(n *sql.Node) bool {
			columns := n.Columns()
			return slices.ContainsFunc(columns, func(name string) bool { return defines(tables, name) }) &&
				slices.ContainsFunc(columns, func(name string) bool { return defines([]sql.Table{j.Table}, name) })
		}))
	}
	for i := slices.IndexFunc(b.inner, isTied); i >= 0; i = slices.IndexFunc(b.inner, isTied) {
		tables, b.inner = append(tables, b.inner[i].Table), slices.Delete(b.inner, i, i+1)
	}
	return tables
}

// takeTables removes and returns the tables that the catalog reads together: connected ones, by preference
// those that s aggregates. Other tables become subqueries.
func (b *blockPlanner) takeTables(s *sql.Select) (tables []sql.Table) {
	var groups [][]sql.Table
	for slices.ContainsFunc(b.inner, isTable) {
		groups = append(groups, b.takeConnected())
	}
	chosen := max(0, slices.IndexFunc(groups, func(tables []sql.Table) bool {
		return sql.Find(func(n *sql.Node) bool {
			return n.IsAggregate() && slices.ContainsFunc(n.Columns(), func(name string) bool { return defines(tables, name) })
		}, append(outputsOf(s), s.Having)...) != nil
	}))
	for i, group := range groups {
		if i == chosen {
			tables = group
		} else {
			b.inner = append(b.inner, join{Table: b.asQuery(group...)})
		}
	}
	var rest []join
	for _, j := range b.outer {
		if isTable(j) && len(tables) > 0 && readsOnly(j.On, append(tables, j.Table)...) && lists.All(j.On.Conjuncts(), equatesColumns) {
			tables = append(tables, j.Table)
			continue
		}
		if j.Query == nil {
			on := j.On
			j.Left, j.On = false, nil
			j.Table = b.asQuery(j.Table)
			j.On = on
		}
		rest = append(rest, j)
	}
	b.outer = rest
	return tables
}

// orderJoins puts next an inner join that has a key, if there is one, and gives it the conditions that it completes.
func (b *blockPlanner) orderJoins(tables []sql.Table) (joins []join) {
	before := slices.Clone(tables)
	for len(b.inner) > 0 {
		completes := func(n *sql.Node, j join) bool {
			return readsOnly(n, append(before, j.Table)...) && !readsOnly(n, before...)
		}
		i := max(0, slices.IndexFunc(b.inner, func(j join) bool {
			return slices.ContainsFunc(b.conditions, func(n *sql.Node) bool {
				sides, _ := n.Equated()
				return sides != nil && completes(n, j) && !readsOnly(n, j.Table)
			})
		}))
		j := b.inner[i]
		if len(before) > 0 {
			j.On = sql.And(lists.Filter(b.conditions, func(n *sql.Node) bool { return completes(n, j) })...)
			b.conditions = slices.DeleteFunc(b.conditions, func(n *sql.Node) bool { return completes(n, j) })
		}
		joins, before, b.inner = append(joins, j), append(before, j.Table), slices.Delete(b.inner, i, i+1)
	}
	return append(joins, b.outer...)
}

// build plans the joined subqueries, and has the catalog plan the rest.
func (b *blockPlanner) build(s *sql.Select, joins []join) (exec.Relation, error) {
	available := slices.Clone(s.From)
	var err error
	rename := func(n *sql.Node) *sql.Node {
		switch {
		case n.Op != sql.OpColumn || defines(s.From, n.Text):
			return nil
		case !defines(available, n.Text) && err == nil:
			err = sql.Unsupported("%s cannot be used here: a subquery can read the query just around it, only in its WHERE, "+
				"and not the table that an outer join's ON adds", n.Text)
		}
		return sql.Column(exec.SourceName(n.Text))
	}
	used := freeColumns(append(s.Expressions(), lists.Map(joins, func(j join) *sql.Node { return j.On })...)...)
	var block Block
	for i, j := range joins {
		t := b.prune(j.Table, used)
		relation, err := b.query(t.Query)
		if err == nil && j.hasExtremes {
			err = checkExtremes(relation)
		}
		if err != nil {
			return nil, err
		}
		source := exec.Source{Relation: relation, Names: lists.Map(t.Columns, exec.SourceName)}
		if available = append(available, t); i == 0 && len(s.From) == 0 && j.kind == exec.Inner {
			block.Input = &source
		} else {
			block.Joins = append(block.Joins, exec.Join{Source: source, Kind: j.kind, On: rewrite(j.On, rename), Correlated: j.correlated})
		}
	}
	block.Select = rewriteOutputs(s, rename)
	block.Where, block.Having = rewrite(s.Where, rename), rewrite(s.Having, rename)
	block.GroupBy = lists.Map(s.GroupBy, func(n *sql.Node) *sql.Node { return rewrite(n, rename) })
	if err != nil {
		return nil, err
	}
	return b.catalog.Plan(block)
}
