package main

import (
	"fmt"
	"strings"
)

const text = "varchar(256)"

// shapes gives every shape. The scale multiplies the rows of fact tables, and the values that grow with them.
func shapes(scale float64) []*shape {
	n := func(rows int) int { return max(1, int(scale*float64(rows))) }
	with := func(s *shape, name, about string, change func(*shape)) *shape {
		s.name, s.about = name, about
		change(s)
		return s
	}
	return []*shape{
		with(star(n(6e6)), "star", "four lookups, 72 cuboids", func(*shape) {}),
		with(star(n(6e6)), "star-text", "the star from delimited text", func(s *shape) { s.text = true }),
		wide(n(1e6)),
		wideKeys("keys-64", "a key of 77 bits, integer encodings", n(2e6), 7, "K1 K2, K3 K4, K5 K6"),
		wideKeys("keys-128", "a key of 143 bits, integer encodings", n(1.5e6), 13, "K1 K2 K3 K4, K5 K6 K7 K8, K9 K10 K11 K12"),
		with(star(n(6e6)), "text-keys", "the star with text join keys, fixed_length and integer encodings", textKeys),
		with(events(n(4e6), n(6e6)), "dictionary", "a dictionary of about three million strings", func(s *shape) {
			s.dimensions = append(dimensions("MONTH COUNTRY DEVICE"), dimension{column: "VISITOR", many: true})
			s.properties = []string{"kylin.dictionary.max.cardinality=100000000"} // for larger scales
		}),
		with(star(n(6e6)), "lookups", "two lookups of a million rows", func(s *shape) { largeLookups(s, n(1e6)) }),
		with(events(n(4e6), n(1e6)), "bitmap", "exact distinct counts over a global dictionary", func(s *shape) {
			s.measures = append(s.measures, measure{name: "VISITORS", function: "COUNT_DISTINCT", returns: "bitmap", column: "VISITOR"})
		}),
		with(events(n(4e6), n(1e6)), "hll", "HyperLogLog", func(s *shape) {
			s.measures = append(s.measures, measure{name: "VISITORS", function: "COUNT_DISTINCT", returns: "hllc(12)", column: "VISITOR"})
		}),
		with(events(n(4e6), n(1e6)), "top-n", "TOP_N over 20,000 sellers", func(s *shape) {
			s.measures = append(s.measures, measure{"SELLERS", "TOP_N", fmt.Sprintf("topn(%d,4)", topN), "AMOUNT", "SELLER"})
		}),
		with(star(n(3e6)), "decimals", "sum, minimum and maximum of decimals beyond 64 bits", wideDecimals),
		with(star(n(6e6)), "regions", "the star in 64 regions, with a shard-by column", func(s *shape) {
			s.dimensions[4].shardBy = true
			s.properties = []string{"kylin.storage.hbase.min-region-count=64"}
		}),
		with(star(n(6e6)), "filter", "the star with a filter that keeps 1% of its rows", func(s *shape) {
			s.filter = "LINEORDER.LO_REVENUE < 700000 AND LINEORDER.LO_SHIPMODE = 'AIR'"
		}),
		with(star(n(1e4)*365), "day", "one day of 10,000 rows, from a year of partitions", func(s *shape) {
			fact := &s.tables[0]
			fact.columns = append(fact.columns, column{"DAY", "date", fmt.Sprintf("date '1995-01-01' + (i // %d)::int", n(1e4))})
			fact.columns[3].value = fmt.Sprintf("strftime(%s, '%%Y%%m%%d')", fact.columns[7].value)
			s.day = "1995-06-15"
		}),
	}
}

