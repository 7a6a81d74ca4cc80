package rebuild_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"kylin-go/app/build"
	"kylin-go/app/design/cubeyaml"
	"kylin-go/app/home"
	"kylin-go/app/lifecycle"
	"kylin-go/app/lifecycle/job"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/progress"
	"kylin-go/metadata"
	"kylin-go/test/testenv"
)

var filtered = edit("partition:", "where: qty > 0\npartition:", "item, {", "{", "  units: sum(qty)\n", "")

func TestTheResultIsThatOfABuild(t *testing.T) {
	t.Parallel()
	start := newShop(t, sales)
	for name, c := range map[string]struct {
		yaml   string
		reason string // why it needs the source, if it does
	}{
		"fewer dimensions":  {yaml: edit(`item, {column: qty, encoding: "integer:2"}, `, "")},
		"no lookup":         {yaml: edit(", {column: city, derived: true}", "")},
		"no partition key":  {yaml: edit("[day, ", "[")},
		"fewer measures":    {yaml: edit("  revenue: sum(price)\n", "", "  buyers: count(distinct buyer)\n", "")},
		"no counts":         {yaml: sales + "count_nulls: false\n"},
		"groups":            {yaml: sales + "groups: [{mandatory: [day], joints: [[item, qty]]}]\n"},
		"order and shards":  {yaml: edit("[day, item,", "[{column: item, shard_by: true}, day,")},
		"encodings":         {yaml: edit("item, {", `{column: item, encoding: "fixed_length:9"}, {`, "integer:2", "dict")},
		"wider types":       {yaml: edit("sum(price)", `{sql: sum(price), type: "decimal(38,4)"}`, "sum(qty)", `{sql: sum(qty), type: "decimal(30,1)"}`, "min(price)", `{sql: min(price), type: "decimal(30,3)"}`)},
		"a measure":         {sales + "  most: max(qty)\n", "lacks measure MOST"},
		"a narrower type":   {edit("sum(price)", `{sql: sum(price), type: "decimal(12,2)"}`), "lacks measure REVENUE"},
		"a dimension":       {edit("[day,", "[day, manager,"), "lacks STORE.MANAGER"},
		"another derived":   {edit("column: city", "column: manager"), "does not derive STORE.MANAGER"},
		"a filter":          {filtered, "filter"},
		"a join":            {edit("left join", "join"), "joins"},
		"null strings":      {sales + "null_strings: [item1]\n", "null strings"},
		"no partition":      {edit("partition: {column: day, start: 2024-01-01}\n", ""), "partition"},
		"a global snapshot": {sales + "snapshots: {store: {global: true}}\n", "snapshot"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start.copy(t)
			if c.reason == "" {
				testenv.Check(t, os.Rename(s.Path("warehouse"), s.Path("away")))
				testenv.Check(t, os.Mkdir(s.Path("warehouse"), 0o777))
			}
			got := s.rebuild(c.yaml)
			if c.reason == "" && (got.Derived != 2 || got.FromSource != 0) || c.reason != "" && (got.Derived != 0 || !strings.Contains(got.Reason, c.reason)) {
				t.Errorf("%+v, want the reason %q", got, c.reason)
			}
			if c.reason == "" {
				testenv.Check(t, cmp.Or(os.Remove(s.Path("warehouse")), os.Rename(s.Path("away"), s.Path("warehouse"))))
			}
			s.checkAgainstSource()
			s.checkSettled()
			if result, err := s.apply(t.Context(), c.yaml, cubeyaml.Options{Rebuild: true}, io.Discard); err != nil || result.Action != cubeyaml.Unchanged {
				t.Errorf("a repeat gives %+v, %v", result, err)
			}
		})
	}
}

// Either way, each day of a merged segment is still known to be built from the present source.
func TestRebuiltDaysAreNotBuiltAgain(t *testing.T) {
	t.Parallel()
	s := newShop(t, sales)
	s.writeOrders(3, 45)
	for _, yaml := range []string{edit("item, {", "{"), filtered} {
		s.rebuild(yaml)
		if r := s.run(build.NewBuild, days(2, 3)); r.Status != job.Skipped {
			t.Errorf("an unchanged day is %s", r.Status)
		}
		// Stored rows lack the late ones.
		if r := s.run(build.NewBuild, days(3, 4)); r.Published != (yaml != filtered) {
			t.Errorf("a day with late rows is %s", r.Status)
		}
	}
}

// A later round must not take its partitions from the listing of the first.
func TestAPartitionBuiltMeanwhileIsNotBuiltAgain(t *testing.T) {
	t.Parallel()
	s := newShop(t, sales)
	_, err := s.apply(t.Context(), edit("item, {", "{"), cubeyaml.Options{Rebuild: true}, after("Build from stored rows", func() {
		s.writeOrders(6, 40)
		s.run(build.NewBuild, days(4, 7))
	}))
	testenv.Check(t, err)
	if r := s.run(build.NewBuild, days(4, 7)); r.Status != job.Skipped {
		t.Errorf("the unchanged days are %s", r.Status)
	}
}

