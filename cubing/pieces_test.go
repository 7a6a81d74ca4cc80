package cubing_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"kylin-go/cubing"
	"kylin-go/cubing/coding"
	"kylin-go/cubing/measure"
	"kylin-go/cubing/rowkey"
	"kylin-go/cubing/shard"
	"kylin-go/dictbuilder/dict"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/memory"
	"kylin-go/metadata"
	"kylin-go/test/testenv"
)

const distinctU = `"COUNT_DISTINCT", "parameter": {"type": "column", "value": "T.U"}, "returntype": "bitmap"`

// skewed has most rows on a few keys. Its U has sparse values, a dense range and a run.
func skewed(cube *metadata.Cube, seed uint64, rows int) table {
	r, source := rand.New(rand.NewPCG(seed, 2)), table{cube: cube}
	for i := range rows {
		u := []string{fmt.Sprint(r.Int32()), fmt.Sprint(-i / 5 * 3), fmt.Sprint(65000 + i/5), fmt.Sprint(-i/5*3 - 1), ""}[i%5]
		source.rows = append(source.rows, []string{fmt.Sprint(r.IntN(40) >> r.UintN(30)), fmt.Sprint("b", r.IntN(30)/28), "1", fmt.Sprintf("%d.25", r.IntN(9)), u})
	}
	return source
}

// tight makes a row long at 32 items.
func tight(t *testing.T) cubing.Options {
	return cubing.Options{Workers: 2, Memory: memory.New(2), TempDir: t.TempDir()}
}

// storedBase gives the base cuboid of a build as the input of a merge.
type storedBase struct {
	cube         *metadata.Cube
	rows         [][][]byte
	dictionaries map[string]coding.Stored
}

func (storedBase) Splits() int { return 2 }

func (s storedBase) Read(_ context.Context, split int, yield func(*cubing.StoredRows) error) error {
	out := &cubing.StoredRows{Dictionaries: s.dictionaries}
	for _, k := range s.cube.RowKey {
		out.Keys = append(out.Keys, column.New(k.Type))
	}
	for range s.cube.Measures {
		out.Measures = append(out.Measures, column.New(column.Type{Kind: column.Binary}))
	}
	for _, row := range s.rows {
		if int(row[0][rowkey.ShardSize-1]) != split || row[0][rowkey.PrefixSize-1] != byte(s.cube.Cuboids.Base) {
			continue
		}
		codes := row[0][rowkey.PrefixSize:]
		for i, k := range s.cube.RowKey {
			e := rowkey.Of(k.Encoding, k.Type)
			if err := e.Decode(out.Keys[i], codes, e.Width(), 1); err != nil {
				return err
			}
			codes = codes[e.Width():]
		}
		for i, value := range row[1:] {
			out.Measures[i].AppendBytes(value)
		}
		out.Len++
	}
	return yield(out)
}

var twoShards = shard.Plan{Regions: 2, Shards: map[metadata.CuboidID]int{7: 2, 4: 2}}

func TestLongListsAreStoredAsIfTheyHadFitted(t *testing.T) {
	for name, function := range map[string]string{
		"bitmap":     distinctU,
		"bitmap_map": strings.Replace(distinctU, "bitmap", "bitmap_map", 1),
		"hll":        strings.Replace(distinctU, "bitmap", "hllc(14)", 1),
		"topn": `"TOP_N", "parameter": {"type": "column", "value": "T.X", "next_parameter": {"type": "column", "value": "T.U"}},
			"returntype": "topn(2)", "configuration": {"topn.encoding.T.U": "integer:4"}`,
	} {
		t.Run(name, func(t *testing.T) {
			source := skewed(cubeOf(strings.Replace(definition, distinctU, function, 1)), uint64(len(name)), 15000)
			both := func(in cubing.Input) [][][]byte {
				want, got := new(memorySink), new(memorySink)
				wanted, err := buildInto(want, source.cube, in, cubing.Options{}, twoShards)
				testenv.Check(t, err)
				result, err := buildInto(got, source.cube, in, tight(t), twoShards)
				testenv.Check(t, err)
				if !reflect.DeepEqual(got.rows(), want.rows()) || !slices.Equal(result.Measures, wanted.Measures) {
					t.Errorf("the limit changes the cube; it is a merge: %v", in.Table == nil)
				}
				return want.rows()
			}
			built := both(cubing.Input{Table: source})
			if _, sink := distributed(t, source, twoShards, tight(t)); !reflect.DeepEqual(sink.rows(), built) {
				t.Error("distributing the build changes the cube")
			}
			if name == "bitmap_map" { // Its ids come from a dictionary.
				return
			}
			stored := cubing.Input{Stored: storedBase{cube: source.cube, rows: built}}
			merged := both(cubing.Input{Stored: storedBase{cube: source.cube, rows: slices.Concat(built, built)}})
			if _, sink := distribute(t, source.cube, []cubing.Input{stored, stored}, 3, twoShards, tight(t)); !reflect.DeepEqual(sink.rows(), merged) {
				t.Error("distributing the merge changes the cube")
			}
		})
	}
}