// star is in the manner of the Star Schema Benchmark.
func star(rows int) *shape {
	return &shape{
		tables: []table{
			{name: "LINEORDER", rows: rows, columns: []column{
				{"LO_CUSTKEY", "integer", "1 + h(i,4) % 30000"},
				{"LO_SUPPKEY", "integer", "1 + h(i,5) % 2000"},
				{"LO_PARTKEY", "integer", "1 + h(i,6) % 200000"},
				{"LO_ORDERDATE", "integer", "strftime(date '1992-01-01' + (h(i,7) % 2406)::int, '%Y%m%d')"},
				{"LO_REVENUE", "bigint", "h(i,8) % 10000000"},
				{"LO_SUPPLYCOST", "decimal(12,2)", "(h(i,9) % 12000000) / 100"},
				{"LO_SHIPMODE", text, "['AIR','RAIL','SHIP','TRUCK','MAIL','FOB','REG AIR'][1 + h(i,10) % 7]"},
			}},
			{name: "CUSTOMER", rows: 30000, foreignKey: "LO_CUSTKEY", columns: places("C_CUSTKEY", 1)},
			{name: "SUPPLIER", rows: 2000, foreignKey: "LO_SUPPKEY", columns: places("S_SUPPKEY", 2)},
			{name: "PART", rows: 200000, foreignKey: "LO_PARTKEY", columns: []column{
				{"P_PARTKEY", "integer", "i"},
				{"P_MFGR", text, "'MFGR#' || h(i,3) % 1000 // 200"},
				{"P_CATEGORY", text, "'MFGR#' || h(i,3) % 1000 // 40"},
				{"P_BRAND", text, "'MFGR#' || h(i,3) % 1000"},
			}},
			{name: "DATES", rows: 2557, foreignKey: "LO_ORDERDATE", columns: []column{
				{"D_DATEKEY", "integer", "strftime(date '1991-12-31' + i::int, '%Y%m%d')"},
				{"D_YEAR", "integer", "year(date '1991-12-31' + i::int)"},
				{"D_YEARMONTHNUM", "integer", "strftime(date '1991-12-31' + i::int, '%Y%m')"},
			}},
		},
		dimensions:  dimensions("D_YEAR D_YEARMONTHNUM C_REGION C_NATION C_CITY S_REGION S_NATION P_MFGR P_CATEGORY"),
		mandatory:   []string{"D_YEAR"},
		hierarchies: groups("C_REGION C_NATION C_CITY, S_REGION S_NATION, P_MFGR P_CATEGORY"),
		measures: []measure{
			{name: "ORDERS", function: "COUNT", returns: "bigint"},
			{name: "REVENUE", function: "SUM", returns: "bigint", column: "LO_REVENUE"},
			{name: "SUPPLYCOST", function: "SUM", returns: "decimal(18,2)", column: "LO_SUPPLYCOST"},
		},
	}
}

func places(key string, hash int) []column {
	city, prefix := fmt.Sprintf("h(i,%d) %% 250", hash), key[:2]
	return []column{
		{key, "integer", "i"},
		{prefix + "REGION", text, "'R' || " + city + " // 50"},
		{prefix + "NATION", text, "'NATION' || " + city + " // 10"},
		{prefix + "CITY", text, "'CITY' || " + city},
	}
}

func textKeys(s *shape) {
	for i, lookup := range s.tables[1:4] {
		for _, key := range []*column{&lookup.columns[0], &s.tables[0].columns[i]} {
			key.kind, key.value = text, fmt.Sprintf("printf('%s-%%09d', %s)", lookup.name, key.value)
		}
	}
	s.dimensions = dimensions("D_YEAR=integer:2 D_YEARMONTHNUM=integer:4 C_REGION=fixed_length:2 C_NATION=fixed_length:8 " +
		"C_CITY=fixed_length:8 S_REGION S_NATION P_MFGR=fixed_length:6 P_CATEGORY=fixed_length:8")
}

