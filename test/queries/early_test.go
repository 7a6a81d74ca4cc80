package queries

import (
	"testing"

	"kylin-go/test/harness"
)

// Early aggregation must not read a measure that holds other values than the rows show.
func TestEarlyAggregationKeepsAnswers(t *testing.T) {
	dir := harness.Shop(t)
	const orders, store = "metadata/table/SHOP.ORDERS--shop.json", "metadata/table/SHOP.STORE--shop.json"
	dir.Replace(orders, `"columns": [`, `"columns": [{"id": "7", "name": "RATE", "datatype": "float"}, {"id": "8", "name": "SCORE", "datatype": "double"},`)
	dir.Replace(orders, `"id": "6"`, `"id": "9"`)
	dir.Replace(store, `"columns": [`, `"columns": [{"id": "4", "name": "SIZE", "datatype": "integer"},`)
	dir.Write("c.yaml", `cube: c
from: shop.orders left join shop.store on store_id = id
partition: dt
columns: {doubled: size * 2}
dimensions: [dt, store_id, item, rate, {column: qty, encoding: "integer:2"}, {column: size, derived: true}]
measures:
  a: sum(size)
  b: max(size)
  c: max(doubled)
  d: {sql: min(item), type: double}
  e: {sql: max(item), type: double}
  f: min(rate)
  g: max(rate)
  h: max(qty)
  i: min(score)
  j: max(score)
  k: min(price)
  l: raw(price)
`)
	dir.Set("kylin-go.lossy-columns=ORDERS.QTY")
	dir.Run("apply", dir.Path("c.yaml"))
	dir.Write("warehouse/shop/orders/dt=2024-01-01/data.txt", "1,9,ann,40000,1,0.1,NaN\n1,10,ann,1,1,0.1,1\n")
	dir.Write("warehouse/shop/orders/dt=2024-01-02/data.txt", `2,10,ann,1,\N,0.1,2`)
	dir.Write(storeFile, "1,Oslo,Ada,10\n2,Oslo,Bo,20\n")
	buildDay(dir, "c", 1)
	dir.Write(storeFile, "1,Oslo,Ada,100\n2,Oslo,Bo,20\n")
	dir.Run("build", "c", "--to", "2024-01-03", "--set", "kylin-go.null-min-max=zero")

	exists := func(n, condition string) string {
		return "select count(*) from (select " + n + " n) u where exists (select 1 from c where " + condition + ")"
	}
	joined := func(items, n string) string {
		return "select " + items + " from (select " + n + " n) u left join (select * from c) x on store_id = n"
	}
	expect(t, open(t, dir, "kylin-go.null-min-max=zero"), map[string]string{
		exists("50", "size > n"):                           "c 1",
		exists("50", "size * 2 > n"):                       "c 1",
		exists("'5'", "store_id = 1 and item < n"):         "c 1",
		exists("cast(0.1 as float)", "rate <> n"):          "c 0",
		exists("5", "qty > n"):                             "c 0",
		exists("5", "store_id = 1 and score > n"):          "c 1",
		exists("5", "store_id = 1 and score < n"):          "c 1",
		exists("1", "price < n"):                           "c 0",
		joined("sum(size), max(size), max(size * 2)", "1"): "c 200,100,200",
		joined("max(item)", "1"):                           "c 9",
		joined("min(price) is null", "2"):                  "c true",
		joined("sum(size * 100000000000000000)", "2"):      "c 2000000000000000000",
	})
}
