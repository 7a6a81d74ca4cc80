package queries

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"kylin-go/app/query"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/metadata"
	"kylin-go/test/testenv"
)

func TestNestedFormsReadWhatTheDirectOneDoes(t *testing.T) {
	h := open(t, fixture(t, 1))
	cuboids := func(sql string) (ids []metadata.CuboidID, rowsRead int64) {
		_, e, err := ask(t, h, sql)
		testenv.Check(t, err)
		return lists.Map(e.Scans(), func(e query.Explanation) metadata.CuboidID { return e.Cuboid }), e.RowsRead
	}
	const direct = "select kind, sum(qty) from mix where day = date '2024-02-03' group by kind"
	want, wantRows := cuboids(direct)
	for _, sql := range []string{
		`select "kind" as "k", sum(qty) as "SUM(qty)" from (select * from mix) as virtual_table where day = date '2024-02-03' group by "kind" order by "SUM(qty)" desc limit 100`,
		"with v as (select day as d, kind, qty * 1 as q, level from mix) select kind, sum(q) from v where d = date '2024-02-03' group by 1",
		"select kind, q from (select day, kind, sum(qty) q, max(price) from mix group by 1, 2) t where day = date '2024-02-03'",
	} {
		if got, rows := cuboids(sql); len(got) != 1 || got[0] != want[0] || rows != wantRows {
			t.Errorf("%s\nread %d rows of cuboids %v, want %d of %v", sql, rows, got, wantRows, want)
		}
	}
	top, _ := cuboids("select kind, sum(qty) from mix group by 1")
	got, _ := cuboids("select mix.kind, sum(qty) from mix join (select kind k, sum(qty) q from mix group by 1 order by 2 desc limit 3) t0 " +
		"on (mix.kind = t0.k or mix.kind is null and t0.k is null) where day = date '2024-02-03' group by 1")
	if fmt.Sprint(got) != fmt.Sprint(append(top, want...)) {
		t.Errorf("a join to the top three read cuboids %v, want %v and %v", got, top, want)
	}
	if _, rows := cuboids("select kind, sum(qty) from mix where day in (select date '2024-02-03') group by kind"); rows != wantRows {
		t.Errorf("a join to one day read %d rows, and a filter on it %d", rows, wantRows)
	}
	days, _ := cuboids("select day, count(*) from mix group by 1")
	if got, _ := cuboids("select day, kind, sum(qty) from mix group by grouping sets (day, kind)"); fmt.Sprint(got) != fmt.Sprint(append(days, top...)) {
		t.Errorf("grouping sets read cuboids %v, want %v and %v", got, days, top)
	}
}

func TestNestedFormsAgreeWithDuckDB(t *testing.T) {
	testenv.Program(t, "duckdb")
	const byKind, byLevel = "(select kind, level, sum(qty) q from mix group by 1, 2)", "(select level, count(*) n from mix where level > 0 group by 1)"
	queries := []string{
		"select level, kind, q, n from " + byKind + " a full join " + byLevel + " b using (level)",
		"select b.*, a.level from " + byKind + " a natural right join " + byLevel + " b",
		"select city, n from shops left join " + byLevel + " t on id = level",
		"select colour, city, n from " + byLevel + " t join shops on id = level join parts on a = level",
		"select s.manager, sum(qty) from mix join (select * from shops where id > 2) s on s.id = level group by 1",
		"select city, sum(qty) from (select * from facts) f left join (select * from shops) s on shop_id = id join parts on part_a = a and part_b = b group by 1",
		"select * from " + byKind + " t where (kind, level) not in (select colour, a from parts where a > 1)",
		"select level, (select city from shops where id = level), (select count(*) from parts where a = level) from " + byLevel + " t",
		"select level, sum(qty) from mix m group by 1 having sum(qty) > (select 20 * sum(a) from parts where a = m.level)",
		"select level, sum(qty) / sum(sum(qty) * 1.0) over w, avg(level) over (w order by level rows 1 preceding) from mix group by 1 window w as ()",
		"select kind, percent_rank() over (order by q), cume_dist() over (partition by kind order by q) from " + byKind + " t",
		"select day, sum(count(*)) over (order by day range between interval '6' day preceding and current row) from mix group by 1",
		"select null, 1 union all select 2.5, null union select null, null",
		"select shops.city, count(f.kind) from shops left join (select * from mix) f on shops.id = f.level and f.kind <> 'a' group by 1",
		"select shops.city, sum(f.qty), count(f.price), max(f.qty) from shops left join (select * from mix) f on shops.id = f.level and f.kind <> 'a' and shops.id > 1 group by 1",
		"select count(f.level), sum(f.level * 2), count(coalesce(f.level, 0)) from shops left join (select * from mix) f on shops.id = f.shop_id and f.level > 9",
		"select count(f.qty), sum(f.qty) from shops left join (select * from mix) f on shops.id = f.shop_id and f.level > 9",
		"select id from shops s where exists (select 1 from mix where shop_id = s.id and level = 4 and part_a = 0 and qty > 30 + s.id)",
		"select decimal '0.06' - decimal '-1.5'",
		"select count(*), stddev_pop(q), avg(q) from " + byKind + " t",
		"select count(*) from (select sum(qty) from mix where false) t",
		"select x, y from (select level, kind from mix group by rollup((level, kind))) t (x, y)",
		"select src, sum(qty) from (select 'web' as src, qty from mix) t where src <> '' group by rollup(src)",
		"select a, b, upper(a), grouping(b), count(*) from (select kind a, kind b, upper(kind) c from mix) t group by rollup(a, b, c)",
		"select y, day, sum(qty) from (select *, year(day) y from mix) t group by rollup(y, day) having y > 2000",
		"select n - sum(case when g = 0 then n end) over (), s - sum(case when g = 0 then s end) over () from (select grouping(kind) g, count(*) n, sum(level) s " +
			"from (select kind, level from mix limit 20) t group by rollup(kind)) u order by g desc limit 1",
		"with w as (select * from mix limit 20) select kind from (select distinct day, kind from w) x except select kind from w",
		"select level, (select count(*) from parts where a = m) from (select level, (select max(id) from shops where id = level) m from " + byLevel + " t) u",
		"select sum(cast(units as double) / n) from mix join " + byLevel + " t using (level)",
	}
	i := -1
	checkAgainstDuckDB(t, 1, len(queries), func() (string, string) {
		i++
		return queries[i], "exact"
	})
}

