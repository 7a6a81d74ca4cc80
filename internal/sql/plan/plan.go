// Package plan turns a nested query into a tree of operators, whose leaves are SELECTs on tables.
//
// First it gives every column one name that is unique in the query, and flattens plain subqueries into the SELECT
// around them (bind.go, from.go). Then it takes each SELECT apart until only blocks are left: grouping sets become a
// union (group.go), window functions follow a sort (window.go), and subqueries in expressions become joins (subquery.go).
// A block joins the results of other queries to the rows of its tables before it aggregates them (block.go),
// so that the tables can answer with stored aggregates. Some of those results are aggregated before the join (early.go).
package plan

import (
	"fmt"
	"slices"
	"time"

	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/sql"
	"kylin-go/internal/sql/exec"
)

// A Catalog has the tables, and plans the SELECTs that read them.
type Catalog interface {
	// Columns lists a table's columns. Alone tells that it is the only table in its FROM.
	Columns(t sql.Table, alone bool) ([]Column, error)
	Plan(Block) (exec.Relation, error)
}

// A Column is a column of a table.
type Column struct {
	Names  []string // the first is the usual one
	Hidden bool     // * leaves it out
	// Database is set if only the table of that name in another database has the column. A query that uses it means that one.
	Database string
}

// A Block is a SELECT with no subquery, window or grouping set, and only tables in FROM.
type Block struct {
	*sql.Select
	// Input gives the rows if FROM is empty. Without either there is one row.
	Input *exec.Source
	Joins []exec.Join
}

// maxSelects bounds the work of planning, which WITH and grouping sets can multiply.
const maxSelects = 2000

var errTooLarge = fault.Invalid("the SQL is too complex: with its subqueries and grouping sets written out, it has over %d SELECTs", maxSelects)

// Query plans a query. Each attempt takes a new catalog, and the last one has the blocks of the result.
// Now is the value of CURRENT_TIMESTAMP.
func Query(q sql.Query, now time.Time, newCatalog func() Catalog) (exec.Relation, error) {
	if sql.IsSimple(q) {
		return newCatalog().Plan(Block{Select: q.(*sql.Select)})
	}
	// Flattened tables must be joined as one model joins them, and a flattened column that is a subquery cannot
	// tie another subquery to its row. Failing that, they may still be read apart.
	var refusal error
	for _, flatten := range []flattening{flattenAll, flattenFirst, flattenAlone, flattenSimple} {
		var b *binder
		attempt := func(p *planner) (exec.Relation, error) {
			p.catalog = newCatalog()
			b = &binder{catalog: p.catalog, now: now, flatten: flatten, aliases: map[string]bool{}, databaseOf: map[string]string{}, needed: map[string]string{}}
			bound, err := b.query(q, &scope{})
			if err != nil {
				return nil, err
			}
			return p.query(bound)
		}
		first := new(planner)
		r, err := attempt(first)
		switch {
		case err != nil && first.groupedEarly:
			r, err = attempt(&planner{asWritten: true})
		case first.computesEarly: // That could fail in a row without a partner, so it is the last resort.
			if r, err = attempt(&planner{asWritten: true}); err != nil {
				r, err = attempt(new(planner))
			}
		}
		if err == nil {
			return r, nil
		}
		if refusal == nil {
			refusal = err
		}
		if !b.canFlattenLess {
			break
		}
	}
	return nil, refusal
}

// A planner makes operators of bound queries.
type planner struct {
	catalog        Catalog
	selects, names int
	asWritten      bool // no subquery may be grouped early
	groupedEarly   bool
	computesEarly  bool // an aggregate's argument is computed before a join
}

// A shared query may be read several times, and must give the same rows each time. It reads no outer column.
type shared struct {
	query    sql.Query
	readers  int
	relation exec.Relation
}

func (*shared) Expressions() []*sql.Node { return nil }

// A planned query is an operator in the place of a subquery.
type planned struct{ exec.Relation }

func (planned) Expressions() []*sql.Node { return nil }

