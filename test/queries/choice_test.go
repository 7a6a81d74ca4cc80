package queries

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"kylin-go/app/query"
	"kylin-go/internal/base/fault"
	"kylin-go/test/harness"
)

// copyCube adds a cube and its model under another name, with some text of each replaced.
func copyCube(t *testing.T, h harness.Home, name string, replacements ...string) {
	edit := strings.NewReplacer(append(replacements, `"sales"`, `"`+name+`"`)...)
	for _, folder := range []string{"cube", "cube_desc", "model_desc"} {
		h.Write("metadata/"+folder+"/"+name+".json", edit.Replace(read(t, h.Path("metadata/"+folder+"/sales.json"))))
	}
	h.Replace("metadata/project/shop.json", `"models": [`, `"models": ["`+name+`", `)
	h.Replace("metadata/project/shop.json", `"realizations": [`, `"realizations": [{"type": "CUBE", "realization": "`+name+`"}, `)
}

func TestChoiceOfCube(t *testing.T) {
	dir := harness.Shop(t)
	dir.Write("warehouse/shop/orders/dt=2024-01-03/more.txt", "9,tea,ann,1,1.00\n") // at no store
	copyCube(t, dir, "matched", `"left"`, `"inner"`)
	copyCube(t, dir, "bulk", `"filter_condition": ""`, `"filter_condition": "orders.qty > 2"`, `"MIN"`, `"MAX"`)
	copyCube(t, dir, "broken", `"ORDERS.QTY"`, `"ORDERS.NONE"`)
	for _, cube := range []string{"sales", "matched", "bulk"} {
		dir.Run("build", cube, "--to", "2024-01-04")
	}
	h := open(t, dir)
	for sql, want := range map[string]string{
		"select count(*) from orders": "sales 9\n",
		"select count(*), count(id) from orders left join store on store_id = id":    "sales 9,8\n",
		"select count(*), count(id) from store, shop.orders o where id = o.store_id": "matched 8,8\n",
		"select count(*) from orders where qty > 2":                                  "bulk 3\n",
	} {
		if rows, e, err := ask(t, h, sql); err != nil || e.Cube+" "+rows != want {
			t.Errorf("%s: got %s %q, %v; want %q", sql, e.Cube, rows, err, want)
		}
	}
	if _, _, err := ask(t, h, "select count(*) from orders where qty > 1"); err == nil || !strings.Contains(err.Error(), "matched, sales: ORDERS.QTY is not a dimension") {
		t.Errorf("no cube fits: got %v", err)
	}
	expect(t, h, map[string]string{"select max(qty) from orders": "!bulk: it has only the rows where orders.qty > 2"})
	expect(t, open(t, dir, "kylin-go.query.model-rows=true"), map[string]string{
		"select max(qty) from orders": "bulk 5",
		"select count(*) from orders": "sales 9",
	})
	if _, _, err := ask(t, h, "select count(*) from returns"); err == nil || !strings.Contains(err.Error(), "cube broken cannot be loaded") {
		t.Errorf("no such table: got %v", err)
	}
}

func TestCuboidOfAnUnbuiltCube(t *testing.T) {
	cube, _, err := open(t, harness.Shop(t)).Cube(t.Context(), "sales")
	if err != nil {
		t.Fatal(err)
	}
	reads, err := query.Reads(cube, "select manager, avg(price) from orders left join store on store_id = id where dt > '2024-01-01' group by 1")
	if err != nil || !slices.Equal(reads, []query.Read{{Cuboid: 0b1101, Needed: 0b1100}}) {
		t.Errorf("reads %04b, %v", reads, err)
	}
	if _, err := query.Reads(cube, "select city from store"); !errors.Is(err, query.ErrOtherTables) {
		t.Errorf("a lookup alone: got %v", err)
	}
}

func FuzzQuery(f *testing.F) {
	f.Add("select manager m, sum(case when item like 't%' then 2 * qty end), count(distinct buyer) from orders left join store on store_id = id " +
		"where dt between '2024-01-01' and '2024-01-02' group by m having avg(price) > 1 order by 2 desc limit 3")
	f.Add("select distinct *, 1 from store s order by s.city")
	dir := harness.Shop(f)
	dir.Run("build", "sales", "--to", "2024-01-04")
	h := open(f, dir)
	f.Fuzz(func(t *testing.T, sql string) {
		if _, _, err := ask(t, h, sql); err != nil && !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("%s: the error is not marked as the query's fault: %v", sql, err)
		}
	})
}