func TestLongRawListsStayPaired(t *testing.T) {
	cube := cubeOf(strings.NewReplacer(distinctU, `"RAW", "parameter": {"type": "column", "value": "T.U"}, "returntype": "raw"`,
		`"MAX", "parameter": {"type": "column", "value": "T.X"}, "returntype": "decimal(38,2)"`, `"RAW", "parameter": {"type": "column", "value": "T.X"}, "returntype": "raw"`,
		`"datatype": "decimal(38,2)"`, `"datatype": "int"`, `"returntype": "decimal(38,2)"`, `"returntype": "bigint"`).Replace(definition))
	const n = 12000
	source, ids := skewed(cube, 1, n), column.New(column.Type{Kind: column.Int})
	for i, row := range source.rows {
		row[3], row[4] = fmt.Sprint(i), fmt.Sprint(n-1-i)
		ids.AppendInt(int64(i))
	}
	wantPairs := func(sink *memorySink) {
		var xs, us []uint32
		for _, row := range sink.rows() {
			xs, _ = measure.ReadRaw(xs, row[3])
			us, _ = measure.ReadRaw(us, row[4])
		}
		for i, x := range xs {
			if x+us[i] != n-1 {
				t.Fatalf("%d is paired with %d", x, us[i])
			}
		}
		if slices.Sort(xs); len(xs) != n || len(slices.Compact(xs)) != n {
			t.Fatalf("%d values are stored, of %d", len(xs), n)
		}
	}
	check := func(in cubing.Input) [][][]byte {
		sink := new(memorySink)
		_, err := buildInto(sink, cube, in, tight(t), twoShards)
		testenv.Check(t, err)
		wantPairs(sink)
		return sink.rows()
	}
	_, sink := distributed(t, source, twoShards, tight(t))
	wantPairs(sink)
	stored := coding.Stored{Values: ids, Width: 2}
	check(cubing.Input{Stored: storedBase{cube, check(cubing.Input{Table: source}), map[string]coding.Stored{"T.X": stored, "T.U": stored}}})
}

// ownIDs makes dictionaries in which each small number is its own id.
func ownIDs(distinct map[string]*column.Vector) map[string]*dict.Assignment {
	dictionaries := map[string]*dict.Assignment{}
	for name, values := range distinct {
		dictionaries[name] = &dict.Assignment{Width: 2}
		for _, x := range values.Ints {
			dictionaries[name].IDs = append(dictionaries[name].IDs, uint32(x)&(1<<31-1))
		}
	}
	return dictionaries
}

// A greedySink wants the bitmap in many cells, and keeps nothing.
type greedySink struct{}

func (greedySink) Cells() [][]int                            { return slices.Repeat([][]int{{3}}, 1000) }
func (s greedySink) Open(cubing.PartID) (cubing.Part, error) { return s, nil }
func (greedySink) Write(*cubing.Rows) error                  { return nil }
func (greedySink) Close() error                              { return nil }

func TestCellsThatDoNotFitAreRefusedWithALimitThatWorks(t *testing.T) {
	source := table{cube: testCube()}
	for i := range 6000 {
		source.rows = append(source.rows, []string{"1", "b", "1", "1", fmt.Sprint(i << 15)})
	}
	buildWithin := func(limit int64) error {
		options := cubing.Options{Workers: 2, Memory: memory.ForProcess(limit), TempDir: t.TempDir()}
		_, err := buildInto(greedySink{}, source.cube, cubing.Input{Table: source}, options, shard.Plan{Regions: 1})
		return err
	}
	err := buildWithin(64 << 20)
	shortage, ok := errors.AsType[*memory.Shortage](err)
	if !ok || !strings.Contains(err.Error(), "measure D, of column T.U") {
		t.Fatalf("got %v", err)
	}
	testenv.Check(t, buildWithin(shortage.Enough))
}
