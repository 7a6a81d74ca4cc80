package queries

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"kylin-go/app/query"
	"kylin-go/test/harness"
	"kylin-go/test/testenv"
)

func TestRandomQueriesAgreeWithDuckDB(t *testing.T) {
	testenv.Program(t, "duckdb")
	for seed := range uint64(2) {
		checkRandomQueries(t, seed, 400)
	}
}

func TestManyRandomQueriesAgreeWithDuckDB(t *testing.T) {
	testenv.Long(t)
	for seed := range uint64(20) {
		checkRandomQueries(t, 100+seed, 1000)
	}
}

func checkRandomQueries(t *testing.T, seed uint64, n int) {
	g := generator{r: rand.New(rand.NewPCG(seed, 1))}
	checkAgainstDuckDB(t, seed, n, g.query)
}

// checkAgainstDuckDB asks n queries of the fixture. Next gives one, and the mode in which its answers must agree.
func checkAgainstDuckDB(t *testing.T, seed uint64, n int, next func() (sql, mode string), settings ...string) {
	h, answers := fixture(t, seed), t.TempDir()
	// DuckDB's optimizer fails on some of these joins.
	script := "pragma disable_optimizer; set integer_division = true; set error_on_division_by_zero = false; set ieee_floating_point_ops = false; set threads = 1; set default_null_order = 'nulls_last_on_asc_first_on_desc';\n"
	for name, columns := range tables {
		script += fmt.Sprintf("create table %s (%s); copy %[1]s from '%[3]s' (header false, nullstr '\\N', quote '', escape '', auto_detect false);\n",
			name, strings.Join(columns, ", "), h.Path("warehouse/r/"+name+"/data"))
	}
	script += "create table mix as from facts left join shops on shop_id = id join parts on part_a = a and part_b = b;\n"
	queries, modes := make([]string, n), make([]string, n)
	for i := range queries {
		queries[i], modes[i] = next()
		script += fmt.Sprintf("copy (%s) to '%s' (format csv, header false);\n", queries[i], filepath.Join(answers, fmt.Sprint(i)))
	}
	testenv.DuckDB(t, script)
	opened, withRows := open(t, h, settings...), 0
	for i, sql := range queries {
		// Every other query takes the cuboids for large ones, which are cut, sifted and grouped in other ways.
		got, _, err := askWith(t, opened, sql, query.Options{LargeRows: int64(i % 2)})
		if err != nil {
			t.Errorf("seed %d: %s\n%v", seed, sql, err)
		} else if difference := harness.Differ(got, read(t, filepath.Join(answers, fmt.Sprint(i))), modes[i]); difference != "" {
			t.Errorf("seed %d: %s\n%s", seed, sql, difference)
		}
		withRows += min(len(got), 1)
	}
	if withRows < n/2 {
		t.Errorf("seed %d: only %d of %d answers have rows", seed, withRows, n)
	}
}

// A generator writes queries on the fixture that mean the same to Kylin and to DuckDB.
// Its forms have holes such as <int>, which expand to other forms.
type generator struct {
	r   *rand.Rand
	raw bool // the query may need the RAW measure, and so no other
}