// A large dictionary is searched, not read whole, and its cuboid is avoided where another will do.
func TestLargeDictionaries(t *testing.T) {
	dir := harness.Shop(t)
	var rows strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&rows, "%d,i%04d,ann,1,1\n", 2*i-5000, 2*i)
	}
	dir.Write("warehouse/shop/orders/dt=2024-01-01/data.txt", rows.String()+`\N,\N,ann,1,1`)
	dir.Replace("metadata/cube_desc/sales.json", `[["STORE.CITY", "ORDERS.STORE_ID"]]`, `[["ORDERS.STORE_ID", "STORE.CITY"]]`)
	dir.Run("build", "sales", "--to", "2024-01-02")
	h := open(t, dir)
	for filter, want := range map[string]int64{
		"item = 'i0100'": 1, "item = 'i0101'": 0, "item in ('i0000', 'i9998', 'j')": 2, "item > 'i0100' and item <= 'i0110'": 5,
		"item >= 'i0101' and item < 'i0110'": 4, "item < 'i'": 0, "item > 'i9'": 500, "item like 'i000%'": 5, "item like 'i012_'": 5, "item like 'j%'": 0, "item is null": 1,
		"store_id < -4990": 5, "store_id between -3 and 2": 3, "store_id >= 4998 or store_id = 0": 2,
	} {
		got, e, err := ask(t, h, "select count(*) from orders where "+filter)
		if err != nil || got != fmt.Sprintln(want) || e.RowsRead != want {
			t.Errorf("%s: got %q from %d rows, %v; want %d", filter, got, e.RowsRead, err, want)
		}
	}
	if got, e, err := ask(t, h, "select count(*) from orders"); err != nil || got != "5001\n" || e.RowsRead != 1 {
		t.Errorf("all: got %q from %d rows, %v", got, e.RowsRead, err)
	}
}

// More keys than can be listed as ranges still narrow a scan.
func TestJoinOnManyKeys(t *testing.T) {
	dir := harness.Shop(t)
	var rows strings.Builder
	for i := range 120_000 {
		fmt.Fprintf(&rows, "%d,i%d,ann,1,1\n", i-5000, i%3)
	}
	dir.Write("warehouse/shop/orders/dt=2024-01-01/data.txt", rows.String()+`\N,i0,ann,1,1`)
	dir.Replace("metadata/cube_desc/sales.json", `"encoding": "dict", "isShardBy"`, `"encoding": "integer:3", "isShardBy"`)
	dir.Run("build", "sales", "--to", "2024-01-02")
	expect(t, open(t, dir), map[string]string{
		"select count(*), min(store_id), max(store_id) from orders where store_id in (select store_id from orders where item = 'i0')": "sales 40000,-5000,114997",
		"select count(*) from orders o where item = 'i1' and exists (select 1 from orders where store_id = o.store_id)":               "sales 40000",
	})
}

// A segment's value ranges are in Java's order of strings, which is not that of their bytes.
func TestPruningByText(t *testing.T) {
	dir := harness.Shop(t)
	days := [][]string{{"北京", "z"}, {"\uFF21", "😀"}, {"a", "b"}}
	for i, items := range days {
		dir.Write(fmt.Sprintf("warehouse/shop/orders/dt=2024-01-0%d/data.txt", i+1), "1,"+strings.Join(items, ",ann,1,1\n1,")+",ann,1,1\n")
		dir.Run("build", "sales", "--to", fmt.Sprintf("2024-01-0%d", i+2))
	}
	h, all := open(t, dir), slices.Sorted(slices.Values(slices.Concat(days...)))
	for below, item := range all {
		for op, want := range map[string]int{"=": 1, "<": below, ">=": len(all) - below} {
			got, e, err := ask(t, h, "select count(*) from orders where item "+op+" '"+item+"'")
			if err != nil || got != fmt.Sprintln(want) || op == "=" && e.SegmentsPruned == 0 {
				t.Errorf("item %s %s: got %q, %v with %d segments pruned; want %d", op, item, got, err, e.SegmentsPruned, want)
			}
		}
	}
}