func TestWhatDoesNotFollowExactlyNeedsTheSource(t *testing.T) {
	t.Parallel()
	narrow := []string{"item, {", `{column: item, encoding: "fixed_length:4"}, {`}
	for name, c := range map[string]struct {
		before, after, setting, reason string
		approximable                   bool
	}{
		"cut values": {edit(narrow...), sales, "kylin-go.lossy-columns=item", "may have changed values of ORDERS.ITEM", false},
		"doubles":    {edit("sum(price)", "{sql: sum(price), type: double}"), edit("sum(price)", "{sql: sum(price), type: double}", "item, {", "{"), "", "REVENUE is stored rounded", true},
		"zeros":      {sales, edit("item, {", "{"), "kylin-go.null-min-max=zero", "LEAST may hold 0", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, c.before, c.setting)
			testenv.Check(t, os.RemoveAll(s.Path(ordersOf(3))))
			if _, err := s.apply(t.Context(), c.after, cubeyaml.Options{Rebuild: true}, io.Discard); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), c.reason) {
				t.Fatalf("got %v, want %s", err, c.reason)
			}
			result, err := s.apply(t.Context(), c.after, cubeyaml.Options{Rebuild: true, Force: true}, io.Discard)
			testenv.Check(t, err)
			if got := result.Rebuild; got.FromSource != 1 || (got.Derived == 1) != c.approximable || (len(got.Dropped) == 1) == c.approximable {
				t.Errorf("forced: %+v", got)
			}
		})
	}
}

func TestALostDayStopsItBeforeAnyWork(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"[day, ", "["} { // With and without the days in the stored rows.
		s := newShop(t, edit("[day, ", key))
		testenv.Check(t, os.RemoveAll(s.Path(ordersOf(1))))
		s.writeOrders(2, 90) // The segment's total does not fall.
		before, _ := filepath.Glob(s.Path("*/*/*"))
		_, err := s.apply(t.Context(), filtered, cubeyaml.Options{Rebuild: true}, io.Discard)
		if now, _ := filepath.Glob(s.Path("*/*/*")); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), "lost rows for 2024-01-01") || !slices.Equal(now, before) {
			t.Fatalf("got %v, and the files %q", err, now)
		}
		_, err = s.apply(t.Context(), filtered, cubeyaml.Options{Rebuild: true, Force: true}, io.Discard)
		if start := s.cube().Instance.Segments[0].Start; err != nil || start != day(2).UnixMilli() {
			t.Errorf("forced: %v, and the cube starts at %s", err, metadata.FormatTime(start))
		}
	}
}

func TestAWiderFilterDoesNotHideALostDay(t *testing.T) {
	t.Parallel()
	wide := edit("[day, ", "[")
	s := newShop(t, wide+"where: qty = 1\n")
	s.run(build.NewBuild, build.Request{Cube: "sales", From: day(1), To: day(3), Refresh: true}) // one part of two days
	testenv.Check(t, os.RemoveAll(s.Path(ordersOf(1))))
	if _, err := s.apply(t.Context(), wide, cubeyaml.Options{Rebuild: true}, io.Discard); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), "lost rows") {
		t.Error("got", err)
	}
}

func TestASmallLossIsReported(t *testing.T) {
	t.Parallel()
	s := newShop(t, sales)
	s.writeOrders(3, 30)
	var log strings.Builder
	if _, err := s.apply(t.Context(), sales+"  most: max(price)\n", cubeyaml.Options{Rebuild: true}, &log); err != nil || !strings.Contains(log.String(), "(40, now 30)") {
		t.Errorf("got %v and\n%s", err, &log)
	}
}

func TestADayThatWasAlwaysEmptyHasNotExpired(t *testing.T) {
	t.Parallel()
	s := newShop(t, edit("[day, ", "["))
	testenv.Check(t, os.RemoveAll(s.Path(ordersOf(4))))
	s.run(build.NewSync, days(4, 6))
	s.run(build.NewMerge, build.Request{Cube: "sales", From: day(4), To: day(6), Force: true})
	s.writeOrders(5, 50)
	if rows := s.run(build.NewSync, days(4, 6)).InputRows; rows != 50 {
		t.Errorf("the sync read %d rows", rows)
	}
}

func TestADayThatExpiresMeanwhileStopsIt(t *testing.T) {
	t.Parallel()
	s := newShop(t, sales)
	expire := after("Plan rebuild", func() { testenv.Check(t, os.RemoveAll(s.Path(ordersOf(1)))) })
	for range 2 { // The segment that lacks the day does not count as done.
		if _, err := s.apply(t.Context(), filtered, cubeyaml.Options{Rebuild: true}, expire); !errors.Is(err, fault.ErrInvalid) {
			t.Fatal(err)
		}
	}
}

