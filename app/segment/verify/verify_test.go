package verify_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"kylin-go/app/build/source"
	"kylin-go/app/home"
	"kylin-go/app/home/settings"
	"kylin-go/app/segment"
	"kylin-go/app/segment/verify"
	"kylin-go/cubing/measure"
	"kylin-go/cubing/rowkey"
	"kylin-go/flattable"
	"kylin-go/hbase"
	"kylin-go/internal/base/fault"
	"kylin-go/metadata"
	"kylin-go/test/harness"
)

type fixture struct {
	harness.Home
	t        *testing.T
	home     *home.Home
	settings *settings.Settings
	reader   *segment.Reader
}

func kylinsTiny(t *testing.T) (f fixture) {
	f.Home, f.t = harness.KylinsTiny(t), t
	var err error
	if f.home, err = home.Open(f.Dir, nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.home.Close() })
	readers, s, err := segment.OpenReady(t.Context(), f.home, "tiny")
	if err != nil {
		t.Fatal(err)
	}
	f.settings, f.reader = s, readers[0]
	return f
}

func (f fixture) want(withSource bool, verdict verify.Verdict, problem string) {
	f.t.Helper()
	var open source.Opener
	if withSource {
		open = func(use func(*flattable.Table) error) error {
			return source.WithTable(f.t.Context(), f.home, f.reader.Cube, f.settings, f.reader.Segment.Range(), use)
		}
	}
	result, err := (&verify.Verifier{Home: f.home, Settings: f.settings}).Segment(f.t.Context(), f.reader, open, "")
	if err != nil || result.Verdict != verdict || !strings.Contains(fmt.Sprint(result.Problems), problem) {
		f.t.Errorf("got %+v, %v; want %s with %q", result, err, verdict, problem)
	}
}

// An editedStorage changes rows as they are read, as if they had been written so, with right checksums.
type editedStorage struct {
	hbase.Storage
	edit func(key []byte, columns []hbase.Column, values [][]byte) (keep bool, err error)
}

func (s editedStorage) Scan(ctx context.Context, table string, columns []hbase.Column, ranges []hbase.Range, visit func(*hbase.Rows) error) error {
	edited := hbase.Batcher{Visit: visit}
	if err := s.Storage.Scan(ctx, table, columns, ranges, hbase.EachRow(func(key []byte, values [][]byte) error {
		key, values = slices.Clone(key), slices.Clone(values)
		if keep, err := s.edit(key, columns, values); !keep {
			return err
		}
		return edited.Add(key, values)
	})); err != nil {
		return err
	}
	return edited.Flush()
}

// editMeasure replaces one measure's bytes in the rows of a cuboid.
func (f fixture) editMeasure(cuboid uint64, name string, edit func(key, value []byte) []byte) {
	cube := f.reader.Cube
	f.reader.Storage = editedStorage{f.reader.Storage, func(key []byte, columns []hbase.Column, values [][]byte) (bool, error) {
		for _, family := range cube.Families {
			for _, q := range family.Columns {
				at := slices.Index(columns, hbase.Column{Family: family.Name, Qualifier: q.Name})
				if _, id := rowkey.Prefix(key); id != cuboid || at < 0 {
					continue
				}
				rest := values[at]
				values[at] = nil
				for _, i := range q.Measures {
					n, _ := measure.TypeOf(cube.Measures[i]).Length(rest)
					value := rest[:n:n]
					if cube.Measures[i].Name == name {
						value = edit(key, value)
					}
					values[at], rest = append(values[at], value...), rest[n:]
				}
			}
		}
		return true, nil
	}}
}

func TestKylinsSegmentIsSound(t *testing.T) { kylinsTiny(t).want(true, verify.Sound, "") }

// Swapping two rows' values keeps every total, so only a check of each group can see it.
func TestValuesInTheWrongRows(t *testing.T) {
	const regions = 512
	for _, m := range kylinsTiny(t).reader.Cube.Measures {
		if m.Kind == metadata.Raw || m.Kind == metadata.ExtendedColumn || m.Kind == metadata.StddevSum || m.Name == "TOP_ITEMS" {
			continue
		}
		f := kylinsTiny(t)
		values := map[byte][]byte{}
		req := segment.Request{Cuboid: regions, Measures: []int{slices.IndexFunc(f.reader.Cube.Measures, func(o metadata.Measure) bool { return o.Name == m.Name })}}
		if err := f.reader.ScanSorted(t.Context(), req, func(b *segment.Batch) error {
			values[0], values[1], values[0xff] = slices.Clone(b.Measures[0].Bytes(1)), slices.Clone(b.Measures[0].Bytes(0)), slices.Clone(b.Measures[0].Bytes(2))
			return nil
		}); err != nil {
			t.Fatal(err)
		}
		f.editMeasure(regions, m.Name, func(key, _ []byte) []byte { return values[key[rowkey.PrefixSize]] })
		f.want(false, verify.Damaged, "[cuboid 512: it is not the roll-up of its parent 1536 in "+m.Name+"]")
	}
}