func (p *planner) query(q sql.Query) (exec.Relation, error) {
	switch q := q.(type) {
	case planned:
		return q.Relation, nil
	case *shared:
		if q.relation == nil {
			r, err := p.query(q.query)
			if err != nil {
				return nil, err
			}
			q.relation = exec.Share(r)
		}
		return q.relation, nil
	case *sql.SetOperation:
		return p.setOperation(q)
	}
	s := q.(*sql.Select)
	if p.selects++; p.selects > maxSelects {
		return nil, errTooLarge
	}
	switch {
	case needsSplit(s):
		return p.splitGroups(s)
	case hasWindows(s):
		return p.windows(s)
	}
	return p.block(s)
}

// newNames returns names for n columns that the planner adds.
func (p *planner) newNames(n int) []string {
	p.names += n
	return lists.Map(lists.Sequence[int](n), func(i int) string { return fmt.Sprint("#", p.names-i) })
}

// itemsOf returns the items that name a bound query's columns.
func itemsOf(q sql.Query) []sql.Item {
	switch q := q.(type) {
	case *shared:
		return itemsOf(q.query)
	case *sql.SetOperation:
		return itemsOf(q.Left)
	}
	return q.(*sql.Select).Items
}

// unshared returns the query inside q if that has only one reader, so that it can be changed for that one.
func unshared(q sql.Query) sql.Query {
	if s, ok := q.(*shared); ok && s.readers == 1 {
		return s.query
	}
	return q
}

func selectFrom(items []sql.Item, from ...sql.Table) *sql.Select {
	return &sql.Select{Bound: true, Items: items, From: from, Limit: -1}
}

// derived returns a table with new names for the columns of a query.
func (p *planner) derived(q sql.Query) sql.Table {
	return sql.Table{Query: q, Columns: p.newNames(len(itemsOf(q)))}
}

func columnsOf(names []string) []*sql.Node { return lists.Map(names, sql.Column) }

func itemsFor(values ...*sql.Node) []sql.Item {
	return lists.Map(values, func(n *sql.Node) sql.Item { return sql.Item{Expr: n} })
}

func valuesOf(items []sql.Item) []*sql.Node {
	return lists.Map(items, func(item sql.Item) *sql.Node { return item.Expr })
}

// and joins the conditions that are not nil.
func and(conditions ...*sql.Node) *sql.Node {
	return sql.And(slices.Concat(lists.Map(conditions, (*sql.Node).Conjuncts)...)...)
}

// rewrite is Node.Rewrite with a function that cannot fail.
func rewrite(n *sql.Node, replace func(*sql.Node) *sql.Node) *sql.Node {
	out, _ := n.Rewrite(func(n *sql.Node) (*sql.Node, error) { return replace(n), nil })
	return out
}

// rewriteOutputs returns a copy of s with replace applied to its items and ORDER BY.
func rewriteOutputs(s *sql.Select, replace func(*sql.Node) *sql.Node) *sql.Select {
	out := *s
	out.Items = lists.Map(s.Items, func(item sql.Item) sql.Item { return sql.Item{Expr: rewrite(item.Expr, replace), Alias: item.Alias} })
	out.OrderBy = lists.Map(s.OrderBy, func(o sql.Order) sql.Order {
		o.Expr = rewrite(o.Expr, replace)
		return o
	})
	return &out
}

func outputsOf(s *sql.Select) []*sql.Node {
	return append(valuesOf(s.Items), lists.Map(s.OrderBy, func(o sql.Order) *sql.Node { return o.Expr })...)
}

var (
	zero    = sql.Leaf(sql.OpNumber, "0")
	one     = sql.Leaf(sql.OpNumber, "1")
	null    = sql.Leaf(sql.OpNull, "")
	isTrue  = sql.Leaf(sql.OpBoolean, "true")
	isFalse = sql.Leaf(sql.OpBoolean, "false")
)

func not(n *sql.Node) *sql.Node { return sql.Call("not", n) }