func TestHolesStayAndDamageIsMended(t *testing.T) {
	t.Parallel()
	s := newShop(t, sales)
	s.run(build.NewBuild, days(5, 6))
	s.run(build.NewMerge, build.Request{Cube: "sales", From: day(3), To: day(6), Force: true})
	testenv.Check(t, os.Remove(s.Path("metadata"+metadata.StatisticsPath("sales", s.cube().Instance.Segments[1].UUID))))
	got := s.rebuild(edit("item, {", "{"))
	if holes := fmt.Sprint(s.cube().Instance.Holes()); got.Derived != 1 || !strings.Contains(got.Reason, "damaged") || holes != "[2024-01-04 to 2024-01-05]" {
		t.Errorf("%+v, with the holes %s", got, holes)
	}
	s.checkAgainstSource()
}

func TestWhatIsDeletedBeforeTheSwitchIsBuiltAgain(t *testing.T) {
	t.Parallel()
	s := newShop(t, sales)
	_, err := s.apply(t.Context(), filtered, cubeyaml.Options{Rebuild: true}, after("Build from source", func() {
		testenv.Check(t, os.RemoveAll(s.Path("metadata/cube_statistics/"+metadata.ShadowName("sales"))))
	}))
	testenv.Check(t, err)
	s.checkAgainstSource()
}

func TestChangesToTheLiveCubeAreNotLost(t *testing.T) {
	t.Parallel()
	s := newShop(t, sales)
	resume, ended := make(chan struct{}), make(chan error, 1)
	night := after("Build from source", func() {
		s.writeOrders(3, 50)
		s.run(build.NewBuild, days(3, 4))
		s.run(build.NewBuild, days(4, 5))
		// This one is still running when all else is done.
		reserved := make(chan struct{})
		go func() {
			_, err := s.try(t.Context(), build.NewBuild, days(5, 6), after("Reserve segment", func() {
				close(reserved)
				<-resume
			}))
			ended <- err
		}()
		<-reserved
	})
	jobs := 0
	_, err := s.apply(t.Context(), filtered, cubeyaml.Options{Rebuild: true}, io.MultiWriter(night, logFunc(func(line string) {
		if strings.HasPrefix(line, "Build from source") {
			if jobs++; jobs == 4 {
				close(resume)
			}
		}
	})))
	testenv.Check(t, cmp.Or(err, <-ended))
	if n := len(s.cube().Instance.Segments); n != 4 {
		t.Errorf("%d segments", n)
	}
	s.checkAgainstSource()
}

// Wherever a whole rebuild falls among their reads, a query sees one version, and a build ends up in the new one.
func TestReadersThatStraddleTheSwitch(t *testing.T) {
	t.Parallel()
	start := newShop(t, sales)
	old := start.answer(t.Context())
	for read := range 8 {
		for _, builds := range []bool{false, true} {
			s := start.copy(t)
			var reads atomic.Int32
			ctx := hookedContext{Context: t.Context(), onRead: func() {
				if int(reads.Add(1)) == read+1 {
					s.rebuild(filtered)
				}
			}}
			if builds {
				_, err := s.try(ctx, build.NewBuild, days(4, 5), io.Discard)
				testenv.Check(t, err)
				s.checkAgainstSource()
			} else if got := s.answer(ctx); got != old && got != s.answer(t.Context()) {
				t.Errorf("read %d: %s", read, got)
			}
			if s.cube().Model.Filter == "" {
				t.Fatalf("there was no read %d", read)
			}
		}
	}
}

