package metadata_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"sync"
	"testing"

	"kylin-go/metadata"
)

// addDay returns a change that adds a segment, with values that JSON does not give back as they were.
func addDay(n int64) func(*metadata.CubeInstance) error {
	name := metadata.Range{Start: n * day, End: (n + 1) * day}.String()
	return func(c *metadata.CubeInstance) error {
		return c.AddSegment(&metadata.Segment{UUID: name, Name: name + " <\n  \"segments\": [", Start: n * day, End: (n + 1) * day, Status: metadata.Ready,
			RowKeyStats: [][]any{{"T.A", 7, 1}}, AdditionalInfo: map[string]string{}, Snapshots: map[string]string{}})
	}
}

func TestCubeCacheChangesNoBytesOrValues(t *testing.T) {
	ctx, path := t.Context(), metadata.CubePath("sales")
	store := shop(t)
	cached := metadata.WithCubeCache(store)
	through := func(s metadata.Store, change func(*metadata.CubeInstance) error) func() {
		return func() { must(metadata.UpdateCube(ctx, s, "sales", change)) }
	}
	edit := func(change func(*metadata.CubeInstance)) func() {
		return through(cached, func(c *metadata.CubeInstance) error { change(c); return nil })
	}
	replace := func(old, text string) func() {
		return func() { // It keeps the timestamp, which the cache must not go by.
			data, timestamp, _ := store.Get(ctx, path)
			if err := store.Put(ctx, path, []byte(strings.Replace(string(data), old, text, 1)), timestamp); err != nil {
				t.Fatal(err)
			}
		}
	}
	for i, step := range []struct {
		do   func()
		want string
	}{
		{through(cached, addDay(2)), "1970-01-03 to"},
		{through(cached, addDay(0)), "1970-01-01 to"},
		{edit(func(c *metadata.CubeInstance) { c.Segments[0].SizeKB = 41 }), `"size_kb": 41`},
		{edit(func(c *metadata.CubeInstance) { c.Segments[0].SetReplaces("mark") }), `"mark"`},
		{edit(func(c *metadata.CubeInstance) { c.Segments[1].SetSnapshotAsRead("DB.T", "/as-read") }), `"/as-read"`},
		{edit(func(c *metadata.CubeInstance) { c.Snapshots = map[string]string{"DB.T": "/old"} }), `"/old"`},
		{edit(func(c *metadata.CubeInstance) { c.Snapshots["DB.T"] = "/new" }), `"/new"`},
		{through(store, addDay(1)), "1970-01-02 to"},
		{through(cached, addDay(3)), "1970-01-02 to"},
		{replace(`"size_kb": 41`, `"size_kb": 42`), `"size_kb": 42`},
		{edit(func(c *metadata.CubeInstance) { c.RemoveSegments(c.Segments[1]) }), `"size_kb": 42`},
		{edit(func(c *metadata.CubeInstance) { c.Segments = nil }), `"segments": []`},
	} {
		step.do()
		data, _, _ := store.Get(ctx, path)
		if !strings.Contains(string(data), step.want) {
			t.Fatalf("step %d left no %s in\n%s", i, step.want, data)
		}
		plain := must(metadata.ReadCube(ctx, store, "sales"))
		if got := must(metadata.ReadCube(ctx, cached, "sales")); !reflect.DeepEqual(got, plain) {
			t.Fatalf("after step %d the cache has\n%s\nfor\n%s", i, metadata.Encode(got), data)
		}
		var want bytes.Buffer
		if err := json.Indent(&want, bytes.TrimSpace(metadata.Encode(plain)), "", "  "); err != nil || want.String() != string(data) {
			t.Fatalf("step %d stored\n%s\nfor\n%s", i, data, &want)
		}
	}
}

func TestCubeCacheKeepsUnknownFields(t *testing.T) {
	ctx, path := t.Context(), metadata.CubePath("sales")
	store := metadata.WithCubeCache(shop(t))
	must(metadata.UpdateCube(ctx, store, "sales", addDay(0)))
	data, timestamp, _ := store.Get(ctx, path)
	if err := store.Put(ctx, path, bytes.Replace(data, []byte(`"size_kb"`), []byte(`"novelty": 1, "size_kb"`), 1), timestamp); err != nil {
		t.Fatal(err)
	}
	must(metadata.ReadCube(ctx, store, "sales"))
	must(metadata.UpdateCube(ctx, store, "sales", addDay(1)))
	if data, _, _ = store.Get(ctx, path); !bytes.Contains(data, []byte(`"novelty": 1`)) {
		t.Errorf("got %s", data)
	}
}

func TestCubeCacheIgnoresWhatWasNotSaved(t *testing.T) {
	ctx := t.Context()
	store := shop(t)
	cached := metadata.WithCubeCache(store)
	scribble := func(c *metadata.CubeInstance) {
		c.Status, c.Segments[0].InputRecords = "BROKEN", 99
		c.Segments[0].SetReplaces("mark")
		c.Segments[0].SetSnapshotAsRead("DB.T", "/as-read")
		c.RemoveSegments(c.Segments[0])
	}
	check := func(after string) {
		t.Helper()
		if got, want := must(metadata.ReadCube(ctx, cached, "sales")), must(metadata.ReadCube(ctx, store, "sales")); !reflect.DeepEqual(got, want) {
			t.Errorf("after %s: got %s, want %s", after, metadata.Encode(got), metadata.Encode(want))
		}
	}
	stale := must(metadata.UpdateCube(ctx, cached, "sales", addDay(0)))
	scribble(must(metadata.UpdateCube(ctx, cached, "sales", addDay(1))))
	check("a change to what was saved")
	scribble(must(metadata.ReadCube(ctx, cached, "sales")))
	check("a change to what was read")
	if err := metadata.Save(ctx, cached, metadata.CubePath("sales"), stale); !errors.Is(err, metadata.ErrConflict) {
		t.Errorf("a stale cube: %v", err)
	}
	scribble(must(metadata.ReadCube(ctx, cached, "sales")))
	check("a conflict")
}

func TestCubeCacheLosesNoRacingUpdate(t *testing.T) {
	store := shop(t)
	views := []metadata.Store{store, metadata.WithCubeCache(store), metadata.WithCubeCache(store)}
	var wg sync.WaitGroup
	for i := range int64(12) {
		wg.Go(func() {
			if _, err := metadata.UpdateCube(t.Context(), views[i%3], "sales", addDay(i)); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if got := must(metadata.ReadCube(t.Context(), views[1], "sales")).Segments; len(got) != 12 {
		t.Error("got", namesOf(got))
	}
}

// A segment that is decoded anew gets slices of its own.
func TestCubeCacheDecodesOnlyWhatChanged(t *testing.T) {
	store := metadata.WithCubeCache(shop(t))
	var first []*[]any
	for i := range int64(3) {
		must(metadata.UpdateCube(t.Context(), store, "sales", addDay(i)))
		first = append(first, &must(metadata.ReadCube(t.Context(), store, "sales")).Segments[0].RowKeyStats[0])
	}
	if first[0] != first[1] || first[0] != first[2] {
		t.Error("the first segment was decoded again")
	}
}
