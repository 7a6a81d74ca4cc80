package queries

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"kylin-go/internal/base/lists"
	"kylin-go/test/testenv"
)

func TestNestedQueriesAgreeWithDuckDB(t *testing.T) {
	testenv.Program(t, "duckdb")
	checkNestedQueries(t, 1, 300)
	checkNestedQueries(t, 2, 100, "kylin-go.query.memory=1MB")
}

func TestManyNestedQueriesAgreeWithDuckDB(t *testing.T) {
	testenv.Long(t)
	for seed := range uint64(10) {
		checkNestedQueries(t, 100+seed, 1000)
	}
}

func checkNestedQueries(t *testing.T, seed uint64, n int, settings ...string) {
	g := nester{r: rand.New(rand.NewPCG(seed, 2))}
	checkAgainstDuckDB(t, seed, n, func() (sql, mode string) {
		g.with = nil
		sql = g.query(g.types(), 1+g.r.IntN(2))
		if g.with != nil {
			sql = "with " + strings.Join(g.with, ", ") + " " + sql
		}
		return sql, "exact"
	}, settings...)
}

// A nester writes nested queries whose rows do not depend on the order of evaluation.
// A type is a letter: i for an integer, m for a decimal, s for text and d for a date.
type nester struct {
	r       *rand.Rand
	aliases int
	with    []string
}

// A source is a FROM clause.
type source struct {
	sql     string
	columns map[rune][]string
	cube    string // the alias of the table that has the measures, if any
}

var cubeColumns = map[rune][]string{'i': {"level", "shop_id", "part_a"}, 'm': {"rate", "size"}, 's': {"kind", "city", "colour", "part_b"}, 'd': {"day", "opened"}}

var constants = map[rune][]string{'i': {"0", "1", "2", "-3", "40"}, 'm': {"0.25", "2.0", "-1.5"}, 's': {"'a'", "''", "'x'", "'北京'"}, 'd': {"date '2024-02-01'", "date '2023-01-01'"}}

// twoDecimals keeps DuckDB exact. It rounds other values to the scale of a sum that they meet, and LAG's default to that of its column.
const twoDecimals = " * 1.0"

func (g *nester) chance(percent int) bool { return g.r.IntN(100) < percent }

func (g *nester) typ() rune { return pick(g.r, 'i', 'i', 'i', 's', 's', 'm', 'd') }

func (g *nester) types() []rune {
	return lists.Map(make([]rune, 1+g.r.IntN(3)), func(rune) rune { return g.typ() })
}

func (g *nester) alias() string {
	g.aliases++
	return fmt.Sprint("t", g.aliases)
}

func (g *nester) cube() source {
	s := source{cube: g.alias(), columns: map[rune][]string{}}
	s.sql = pick(g.r, "mix", "mix", "(select * from mix)", "(select * from mix where level <> 1)") + " " + s.cube
	for typ, names := range cubeColumns {
		s.columns[typ] = lists.Map(names, func(name string) string { return s.cube + "." + name })
	}
	return s
}

func (g *nester) result(depth int) source {
	alias, types := g.alias(), append(g.types(), 'i')
	s := source{sql: "(" + g.query(types, depth) + ")", columns: map[rune][]string{}}
	if g.chance(15) {
		g.with = append(g.with, "w"+alias+" as "+s.sql)
		s.sql = pick(g.r, "w"+alias, fmt.Sprintf("(select * from w%s union all select * from w%[1]s)", alias))
	}
	s.sql += " " + alias
	for i, typ := range types {
		s.columns[typ] = append(s.columns[typ], fmt.Sprintf("%s.c%d", alias, i))
	}
	return s
}

func (g *nester) join(a, b source, kinds ...string) source {
	both := source{cube: a.cube + b.cube, columns: map[rune][]string{}}
	for _, typ := range "imsd" {
		both.columns[typ] = slices.Concat(a.columns[typ], b.columns[typ])
	}
	on := g.equality(a, b)
	if g.chance(30) {
		on += " and " + g.comparison(pick(g.r, a, b, both))
	}
	both.sql = fmt.Sprintf("%s %s join %s on %s", a.sql, pick(g.r, kinds...), b.sql, on)
	return both
}

func (g *nester) equality(a, b source) string {
	typ := g.typ()
	if len(a.columns[typ]) == 0 || len(b.columns[typ]) == 0 {
		typ = 'i'
	}
	form := pick(g.r, "%s = %s", "%s = %s", "%s = %s", "%s is not distinct from %s", "(%s = %s or %[1]s is null and %[2]s is null)")
	return fmt.Sprintf(form, g.column(a, typ), g.column(b, typ))
}

func (g *nester) column(s source, typ rune) string {
	if len(s.columns[typ]) == 0 {
		return fmt.Sprintf("case when %s > -9 then %s end", g.column(s, 'i'), pick(g.r, constants[typ]...))
	}
	return pick(g.r, s.columns[typ]...)
}

