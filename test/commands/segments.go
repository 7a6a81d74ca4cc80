package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const dailyCube = `cube: daily
from: shop.orders join shop.store on orders.store_id = store.id
partition: orders.day
dimensions: [orders.day, orders.product, orders.store_id, {column: store.city, derived: true}]
measures:
  revenue: sum(orders.price)
`

// date is the start of the nth segment, from 0.
func date(n int) time.Time { return time.Date(2020, 1, 1+n, 0, 0, 0, 0, time.UTC) }

func day(n int) string { return date(n).Format(time.DateOnly) }

// timeSegments runs the commands on a cube with a small segment for each of so many days, never merged.
func timeSegments(h *home, segments string) {
	n, err := strconv.Atoi(segments)
	h.check(err)
	writeShop(h, n)
	h.apply("daily", dailyCube)
	sync := func(days int) []string { return []string{"sync", "daily", "--from", day(0), "--to", day(days)} }
	const sales = "select city, sum(price) from orders join store on store_id = id "
	h.once("`sync` of all days but the last", sync(n-1)...)
	h.once("`sync` of the last day", sync(n)...)
	h.best("`sync` with nothing to do", sync(n)...)
	h.once("`build --refresh` of the last day", "build", "daily", "--from", day(n-1), "--to", day(n), "--refresh")
	h.once("`cube rollback` of that", "cube", "rollback", "daily", "--yes", "--set", "kylin-go.cleanup.grace=1h")
	h.servedJob("The refresh as a job of `serve`", "daily", map[string]any{"buildType": "REFRESH", "startTime": date(n - 1).UnixMilli(), "endTime": date(n).UnixMilli()})
	h.repeated("`GET /cubes`", http.MethodGet, "cubes", nil)
	h.repeated("`GET /tables_and_columns`", http.MethodGet, "tables_and_columns?project=default", nil)
	h.best("`jobs`", "jobs")
	h.best("`segments`", "segments", "daily")
	h.best("`query` of one day", "query", sales+"where day = date '"+day(n/2)+"' group by 1")
	h.served("The same through `serve`", sales+"where day = date '"+day(n/2)+"' group by 1")
	h.best("`query` of all days", "query", sales+"group by 1")
	h.best("`verify` of one day", "verify", "daily", "--from", day(n/2), "--to", day(n/2+1))
	h.best("`verify` of all days", "verify", "daily")
	h.best("`cleanup`", "cleanup")
	h.once("`metadata backup`", "metadata", "backup", filepath.Join(h.dir, "backup"))
	h.once("`metadata restore`", "metadata", "restore", filepath.Join(h.dir, "backup"))
	h.rebuild("daily", "from stored rows", strings.Replace(dailyCube, "orders.day, orders.product", "orders.product, orders.day", 1))
	h.once("`merge` of all days", "merge", "daily", "--from", day(0), "--to", day(n))
	h.once("`cleanup --delete` after those", "cleanup", "--delete")
}

// writeShop writes 1,000 orders a day. Each day has other products, and so a dictionary of its own.
func writeShop(h *home, days int) {
	const stores = 200
	random := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for id := range stores {
		fmt.Fprintf(&text, "%d,city %d\n", id, id%20)
	}
	h.write("warehouse/shop/store.csv", "id,city\n"+text.String())
	for n := range days {
		text.Reset()
		for range 1000 {
			fmt.Fprintf(&text, "%d,product %d,%d.%02d\n", random.IntN(stores), n+random.IntN(500), random.IntN(100), random.IntN(100))
		}
		h.write("warehouse/shop/orders/day="+day(n)+"/orders.csv", "store_id,product,price\n"+text.String())
	}
}
