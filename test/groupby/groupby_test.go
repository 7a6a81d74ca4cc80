// Package groupby builds random cubes and compares every cell with a plain GROUP BY,
// whose answers owe nothing to the product's code.
//
// To repeat a failure: go test ./test/groupby -run '/^SEED$' -artifacts, which keeps its homes.
package groupby

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"kylin-go/app/build"
	"kylin-go/app/home"
	"kylin-go/app/home/settings"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/memory"
	"kylin-go/internal/base/progress"
	"kylin-go/test/harness"
	"kylin-go/test/testenv"
)

var (
	seeds = flag.Int("seeds", 20, "how many cubes to draw")
	first = flag.Int("first", 0, "the first seed")
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestRandomCubes(t *testing.T) {
	eachSeed(t, *first, *seeds, func(*testing.T, harness.Home, *cube) {})
	t.Cleanup(func() {
		if t.Logf("%d of %d jobs spilled", spills.Load(), jobs.Load()); jobs.Load() >= 40 && spills.Load() == 0 {
			t.Error("no job was short of memory")
		}
	})
}

// Parquet's columns come as codes, which take other paths through the engine than text does.
func TestRandomCubesFromParquet(t *testing.T) {
	testenv.Program(t, "duckdb")
	eachSeed(t, *first+*seeds, *seeds, toParquet)
}

func eachSeed(t *testing.T, from, n int, convert func(*testing.T, harness.Home, *cube)) {
	for seed := from; seed < from+n; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(uint64(seed), 4))
			rows := pick(r, 0, 1, 30, 30, 300, 300, 1000, 1000)
			little := "500KB"
			if seed%20 == 19 {
				rows, little = 12_000, "2MB" // A slice of a global dictionary must fit.
			}
			c := newCube(r, rows)
			want := c.groupBy()
			for i, forced := range [][]string{
				{"kylin-go.workers=1"},
				{"kylin-go.workers=" + pick(r, "2", "3", "8"), "kylin-go.memory=" + pick(r, "1GB", little, little)},
			} {
				h := harness.At(t, filepath.Join(t.ArtifactDir(), strconv.Itoa(i)))
				c.define(h)
				c.store(h, r, 1+3*i)
				convert(t, h, c)
				merged := i == 1 && r.IntN(2) == 0
				if merged {
					run(t, h, forced, c.joinMemory(), build.NewBuild, 2, 3)
					run(t, h, forced, c.joinMemory(), build.NewBuild, 0, 2)
					run(t, h, forced, 0, build.NewMerge, 0, 3)
				} else {
					run(t, h, forced, c.joinMemory(), build.NewBuild, 0, 3)
				}
				if err := c.compare(h.Run("dump", "c"), want); err != nil {
					t.Fatalf("%v, merged %t: %v", forced, merged, err)
				}
			}
		})
	}
}

// joinMemory is the size of the arrays by which joins index integers and dates of a narrow range.
// Each may take a megabyte however few the rows, and cannot spill, so it comes on top of a small budget.
func (c *cube) joinMemory() (size int64) {
	const narrow = 1 << 18
	for _, t := range c.tables {
		for _, key := range t.key {
			if len(t.rows) == 0 || !key.is("integer", "bigint", "date") {
				continue
			}
			values := lists.Map(t.rows, func(r row) int64 {
				if date, err := time.Parse(time.DateOnly, r[key.id()]); err == nil {
					return date.Unix() / 86400
				}
				return rat(r[key.id()]).Num().Int64()
			})
			if span := slices.Max(values) - slices.Min(values); span < narrow+4*int64(len(values)) {
				size += 4 * span
			}
		}
	}
	return size
}

var jobs, spills atomic.Int32

// run does a job in this process, where it can have less memory than the command accepts.
func run(t *testing.T, h harness.Home, forced []string, extraMemory int64,
	start func(context.Context, *home.Home, build.Request, *progress.Tracker) (*build.Job, error), from, to int) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%v, days %d to %d: %v", forced, from, to, err)
		}
	}
	opened, err := home.Open(h.Dir, nil)
	check(err)
	defer opened.Close()
	opened.Settings, err = settings.Load(h.Dir, forced)
	check(err)
	if limit := settings.Memory.Get(opened.Settings); limit > 0 {
		opened = opened.WithMemory(memory.New(limit + extraMemory))
	}
	day := func(i int) time.Time { return time.Date(2024, 1, 1+i, 0, 0, 0, 0, time.UTC) }
	j, err := start(t.Context(), opened, build.Request{Cube: "c", From: day(from), To: day(to), Force: true}, progress.New(io.Discard, progress.Plain))
	check(err)
	check(j.Run(t.Context()))
	if jobs.Add(1); j.Record().SpilledBytes > 0 {
		spills.Add(1)
	}
}

// toParquet has DuckDB convert each of the home's files.
func toParquet(t *testing.T, h harness.Home, c *cube) {
	var script strings.Builder
	var texts []string
	for _, table := range c.tables {
		var columns []string
		for _, col := range table.columns {
			columns = append(columns, fmt.Sprintf("%s: '%s'", col.name, col.typ))
		}
		files, _ := filepath.Glob(h.Path("warehouse/db/" + strings.ToLower(table.name) + "/*"))
		for _, file := range files {
			fmt.Fprintf(&script, `COPY (FROM read_csv('%s', columns={%s}, auto_detect=false, header=false, quote='', escape='', nullstr='\N'))
				TO '%[1]s.parquet' (ROW_GROUP_SIZE 2048);`+"\n", file, strings.Join(columns, ", "))
		}
		texts = append(texts, files...)
	}
	testenv.DuckDB(t, script.String())
	for _, file := range texts {
		if err := os.Remove(file); err != nil {
			t.Fatal(err)
		}
	}
}