func (g *nester) value(s source, typ rune) string {
	switch c := g.column(s, typ); {
	case g.chance(80):
		return c
	case typ == 'i' && g.chance(50):
		return "(" + c + " % 3)"
	default:
		return fmt.Sprintf("coalesce(%s, %s)", c, pick(g.r, constants[typ]...))
	}
}

func (g *nester) operator() string { return pick(g.r, " = ", " <> ", " <> ", " < ", " >= ", " >= ") }

func (g *nester) comparison(s source) string {
	switch typ := g.typ(); {
	case g.chance(15):
		return g.column(s, typ) + pick(g.r, " is null", " is not null", " is not null")
	case g.chance(30):
		return g.value(s, typ) + g.operator() + g.value(s, typ)
	default:
		return g.value(s, typ) + g.operator() + pick(g.r, constants[typ]...)
	}
}

func (g *nester) condition(s source, depth int) string {
	if depth <= 0 || g.chance(40) {
		return g.comparison(s)
	}
	typ, not := g.typ(), pick(g.r, "", "not ")
	switch inner := g.any(depth - 1); g.r.IntN(7) {
	case 0:
		return fmt.Sprintf("%s %sin (%s)", g.value(s, typ), not, g.query([]rune{typ}, depth-1))
	case 1:
		return fmt.Sprintf("%s %sin (select %s from %s where %s)", g.value(s, typ), not, g.value(inner, typ), inner.sql, g.equality(inner, s))
	case 2:
		return fmt.Sprintf("%sexists (select 1 from %s where %s and %s)", not, inner.sql, g.equality(s, inner), g.comparison(inner))
	case 3:
		sides := []any{g.value(s, typ), pick(g.r, g.operator(), " > ", " <= "), g.value(inner, typ)}
		if g.chance(50) {
			slices.Reverse(sides)
		}
		return fmt.Sprintf("%sexists (select * from %s where %s and %s)", not, inner.sql, pick(g.r, g.equality(s, inner), g.equality(s, inner), g.comparison(inner)), fmt.Sprint(sides...))
	case 4:
		return fmt.Sprintf("%sexists (select 1 from %s where %s group by %s having count(*) > 1)", not, inner.sql, g.equality(s, inner), g.column(inner, typ))
	case 5:
		return "(" + g.comparison(s) + " or " + g.condition(s, depth) + ")"
	}
	return g.value(s, typ) + g.operator() + g.scalar(s, typ, depth)
}

func (g *nester) any(depth int) source {
	if g.chance(50) {
		return g.cube()
	}
	return g.result(depth)
}

// scalar is a subquery with one row, which may read the outer source.
func (g *nester) scalar(outer source, typ rune, depth int) string {
	inner := g.any(depth - 1)
	where := g.comparison(inner)
	if outer.columns != nil && g.chance(60) {
		where += " and " + g.equality(inner, outer)
	}
	return fmt.Sprintf("(select %s from %s where %s%s)", g.aggregate(inner, typ), inner.sql, where, pick(g.r, "", "", "", " having count(*) < 30"))
}

func (g *nester) aggregate(s source, typ rune) string {
	forms := []string{"min(%s)", "max(%s)"}
	switch typ {
	case 'i':
		forms = append(forms, "count(%s)", "count(distinct %s)", "sum(%s)", "count(*)%.0s")
	case 'm':
		forms = append(forms, "sum(%s"+twoDecimals+")")
	}
	call := fmt.Sprintf(pick(g.r, forms...), g.value(s, typ))
	switch {
	case s.cube != "" && typ == 'i' && g.chance(60):
		call = fmt.Sprintf(pick(g.r, "sum(%s.qty)", "max(%s.qty)", "count(%s.qty)", "count(distinct %s.buyer)", "sum(%s.units * "+strings.ReplaceAll(g.column(s, 'i'), "%", "%%")+")"), s.cube)
	case s.cube != "" && typ == 'm' && g.chance(60):
		call = fmt.Sprintf(pick(g.r, "sum(%s.price)", "min(%s.price)"), s.cube)
	}
	if g.chance(15) {
		call += " filter (where " + g.comparison(s) + ")"
	}
	return call
}

func selectList(values []string) string {
	for i := range values {
		values[i] += fmt.Sprint(" as c", i)
	}
	return strings.Join(values, ", ")
}

func (g *nester) where(s source, depth int) string {
	if g.chance(40) {
		return ""
	}
	return " where " + g.condition(s, depth)
}

