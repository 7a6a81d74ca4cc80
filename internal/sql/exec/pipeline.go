// Package exec holds the operators above a scan. Groups, sorts and joins spill what does not fit in memory.
//
// [Compile] makes a [Pipeline] of a SELECT whose names are resolved: join, filter, group, project, DISTINCT, sort and LIMIT.
// [Pipeline.Execute] runs it on batches from any source. [Concat], [Window] and [Share] work on the results of pipelines.
package exec

import (
	"fmt"
	"math"
	"slices"

	"kylin-go/internal/base/column"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/sql"
	"kylin-go/internal/sql/expr"
	"kylin-go/internal/sql/group"
)

// An Input describes the rows that a pipeline will be given.
type Input struct {
	Resolve expr.Resolver
	Where   *expr.Expr // the statement's WHERE, or nil
	Joins   []Join     // applied to the rows first; Resolve must know their columns
	// Weight, unless nil, returns how many rows an input row stands for. Only a query without grouping asks for it.
	Weight func() *sql.Node
	// Aggregate adds to g what a call of an aggregate needs, and returns the call's value in terms of that.
	Aggregate func(g *Grouping, call *sql.Node) (*sql.Node, error)
}

// A Pipeline is what happens to rows once they are read.
type Pipeline struct {
	Columns []column.Field // of the result
	// UniqueKeys promises that no two input rows have the same GROUP BY keys, so that each is sent on as it comes.
	UniqueKeys bool
	// CheckGroups, if set, sees all groups before HAVING: their keys, then their aggregates.
	CheckGroups Sink

	// The steps, in their order.
	beforeJoins *expr.Expr // the part of WHERE that reads no joined column
	joins       []*hashJoin
	where       *expr.Expr
	grouped     bool
	keys        []*expr.Expr
	aggregates  []aggregate
	having      *expr.Expr
	outputs     []*expr.Expr // the result's columns, then those that only ORDER BY needs
	repeat      *expr.Expr   // how many times each row counts, or nil for once
	distinct    bool
	order       []SortKey
	offset      int64
	limit       int64 // negative for none
}

// Compile plans all of a statement but its FROM and WHERE.
func Compile(s *sql.Select, in Input) (_ *Pipeline, err error) {
	p := &Pipeline{where: in.Where, grouped: s.IsGrouped(), offset: s.Offset, limit: s.Limit}
	if len(in.Joins) > 0 {
		if err := p.compileJoins(in, s.Where); err != nil {
			return nil, err
		}
	}
	outputs := lists.Map(s.Items, func(item sql.Item) *sql.Node { return item.Expr })
	keys := s.GroupBy
	if p.grouped {
		p.distinct = s.Distinct
	} else if s.Distinct { // the same as grouping by all outputs
		p.grouped = true
		keys = slices.Clone(outputs)
	}
	for _, o := range s.OrderBy {
		i := slices.IndexFunc(outputs, o.Expr.Equal)
		if i < 0 && p.distinct {
			return nil, fault.Invalid("ORDER BY %.200s: with DISTINCT, sort only by what is selected", o.Expr)
		} else if i < 0 {
			i = len(outputs)
			outputs = append(outputs, o.Expr)
		}
		p.order = append(p.order, SortKey{i, o.Descending, o.NullsFirst})
	}
	resolve := in.Resolve
	if p.grouped {
		g := &Grouping{pipeline: p, input: in}
		resolve = g.Resolve
		err = g.compile(keys, outputs, s.Having)
	} else if in.Weight != nil {
		p.repeat, err = expr.Compile(in.Weight(), sql.Kylin, resolve)
	}
	if err != nil {
		return nil, err
	}
	if p.outputs, err = compileAll(outputs, resolve); err != nil {
		return nil, err
	}
	for i, item := range s.Items {
		p.Columns = append(p.Columns, column.Field{Name: item.Alias, Type: p.outputs[i].Type()})
	}
	return p, nil
}

func (p *Pipeline) compileJoins(in Input, where *sql.Node) (err error) {
	var joined []string
	for _, j := range in.Joins {
		compiled, err := compileJoin(j, in.Resolve)
		if err != nil {
			return err
		}
		compiled.required = j.Kind == Inner || slices.ContainsFunc(j.Names, func(name string) bool {
			return slices.ContainsFunc(where.Conjuncts(), sql.Call("not", sql.IsNull(sql.Column(name))).Equal)
		})
		p.joins, joined = append(p.joins, compiled), append(joined, j.Names...)
	}
	isLate := func(n *sql.Node) bool {
		return slices.ContainsFunc(n.Columns(), func(name string) bool { return slices.Contains(joined, name) })
	}
	if p.where, err = expr.CompileFilter(sql.And(lists.Filter(where.Conjuncts(), isLate)...), sql.Kylin, in.Resolve); err != nil {
		return err
	}
	p.beforeJoins, err = expr.CompileFilter(sql.And(slices.DeleteFunc(where.Conjuncts(), isLate)...), sql.Kylin, in.Resolve)
	return err
}