// A subquery is aggregated before its join where that gives the same answer.
func TestEarlyAggregation(t *testing.T) {
	h := open(t, fixture(t, 1))
	const texts = "(select '01' x union all select '05' union all select '1') t"
	for _, same := range [][2]string{
		{"select n from (select 1 n) u where exists (select 1 from " + texts + " where x <> n)", "select 1"},
		{"select count(x) from (select 1 n) u left join (select x from " + texts + " where x <> '') v on x = n", "select 2"},
		{"select count(*) from shops s where not exists (select 1 from mix where level > 9 and slot <> s.id)", "select count(*) from shops"},
	} {
		got, _, err := ask(t, h, same[0])
		if want, _, _ := ask(t, h, same[1]); err != nil || got != want {
			t.Errorf("%s\ngot %q, %v; want %q", same[0], got, err, want)
		}
	}
}

func TestIntersectCount(t *testing.T) {
	dir := fixture(t, 1)
	buyers := map[string]map[string]bool{}
	for line := range strings.Lines(read(t, dir.Path("warehouse/r/facts/data"))) {
		cells := strings.Split(line, ",")
		if hasPart := cells[2] < "4" || cells[3] == "x"; hasPart && cells[15] != `\N` {
			if buyers[cells[4]] == nil {
				buyers[cells[4]] = map[string]bool{}
			}
			buyers[cells[4]][cells[15]] = true
		}
	}
	both, either := 0, 0
	for buyer := range buyers["a"] {
		if buyers["z"][buyer] {
			both++
		}
		if buyers["z"][buyer] || buyers["ab"][buyer] {
			either++
		}
	}
	want := fmt.Sprintf("%d,%d,%d,0\n", len(buyers["a"]), both, either)
	got, _, err := ask(t, open(t, dir), "select intersect_count(buyer, kind, array['a']), intersect_count(buyer, kind, array['a', 'z']), "+
		"intersect_count(buyer, kind, array['a', 'z|ab']), intersect_count(buyer, kind, array['a', 'none']) from mix")
	if err != nil || got != want || both == 0 {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestNestedRefusals(t *testing.T) {
	h := open(t, fixture(t, 1))
	doubling := "with t0 as (select kind from mix)"
	for i := range 40 {
		doubling += fmt.Sprintf(", t%d as (select a.kind from t%d a, t%[2]d b)", i+1, i)
	}
	for sql, want := range map[string]string{
		"select (select kind from mix)": "more than one row",
		"select count(*) over (order by kind range 1 preceding) from mix group by kind": "cannot be ordered by text",
		"select 'web' src, count(*) from mix group by rollup(src)":                      "give it a name in a subquery",
		"select 1 in (select 1, 2)":                                                          "2 columns where 1",
		"select 1 union select 1, 2":                                                         "1 and 2 columns",
		"select 1 union select date '2024-01-01'":                                            "do not go together",
		"select kinds from (select * from mix) t":                                            "did you mean KIND",
		"select level from (select 1 level) a, (select 2 level) b":                           "ambiguous",
		"select item, count(*) from (select * from mix) t group by 1":                        "not a dimension",
		"select kind, rank() over (order by level) from mix group by kind":                   "must be in GROUP BY",
		"select 1 from mix where rank() over () = 1":                                         "not allowed in WHERE",
		"select sum(rank() over ()) from shops":                                              "cannot be grouped by or aggregated",
		"select count(distinct id) over () from shops":                                       "DISTINCT is not supported",
		"select (select max(level) from mix where level < s.id) from shops s":                "an equality if it groups",
		"select (select level from mix where level = s.id limit 1) from shops s":             "cannot have LIMIT",
		"select (select count(*) from mix where kind = s.id) from shops s":                   "cast it in the subquery",
		"select sum(units / n) from mix, (select 2 n) t":                                     "does not follow from the stored measures",
		"select intersect_count(visitor, kind, array['a']) from mix":                         "global dictionary",
		"select count(*) from (select * from facts) t":                                       "the join of PARTS dropped rows",
		"select count(*) from mix group by cube(" + strings.Repeat("level, ", 30) + "level)": "too complex",
		doubling + " select count(*) from t40":                                               "too complex",
		"select 1" + strings.Repeat(", (select 1)", 101):                                     "too complex",
		"select 1" + strings.Repeat(" union select 1", 3000):                                 "too complex",
		"select x from " + strings.Repeat("(select x + x as x from ", 40) + "(select id x from shops) t" + strings.Repeat(") t", 40): "too complex",
	} {
		if _, _, err := ask(t, h, sql); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s\ngot %v, want %s", sql, err, want)
		}
	}
}

func TestAHugeJoinCanBeCancelled(t *testing.T) {
	const days = "(select distinct day, kind, level from mix)"
	q, err := query.Prepare(t.Context(), open(t, fixture(t, 1)), fmt.Sprintf("select a.day from %s a, %[1]s b, %[1]s c, %[1]s d", days), query.Options{})
	testenv.Check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	if err := q.Run(ctx, func(*column.Batch) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