// query has columns c0, c1 and so on, of the given types.
func (g *nester) query(types []rune, depth int) string {
	switch {
	case depth <= 0 || g.chance(35):
		return g.grouped(types, depth)
	case g.chance(25):
		op := pick(g.r, "union", "union all", "intersect", "intersect all", "except", "except all")
		return fmt.Sprintf("(%s) %s (%s)", g.query(types, depth-1), op, g.query(types, depth-1))
	}
	s := g.result(depth - 1)
	for g.chance(35) {
		s = g.join(s, g.result(0), "inner", "left", "right", "full")
	}
	values := lists.Map(types, func(typ rune) string { return g.value(s, typ) })
	switch i := g.r.IntN(len(types)); g.r.IntN(4) {
	case 0:
		values[i] = g.scalar(s, types[i], depth)
	case 1, 2:
		values[i] = g.window(s, types[i])
	}
	sql := "select " + pick(g.r, "", "", "distinct ") + selectList(values) + " from " + s.sql + g.where(s, depth)
	if g.chance(20) {
		sql += g.limit(len(types))
	}
	return sql
}

func (g *nester) direction() string {
	return pick(g.r, "", " desc", " nulls first", " desc nulls last")
}

// limit sorts by all columns, so that only equal rows tie.
func (g *nester) limit(columns int) string {
	keys := lists.Map(g.r.Perm(columns), func(i int) string { return fmt.Sprint(i+1, g.direction()) })
	return fmt.Sprintf(" order by %s limit %d offset %d", strings.Join(keys, ", "), g.r.IntN(12), pick(g.r, 0, 0, 2))
}

func (g *nester) grouped(types []rune, depth int) string {
	s := g.cube()
	left, right := &s, &s // of the keys, and of the aggregates
	switch {
	case depth > 0 && g.chance(15):
		left, right = new(g.result(depth-1)), new(g.cube())
		s, right.cube = g.join(*left, *right, "left"), "" // Measures can be read only where the right side is grouped first.
	case depth > 0 && g.chance(25):
		s = g.result(depth - 1)
	case depth > 0 && g.chance(25):
		s = g.join(g.result(depth-1), s, "inner", "right")
	case depth > 0 && g.chance(50):
		s = g.join(s, g.result(depth-1), "inner", "left")
	}
	var values, keys []string
	groups := source{columns: map[rune][]string{}}
	for _, typ := range types {
		value := g.aggregate(*right, typ)
		if column := g.column(*left, typ); len(keys) < 2 && g.chance(60) && !slices.Contains(keys, column) {
			value, keys = column, append(keys, column)
		}
		values, groups.columns[typ] = append(values, value), append(groups.columns[typ], value)
	}
	groups.columns['i'] = append(groups.columns['i'], "count(*)")
	groupBy := ""
	if list := strings.Join(keys, ", "); keys != nil {
		groupBy = " group by " + pick(g.r, list, list, list, "rollup("+list+")", "cube("+list+")", "grouping sets (("+list+"), ("+keys[0]+"), ())")
	}
	switch i := g.r.IntN(len(types)); {
	case g.chance(10) && types[i] == 'i' && keys != nil:
		values[i] = "grouping(" + strings.Join(keys, ", ") + ")"
	case g.chance(10) && len(keys) == len(types):
		values[i] = g.window(groups, types[i])
	}
	sql := "select " + selectList(values) + " from " + s.sql + g.where(s, depth) + groupBy
	switch {
	case g.chance(10) && depth > 0:
		sql += " having count(*)" + g.operator() + g.scalar(source{}, 'i', depth)
	case g.chance(10):
		sql += " having " + g.comparison(groups)
	}
	if g.chance(20) {
		sql += g.limit(len(types))
	}
	return sql
}

func (g *nester) window(s source, typ rune) string {
	partition := pick(g.r, "", "partition by "+g.value(s, g.typ()))
	tied := " order by " + g.column(s, 'i') + g.direction()
	total := tied + ", " + strings.Join(slices.Concat(s.columns['i'], s.columns['m'], s.columns['s'], s.columns['d']), ", ")
	frame := pick(g.r, "2 preceding and 1 following", "unbounded preceding and current row", "current row and unbounded following",
		"3 preceding and 1 preceding", "1 following and 5 following", "current row and current row")
	x := g.value(s, typ)
	if typ == 'm' {
		x += twoDecimals
	}
	aggregate := pick(g.r, "min", "max")
	if typ == 'i' || typ == 'm' {
		aggregate = pick(g.r, aggregate, "sum", "sum")
	}
	forms := [][2]string{
		{aggregate + "(" + x + ")", pick(g.r, "", tied, tied+" range between "+frame, tied+" groups between "+frame, total+" rows between "+frame)},
		{aggregate + "(" + x + ") filter (where " + g.comparison(s) + ")", tied},
		{pick(g.r, "lag", "lead") + "(" + x + pick(g.r, "", ", 2", ", 1, "+g.column(s, typ)) + ")", total},
		{pick(g.r, "first_value("+x+")", "last_value("+x+")", "nth_value("+x+", 2)"), total + " rows between " + frame},
	}
	if typ == 'i' {
		forms = append(forms, [2]string{pick(g.r, "rank()", "dense_rank()", "count("+g.column(s, g.typ())+")"), tied}, [2]string{pick(g.r, "row_number()", "ntile(4)"), total})
	}
	form := pick(g.r, forms...)
	return form[0] + " over (" + partition + form[1] + ")"
}