// Streams reports whether rows leave in the order in which they come.
func (p *Pipeline) Streams() bool { return (!p.grouped || p.UniqueKeys) && len(p.order) == 0 }

// IsEmpty reports whether the query has LIMIT 0, so that it needs no input.
func (p *Pipeline) IsEmpty() bool { return p.limit == 0 }

// GroupsBy reports whether an input column is itself a key of the groups.
func (p *Pipeline) GroupsBy(position int) bool {
	return slices.ContainsFunc(p.keys, func(key *expr.Expr) bool { return key.Position() == position && position >= 0 })
}

// End is OFFSET plus LIMIT: the number of rows after which none matters.
func (p *Pipeline) End() int64 {
	if p.limit < 0 || p.limit > math.MaxInt64-p.offset {
		return math.MaxInt64
	}
	return p.offset + p.limit
}

func compileAll(nodes []*sql.Node, resolve expr.Resolver) ([]*expr.Expr, error) {
	if err := sql.CheckSize(nodes...); err != nil {
		return nil, err
	}
	return lists.TryMap(nodes, func(n *sql.Node) (*expr.Expr, error) { return expr.Compile(n, sql.Kylin, resolve) })
}

// An aggregate is a group.Aggregate with its arguments.
type aggregate struct {
	call  *sql.Node // in the query, for messages
	args  []*expr.Expr
	start func() group.Aggregate
}

func (a aggregate) wrap(err error) error { return fmt.Errorf("%.200s: %w", a.call, err) }

// Unasked is the Text of an aggregate that the planner has added. It must be the aggregate of the very values that the rows show.
const Unasked = "unasked"

// A Grouping collects the columns that exist after GROUP BY: the keys, then the aggregates.
type Grouping struct {
	// Call is the query's aggregate that is being planned.
	Call *sql.Node

	pipeline *Pipeline
	input    Input
	fields   []column.Field
}

// compile plans the keys, the aggregates and HAVING, and rewrites the outputs, in place, in terms of the groups.
func (g *Grouping) compile(keys, outputs []*sql.Node, having *sql.Node) (err error) {
	p := g.pipeline
	if err := sql.RefuseAggregates("GROUP BY", keys...); err != nil {
		return err
	}
	if p.keys, err = compileAll(keys, g.input.Resolve); err != nil {
		return err
	}
	for i, key := range keys {
		g.fields = append(g.fields, column.Field{Name: key.String(), Type: p.keys[i].Type()})
	}
	afterGrouping := func(n *sql.Node) (*sql.Node, error) {
		if i := slices.IndexFunc(keys, n.Equal); i >= 0 && len(n.Columns()) > 0 {
			return sql.Column(g.fields[i].Name), nil
		}
		if !n.IsAggregate() {
			return nil, nil
		}
		g.Call = n
		out, err := g.input.Aggregate(g, n)
		if err != nil {
			return nil, fmt.Errorf("%.200s: %w", n, err)
		}
		return out, nil
	}
	for i, n := range outputs {
		if outputs[i], err = n.Rewrite(afterGrouping); err != nil {
			return err
		}
	}
	if having, err = having.Rewrite(afterGrouping); having != nil {
		p.having, err = expr.CompileFilter(having, sql.Kylin, g.Resolve)
	}
	return err
}

// Resolve is the expr.Resolver of the groups' columns.
func (g *Grouping) Resolve(name string) (int, column.Type, error) {
	i := slices.IndexFunc(g.fields, func(f column.Field) bool { return f.Name == name })
	if i < 0 {
		return 0, column.Type{}, fault.Invalid("%s must be in GROUP BY or inside an aggregate", name)
	}
	return i, g.fields[i].Type, nil
}

// Add returns the column of an aggregate of the input. Calls with the same name and arguments share one.
func (g *Grouping) Add(name string, start group.Constructor, args ...*sql.Node) (*sql.Node, error) {
	compiled, err := compileAll(args, g.input.Resolve)
	if err != nil {
		return nil, err
	}
	name = sql.Call(name, args...).String()
	if _, _, err := g.Resolve(name); err == nil {
		return sql.Column(name), nil
	}
	if len(g.pipeline.aggregates) >= sql.MaxColumns {
		return nil, fault.Invalid("the query has more than %d aggregates", sql.MaxColumns)
	}
	types := expr.Types(compiled)
	empty, err := start(types...).Result()
	if err != nil {
		return nil, err
	}
	g.pipeline.aggregates = append(g.pipeline.aggregates, aggregate{g.Call, compiled, func() group.Aggregate { return start(types...) }})
	g.fields = append(g.fields, column.Field{Name: name, Type: empty.Type})
	return sql.Column(name), nil
}