func TestDamagedRows(t *testing.T) {
	edit := func(cuboid uint64, change func(key []byte) bool) func(fixture) {
		return func(f fixture) {
			f.reader.Storage = editedStorage{f.reader.Storage, func(key []byte, _ []hbase.Column, _ [][]byte) (bool, error) {
				_, id := rowkey.Prefix(key)
				return id != cuboid || change(key), nil
			}}
		}
	}
	for problem, damage := range map[string]func(fixture){
		"cuboid 2560: it is missing":        edit(2560, func([]byte) bool { return false }),
		"cuboid 512: COUNT(*) adds up to 5": edit(512, func(key []byte) bool { return key[10] != 0 }),
		"follows row":                       edit(512, func(key []byte) bool { key[10] = 0; return true }),
		"but belongs in":                    edit(6144, func(key []byte) bool { key[13] ^= 0x40; return true }),
		"column EVENTS.RATE: id 99":         edit(8191, func(key []byte) bool { key[16] = 99; return true }),
		"where no query looks for it":       func(f fixture) { f.reader.Segment.CuboidShards[1536] = 1 },
		"1 bytes too many":                  func(f fixture) { f.editMeasure(512, "NOTE", func(_, v []byte) []byte { return append(v, 0) }) },
		"/dict/gone.dict":                   func(f fixture) { f.reader.Segment.Dictionaries["EVENTS.CITY"] = "/dict/gone.dict" },
		"no snapshot of TINY.SHOPS":         func(f fixture) { clear(f.reader.Segment.Snapshots) },
		"queries skip":                      func(f fixture) { f.reader.Segment.InputRecords = 0 },
		"EVENTS.SHOP_ID holds 99":           func(f fixture) { *f.reader.Segment.DimensionRanges["EVENTS.SHOP_ID"].Max = "10" },
	} {
		f := kylinsTiny(t)
		damage(f)
		f.want(true, verify.Damaged, problem)
	}
}

// Kylin's weights drift, so TOP_ITEMS is not compared between cuboids.
func TestDamagedTopNKeys(t *testing.T) {
	for problem, damage := range map[string]func(keys []byte){
		"measure TOP_ITEMS: column EVENTS.ITEM: id 99 is beyond": func(keys []byte) { keys[0] = 99 },
		"measure TOP_ITEMS: key 00 appears twice":                func(keys []byte) { clear(keys) },
	} {
		f := kylinsTiny(t)
		f.editMeasure(512, "TOP_ITEMS", func(_, value []byte) []byte {
			value = slices.Clone(value)
			if _, keys, _ := measure.ReadTopN(nil, value); len(keys) > 1 {
				damage(keys)
			}
			return value
		})
		f.want(false, verify.Damaged, problem)
	}
}

func TestChangedSource(t *testing.T) {
	for _, c := range [][3]string{
		{",2.25,2.25,", ",2.25,2.26,", "differs from the source in PRICE_SUM]"},
		{",0.5,1.5,", ",0.75,1.5,", "WEIGHT_SUM"},
		{",dee,", ",bob,", "in PAIRS_HLL, USER_NAMES]"},
		{",dee,pen,", ",dee,ink,", "ITEM_RAW"},
		{"Zürich,", "Bern,", `the value "Bern" in EVENTS.CITY`},
		{"2024-01-03,", "2024-01-04,", "rows, but the segment was built from 12"},
	} {
		f := kylinsTiny(t)
		f.Replace("warehouse/tiny/events/data.txt", c[0], c[1])
		f.want(true, verify.SourceChanged, c[2])
	}
}

func TestOutageIsNoVerdict(t *testing.T) {
	f := kylinsTiny(t)
	f.reader.Storage = editedStorage{f.reader.Storage, func([]byte, []hbase.Column, [][]byte) (bool, error) { return false, fault.Later("down") }}
	if result, err := (&verify.Verifier{Home: f.home, Settings: f.settings}).Segment(t.Context(), f.reader, nil, ""); err == nil {
		t.Errorf("got %+v", result)
	}
}

func TestCompare(t *testing.T) {
	same, edited := kylinsTiny(t), kylinsTiny(t)
	edited.editMeasure(512, "QTY_SUM", func(_, _ []byte) []byte { return []byte{1} })
	for other, want := range map[*segment.Reader]string{
		kylinsTiny(t).reader: "[]",
		edited.reader:        "[cuboid 512 (3 rows stored, 3 built now) has different values of QTY_SUM]",
	} {
		if got, _, err := verify.Compare(t.Context(), same.reader, other, 2); err != nil || fmt.Sprint(got) != want {
			t.Errorf("got %v, %v; want %s", got, err, want)
		}
	}
}
