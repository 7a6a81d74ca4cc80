package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	joins = " from lineorder join dates on lo_orderdate = d_datekey join customer on lo_custkey = c_custkey" +
		" join supplier on lo_suppkey = s_suppkey join part on lo_partkey = p_partkey "
	keys    = "d_year, d_yearmonthnum, c_region, c_nation, c_city, s_region, s_nation, p_mfgr, p_category"
	million = "select d_year, c_city, s_nation, p_category, sum(lo_revenue) as r from ssb group by 1, 2, 3, 4"
)

// starQueries have a label and SQL.
var starQueries = [][2]string{
	{"of a small cuboid", "select d_year, c_region, sum(lo_revenue)" + joins + "group by 1, 2"},
	{"of one month of the base cuboid", "select c_city, s_nation, p_category, sum(lo_revenue) from ssb where d_year = 1995 and d_yearmonthnum = 199503 group by 1, 2, 3"},
	{"that groups a large cuboid again", "select c_city, s_nation, p_category, sum(lo_revenue) from ssb where d_yearmonthnum % 100 < 12 group by 1, 2, 3"},
	{"for the base cuboid's top ten", "select " + keys + ", sum(lo_revenue) as r from ssb group by " + keys + " order by r desc limit 10"},
	{"that returns a million rows", million},
	{"with ROLLUP", "select d_year, c_nation, p_category, sum(lo_revenue) from ssb group by rollup (d_year, c_nation, p_category)"},
	{"with a window over a million rows", "select * from (select *, rank() over (partition by c_city order by r desc) as place from (" + million + ") m) w where place <= 3"},
	{"that joins a million rows to their totals", "select m.c_city, max(m.r * 1.0 / t.r) from (" + million + ") m join (select d_year, c_city, p_category, sum(lo_revenue) as r " +
		"from ssb group by 1, 2, 3) t on m.d_year = t.d_year and m.c_city = t.c_city and m.p_category = t.p_category group by 1"},
	{"with EXCEPT on a million rows", "select count(*) from (select c_city, s_nation, p_category from (" + million + ") a where d_year < 1995 and r > 9000000 " +
		"except select c_city, s_nation, p_category from (" + million + ") b where d_year >= 1995 and r > 9000000) e"},
}

// timeStar runs the commands on the star of test/bench, built whole and then by years.
func timeStar(h *home, scale string) {
	data := filepath.Join(h.keep, "data-"+scale)
	h.program("go", "run", "kylin-go/test/bench", "-prepare", "-keep", data, "-scale", scale)
	warehouse := filepath.Join(data, "star", "warehouse")
	h.check(os.Symlink(warehouse, filepath.Join(h.dir, "warehouse")))
	csv := filepath.Join(warehouse, "ssb", "lineorder_csv.csv")
	if _, err := os.Stat(csv); err != nil {
		h.program("duckdb", "-no-init", "-c", fmt.Sprintf("copy (from '%s/ssb/lineorder/*.parquet') to '%s' (use_tmp_file)",
			strings.ReplaceAll(warehouse, "'", "''"), strings.ReplaceAll(csv, "'", "''")))
	}
	cube := h.program(h.binary, "--home", filepath.Join(data, "star"), "export", "ssb")
	h.apply("ssb", cube)

	h.best("`table load` of the facts, from Parquet", "table", "load", "ssb.lineorder")
	h.best("The same from CSV, finding its types", "table", "load", "ssb.lineorder_csv")
	h.best("`plan`", "plan", "ssb")
	h.best("`build`, for comparison", "build", "ssb", "--refresh")
	h.servedJob("The same as a job of `serve`", "ssb", map[string]any{"buildType": "REFRESH"})
	h.once("`flat-table`", "flat-table", "ssb", "--out", filepath.Join(h.dir, "flat"))
	h.check(os.RemoveAll(filepath.Join(h.dir, "flat")))
	h.best("`stats`", "stats", "ssb")
	for _, q := range starQueries {
		h.best("`query` "+q[0], "query", "--format", "csv", q[1])
		h.served("The same through `serve`", q[1])
	}
	h.served("A small cuboid, with a parameter", "select c_region, sum(lo_revenue) from ssb where d_year = ? group by 1", 1995)
	h.best("`plan --queries` on the log of those", "plan", "ssb", "--queries", h.queryLog())
	h.best("`verify`", "verify", "ssb")
	h.best("`dump --summary`", "dump", "ssb", "--summary")
	h.best("`dump`", "dump", "ssb")

	years := strings.Replace(cube, "cube: ssb", "cube: years\npartition: {column: lineorder.lo_orderdate, format: yyyyMMdd}", 1)
	h.apply("years", years)
	for year := 1992; year < 1999; year++ {
		h.run("build", "years", "--from", strconv.Itoa(year)+"0101", "--to", strconv.Itoa(year+1)+"0101")
	}
	h.once("`merge` of 7 yearly segments", "merge", "years", "--from", "19920101", "--to", "19990101")
	h.rebuild("years", "from stored rows", strings.Replace(years, "  - part.p_category\n", "  - {column: part.p_category, encoding: 'fixed_length:8'}\n", 1))
	h.rebuild("years", "from the source", strings.Replace(years, "measures:\n", "measures:\n  most: max(lineorder.lo_revenue)\n", 1))
	h.once("`cleanup --delete` after those", "cleanup", "--delete")
}
