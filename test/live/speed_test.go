package live

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"kylin-go/test/harness"
	"kylin-go/test/testenv"
)

// TestMillionRows asks Kylin and `serve` the same over one HBase table, and logs their times.
func TestMillionRows(t *testing.T) {
	testenv.Long(t)
	t.Setenv("LIVE_JIT_LEVEL", "4")
	kylin := startServer(t, "kylin.storage.hbase.compression-codec=snappy")
	const rows = `select date '2024-01-01' as dt, (i % 1000)::int as store, 'item ' || i // 1000 % 500 as item, 'city ' || i // 500000 as city,
		(hash(i) % 1000000000)::bigint as v from range(1000000) r(i)`
	c := newCube(t, kylin, map[string]string{"t": rows}, "from: $db.t\ndimensions: [t.dt, t.store, t.item, t.city]\nmeasures: {total: sum(t.v)}\n")
	c.buildDays(1)
	ours := server{url: "http://" + harness.ServeUser + ":" + harness.ServePassword + "@" + c.Serve().Address + "/kylin/api/"}
	for _, sql := range []string{
		"select store, item, city, sum(v) from t group by store, item, city order by sum(v) desc limit 10",
		"select item, sum(v) from t where mod(store, 7) > 0 and city <> 'city 9' group by item order by item",
		"select store, item, city, sum(v) from t group by store, item, city",
	} {
		var times [2][]time.Duration
		var answers [2]string
		for run := range 6 {
			for i, s := range []server{kylin, ours} {
				request := map[string]any{"project": c.name, "sql": sql, "backdoorToggles": map[string]string{"DEBUG_TOGGLE_DISABLE_QUERY_CACHE": "true"}}
				start := time.Now()
				var err error
				if run == 0 {
					answers[i], _, err = s.query(c.name, sql, false)
				} else {
					err = s.call(http.MethodPost, "query", request, nil)
					times[i] = append(times[i], time.Since(start))
				}
				testenv.Check(t, err)
			}
		}
		if difference := harness.Differ(answers[1], answers[0], "exact"); difference != "" || answers[0] == "" {
			t.Errorf("%s: %s", sql, difference)
		}
		theirs, best := slices.Min(times[0]), slices.Min(times[1])
		t.Logf("Kylin %.2f s, serve %.3f s, %.1f times: %s", theirs.Seconds(), best.Seconds(), float64(theirs)/float64(best), sql)
	}
}