func TestAKillAtAnyWriteLeavesOneVersion(t *testing.T) {
	t.Parallel()
	s := newShop(t, sales)
	s.Replace("metadata/project/default.json", `"name": "default"`, `"name": "default", "override_kylin_properties": {"kylin.cube.aggrgroup.max-combination": "999"}`)
	old := s.answer(t.Context())
	var mu sync.Mutex
	var kills []shop
	last := ""
	snapshot := func() {
		mu.Lock()
		defer mu.Unlock()
		state := ""
		for _, pattern := range []string{"metadata/*/*.json", "metadata/kylin_go/switches/*/*", "metadata/kylin_go/history/*/*"} {
			files, _ := filepath.Glob(s.Path(pattern))
			for _, file := range files {
				data, _ := os.ReadFile(file)
				state += string(data)
			}
		}
		if state != last {
			last, kills = state, append(kills, s.copy(t))
		}
	}
	_, err := s.apply(hookedContext{Context: t.Context(), onWrite: snapshot}, filtered, cubeyaml.Options{Rebuild: true}, io.Discard)
	testenv.Check(t, err)
	rebuilt := s.answer(t.Context())
	var versions string
	resumed := 0
	for i, killed := range kills {
		killed.Set("kylin-go.job.stale-after=1ms") // This process lives on.
		switch got := killed.answer(t.Context()); got {
		case old:
			versions += "o"
		case rebuilt:
			versions += "n"
		default:
			t.Fatalf("kill %d leaves %s", i, got)
		}
		if killed.cube().Properties["kylin.cube.aggrgroup.max-combination"] != "999" {
			t.Errorf("kill %d loses the project's settings", i)
		}
		testenv.Check(t, killed.with(io.Discard, func(h *home.Home, tracker *progress.Tracker) error {
			_, err := lifecycle.Cleanup(t.Context(), h, true, tracker)
			return err
		}))
		resumed = max(resumed, killed.rebuild(filtered).Resumed)
		if got := killed.answer(t.Context()); got != rebuilt || len(killed.cube().Desc.Overrides) > 0 {
			t.Errorf("the rerun after kill %d gives %s, and the overrides %v", i, got, killed.cube().Desc.Overrides)
		}
		killed.checkSettled()
	}
	if !regexp.MustCompile(`^o{10,}n{5,}$`).MatchString(versions) || resumed != 2 {
		t.Errorf("the kills leave %s, and a rerun found at most %d segments done", versions, resumed)
	}
}

func TestAnotherDefinitionStartsOver(t *testing.T) {
	t.Parallel()
	s := newShop(t, sales)
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := s.apply(ctx, filtered, cubeyaml.Options{Rebuild: true}, after("Build from source", cancel)); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	// This one in turn loses to a rival, which has the same layout.
	other, rival := strings.Replace(filtered, "qty > 0", "qty > 1", 1), strings.Replace(filtered, "qty > 0", "qty < 1", 1)
	_, err := s.apply(t.Context(), other, cubeyaml.Options{Rebuild: true}, after("Build from source", func() {
		if got := s.rebuild(rival); got.Resumed != 0 {
			t.Errorf("%+v", got)
		}
	}))
	if !errors.Is(err, fault.ErrLater) || s.cube().Model.Filter != "qty < 1" {
		t.Errorf("got %v, and the filter %s", err, s.cube().Model.Filter)
	}
	s.checkAgainstSource()
	s.checkSettled()
}

func TestAComputedColumnIsKnownByItsExpression(t *testing.T) {
	t.Parallel()
	yaml := edit("[day,", "[day, big,") + "columns: {big: qty > 1}\n"
	s := newShop(t, yaml)
	if got := s.rebuild(strings.Replace(yaml, "item, {", "{", 1)); got.Derived != 2 {
		t.Errorf("with the same expression: %+v", got)
	}
	if got := s.rebuild(strings.NewReplacer("item, {", "{", "qty > 1", "qty + 1").Replace(yaml)); got.FromSource != 2 {
		t.Errorf("with another: %+v", got)
	}
	s.checkAgainstSource()
	cube := s.cube()
	if listed := cube.Model.Fact().Desc.Columns; listed[len(listed)-1].DataType != cube.Model.ComputedColumns()[0].Type.String() {
		t.Errorf("Kylin is told %v", listed)
	}
}

func TestAPlannersChoiceIsMadeOnceAndKept(t *testing.T) {
	t.Parallel()
	s := newShop(t, sales)
	planned := sales + "cuboids: {mandatory: [[day, item]]}\nproperties: {kylin.cube.cubeplanner.expansion-threshold: 2}\n"
	got := s.rebuild(planned)
	chosen := s.cube().Cuboids.IDs
	if got.FromSource != 1 || got.Derived != 1 || len(chosen) >= 15 {
		t.Errorf("%+v, with the cuboids %b", got, chosen)
	}
	s.checkAgainstSource()
	if got := s.rebuild(strings.Replace(planned, "  units: sum(qty)\n", "", 1)); got.Derived != 2 || !slices.Equal(s.cube().Cuboids.IDs, chosen) {
		t.Errorf("%+v, with the cuboids %b", got, s.cube().Cuboids.IDs)
	}
	s.checkAgainstSource()
}

func TestACubeLosesAndGainsItsPartition(t *testing.T) {
	t.Parallel()
	s := newShop(t, sales)
	s.rebuild(edit("partition: {column: day, start: 2024-01-01}\n", ""))
	whole := s.answer(t.Context())
	s.rebuild(sales)
	if segments := s.cube().Instance.Segments; len(segments) != 1 || segments[0].Start != day(1).UnixMilli() || s.answer(t.Context()) != whole {
		t.Errorf("%d segments answer %s, want %s", len(segments), s.answer(t.Context()), whole)
	}
}