// forms has, for each hole, the simple forms and then the nested ones.
var forms = map[string][2][]string{
	"int": {{"level", "slot", "shop_id", "part_a", "a", "id"}, {"(<int> + <n>)", "(<int> * <int>)", "(<int> / <int>)", "(<int> % 3)", "abs(<int>)", "length(<text>)",
		"month(<date>)", "extract(day from <date>)", "quarter(<date>)", "hour(seen)", "coalesce(<int>, <n>)", "nullif(<int>, <n>)", "(-<int>)",
		"case when <if> then <int> else <n> end", "position('b' in <text>)"}},
	"dec": {{"rate", "size"}, {"(<dec> + <int>)", "(<dec> * 1.5)", "(<dec> - <dec>)", "round(<dec>, 1)", "floor(<dec>)", "ceil(<dec>)", "cast(<int> as decimal(18,3))",
		"case when <if> then <dec> when <if> then 0.5 end"}},
	"text": {{"kind", "code", "city", "manager", "colour", "part_b", "b", "note"}, {"lower(<text>)", "(<text> || <text>)", "substring(<text> from 2 for 2)", "trim(<text>)",
		"replace(<text>, 'a', 'xy')", "coalesce(<text>, <word>)", "cast(<int> as varchar)", "case <int> when <n> then <text> else <word> end", "left(<text>, 1)", "cast(<date> as varchar)"}},
	"date": {{"day", "day", "opened"}, {"cast(<date> + interval '1' month as date)", "cast(<date> - interval 40 day as date)", "cast(date_trunc('week', <date>) as date)",
		"cast(seen as date)", "last_day(<date>)"}},
	"key": {{"<int>", "<dec>", "<text>", "<text>", "<date>", "seen", "flag"}, {"<int>", "<dec>", "<text>", "<date>", "(<if>)"}},
	"if": {{"<int> <op> <n>", "<int> <op> <n> + 0.5", "<n> <op> <int>", "<int> in (<n>, <n>, <n>)", "<int> between -2 and <n>", "<dec> <op> 0.25", "<dec> in (2, -1.5, 1.505)", "<dec> <op> <int>",
		"<text> <op> <word>", "<text> = <word>", "<text> in (<word>, <word>, 'toolongforcode')", "<text> not in (<word>, <word>)", "<text> like <pattern>", "<key> is null", "<key> is not null",
		"<date> <op> <day>", "day = <day>", "day between <day> and '2024-02-20'", "day <op> timestamp '2024-02-01 12:00:00'", "seen <op> timestamp '2024-01-21 07:00:00'", "seen <op> <day>", "flag", "not flag", "flag = false"},
		{"(<if> and <if>)", "(<if> and <if>)", "(<if> or <if>)", "not (<if>)", "(<if>) is not true", "<int> not in (<n>, <int>)", "<text> is distinct from <text>"}},
	"op":      {{"=", "<>", "<", "<=", ">", ">="}},
	"n":       {{"0", "1", "2", "3", "4", "7", "100", "200", "(-1)", "(-3)", "70000"}},
	"word":    {{"''", "'a'", "'ab'", "'b'", "'x'", "'z'", "'北京'", "'ｚ'", "'😀'"}},
	"pattern": {{"'a%'", "'%b%'", "'_'", "'ab%'", "'A_ c'", "'北%'", "'%_c'", "'b!%' escape '!'"}},
	"day":     {{"'2024-01-21'", "date '2024-01-31'", "date '2024-02-01'", "'2024-02-10'", "date '2023-03-01'"}},
	"linear": {{"qty", "price", "units"}, {"(<linear> * <n>)", "(<linear> + <int>)", "(<dec> - <linear>)", "(-<linear>)", "coalesce(<linear>, <int>)", "(<int> * <linear>)",
		"case when <if> then <linear> else <int> end", "case when <if> then <linear> end", "(price - price * 0.1)", "cast(qty as decimal(20,2))"}},
	"exact": {{"count(*)", "sum(<linear>)", "count(<linear>)", "min(qty)", "max(price)", "max(case when <if> then qty end)", "count(distinct buyer)",
		"count(distinct case when <if> then buyer end)", "<plain>", "<plain>"}},
	"plain": {{"count(*)", "count(<key>)", "count(distinct <key>)", "sum(<int>)", "sum(<dec>)", "min(<key>)", "max(<key>)", "sum(distinct <int>)"}},
	"real":  {{"avg(<linear>)", "avg(<int>)", "sum(weight)", "avg(weight * 2)", "stddev_samp(weight)", "var_pop(<dec>)", "sum(price / <int>)", "sum(price) / count(*)", "avg(distinct <dec>)"}},
	"raw":   {{"<plain>", "sum(price * price)", "count(distinct price)", "min(abs(price))", "sum(price)"}},
}

func (g *generator) expand(form string, depth int) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(form, "<")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		name, after, _ := strings.Cut(rest, ">")
		switch choices, ok := forms[name]; {
		case !ok:
			out.WriteString("<")
			after = rest
		case depth > 0 && len(choices[1]) > 0 && g.r.IntN(2) == 0:
			out.WriteString(g.expand(pick(g.r, choices[1]...), depth-1))
		default:
			out.WriteString(g.expand(pick(g.r, choices[0]...), depth-g.r.IntN(2)))
		}
		form = after
	}
}

func (g *generator) list(form string, least, most int) (items []string) {
	for range least + g.r.IntN(most-least+1) {
		items = append(items, g.expand(form, g.r.IntN(4)))
	}
	return items
}

// query returns SQL and how to compare its answers.
func (g *generator) query() (sql, mode string) {
	from := " from facts" + pick(g.r, " left", " left", "") + " join shops on shop_id = id join parts on a = part_a and part_b = b"
	where, exact := g.list("<if>", 0, 3), "<exact>"
	if g.raw = g.r.IntN(8) == 0; g.raw {
		where, exact = append(where, "price > 20"), "<raw>"
	}
	if len(where) > 0 {
		from += " where " + strings.Join(where, " and ")
	}
	items := g.list("<key>", 0, 3)
	var order []string
	switch keys := len(items); {
	case keys > 0 && g.r.IntN(5) == 0:
		if g.raw {
			items = append(items, "price")
		}
		sql, order = "select "+pick(g.r, "", "distinct ")+strings.Join(items, ", ")+from, positions(len(items))
	default:
		grouping := pick(g.r, positions(keys), items)
		items = append(items, g.list(exact, 1, 3)...)
		order = positions(len(items))
		if !g.raw {
			items = append(items, g.list("<real>", 0, 1)...)
		}
		if sql = "select " + strings.Join(items, ", ") + from; keys > 0 && g.r.IntN(10) == 0 {
			sql, order = "select distinct count(*), min(price)"+from+" group by "+strings.Join(items[:keys], ", "), positions(2)
		} else if keys > 0 {
			sql += " group by " + strings.Join(grouping, ", ") + pick(g.r, "", "", " having count(*) > 3", " having sum(price) > 100 or min(price) is null")
		}
	}
	if g.r.IntN(2) == 0 {
		return sql, "exact"
	}
	g.r.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	for i := range order {
		order[i] += pick(g.r, "", " desc", " nulls first", " desc nulls last")
	}
	return sql + " order by " + strings.Join(order, ", ") + pick(g.r, "", " limit 7", " limit 20 offset 1"), "ordered"
}

func positions(n int) (list []string) {
	for i := range n {
		list = append(list, fmt.Sprint(i+1))
	}
	return list
}