func largeLookups(s *shape, rows int) {
	for _, i := range []int{1, 3} { // Keys are far apart and in no order, as those of a real system may be.
		key := func(i string) string { return fmt.Sprintf("(%s) * 2654435761 %% 4294967311", i) }
		lookup, foreign := &s.tables[i], &s.tables[0].columns[i-1]
		lookup.rows = rows
		lookup.columns[0].kind, lookup.columns[0].value = "bigint", key("i")
		foreign.kind, foreign.value = "bigint", key(fmt.Sprintf("1 + h(i,%d) %% %d", 3+i, rows))
	}
	s.dimensions = dimensions("D_YEAR D_YEARMONTHNUM C_REGION C_NATION C_CITY P_MFGR P_CATEGORY")
	s.hierarchies = groups("C_REGION C_NATION C_CITY, P_MFGR P_CATEGORY")
}

func wideDecimals(s *shape) {
	s.tables[0].columns[5] = column{"LO_SUPPLYCOST", "decimal(38,10)", "(h(i,9)::hugeint * 1009 + 1) * 0.0000000001"}
	s.measures[2].returns = "decimal(38,10)"
	for _, function := range []string{"MIN", "MAX"} {
		s.measures = append(s.measures, measure{name: function + "_COST", function: function, returns: "decimal(38,10)", column: "LO_SUPPLYCOST"})
	}
}

// single is a shape of one table, with a count and a sum.
func single(name, about string, rows int, columns []column) *shape {
	return &shape{
		name: name, about: about,
		tables: []table{{name: "EVENTS", rows: rows, columns: append(columns, column{"AMOUNT", "bigint", "1 + h(i,99) % 1000"})}},
		measures: []measure{
			{name: "EVENTS", function: "COUNT", returns: "bigint"},
			{name: "TOTAL", function: "SUM", returns: "bigint", column: "AMOUNT"},
		},
	}
}

// wide has twenty columns, of which the cube uses seven.
func wide(rows int) *shape {
	var columns []column
	for i := range 20 {
		values := []int{4, 60, 12, 2000, 7, 300, 25}[i%7]
		value := fmt.Sprintf("if(h(i,%d) %% 20 = 0, null, 'value ' || h(skew(i,%d,%d),0) %% 1000000000)", 50+i, i+1, values)
		columns = append(columns, column{fmt.Sprint("C", i), text, value})
	}
	s := single("wide", "one wide table of skewed strings with NULLs, 127 cuboids", rows, columns)
	s.dimensions = dimensions("C0 C1 C2 C3 C4 C5 C6")
	return s
}

// wideKeys has dimensions of 11 bits each. The columns of a joint go together, in 100,000 combinations.
func wideKeys(name, about string, rows, count int, joints string) *shape {
	var columns []column
	var keys []string
	perJoint := (count - 1) / 3
	for k := range count {
		value := fmt.Sprintf("h(skew(i,%d,100000),%d) %% 2000", (k+perJoint-1)/perJoint, k)
		c := column{fmt.Sprint("K", k), "integer", value}
		keys = append(keys, c.name+[]string{"", "=integer:2", ""}[k%3])
		if k%3 == 2 {
			c.kind, c.value = text, "'key-' || "+value
		}
		columns = append(columns, c)
	}
	s := single(name, about, rows, columns)
	s.dimensions, s.joints = dimensions(strings.Join(keys, " ")), groups(joints)
	return s
}

// events has 31 cuboids, whose rows each stand for many visitors and sellers.
func events(rows, visitors int) *shape {
	s := single("", "", rows, []column{
		{"MONTH", "integer", "202401 + h(i,1) % 12"},
		{"COUNTRY", text, "'country ' || skew(i,2,60)"},
		{"DEVICE", text, "['phone','tablet','desktop','tv'][1 + skew(i,3,4)]"},
		{"CHANNEL", text, "'channel ' || skew(i,4,10)"},
		{"CATEGORY", text, "'category ' || h(i,5) % 20"},
		{"VISITOR", text, fmt.Sprintf("printf('v-%%016x', h(h(i,6) %% %d, 0))", visitors)},
		{"SELLER", "integer", "skew(i,7,20000)"},
	})
	s.dimensions = dimensions("MONTH COUNTRY DEVICE CHANNEL CATEGORY")
	return s
}
