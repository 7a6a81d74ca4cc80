package aggregate_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"kylin-go/cubing/aggregate"
	"kylin-go/cubing/block"
	"kylin-go/cubing/coding"
	"kylin-go/cubing/measure"
	"kylin-go/cubing/rowkey"
	"kylin-go/dictbuilder/dict"
	"kylin-go/internal/base/column"
)

var (
	bigint  = column.Type{Kind: column.BigInt}
	double  = column.Type{Kind: column.Double}
	decimal = column.Type{Kind: column.Decimal, Precision: 38, Scale: 2}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A testCase is one measure. Its values are given as text.
type testCase struct {
	input  column.Type
	stored measure.Type
	draw   func(r *rand.Rand, group int) string
	// make gets a dict coder of the input, for the measures that need one.
	make func(spec aggregate.Spec, dict *coding.Coder) aggregate.Aggregator
	// want computes the measure plainly from the values other than NULL, and read gives the same from stored bytes.
	want func(values []string) any
	read func(stored []byte) any
}

// A run is one build or merge. The dictionary of each is the numbers below 100, with themselves as ids.
type run struct {
	aggregate.Aggregator
	dict     *coding.Coder
	findings *coding.Findings
}

func (c testCase) start() run {
	findings := coding.NewFindings(nil)
	dict := coding.New("X", rowkey.Encoding{Type: c.input}, findings)
	spec := aggregate.Spec{Name: "M", Type: c.stored, Inputs: []aggregate.Input{{Name: "X", Type: c.input}}, Findings: findings}
	return run{c.make(spec, dict), dict, findings}
}

// convert ends the staging, and joins batches of the given lengths.
func (r run) convert(staged []block.Column, lengths []int) (rows block.Column) {
	dictionary := &dict.Assignment{Width: 1}
	for _, x := range r.dict.Distinct().Ints {
		dictionary.IDs = append(dictionary.IDs, uint32(x))
	}
	var total int64
	for _, n := range lengths {
		total += int64(n)
	}
	must(0, cmp.Or(r.dict.AssignRanks(dictionary), r.ChooseState(total), r.findings.Err()))
	for i := range staged {
		r.Convert(&rows, &staged[i], lengths[i])
	}
	return rows
}

// merge groups rows by their keys, and returns the groups' states and stored values.
func (r run) merge(rows block.Column, keys []uint64) (merged block.Column, stored *column.Vector) {
	var groups block.Groups
	var scratch aggregate.Scratch
	groups.Find([][]uint64{keys}, len(keys))
	r.Merge(&merged, &rows, &groups, &scratch)
	cells := make([]aggregate.Cell, 1)
	b := &block.Block{Len: groups.N, Columns: []block.Column{merged}}
	must(0, aggregate.Encode(cells, [][]int{{0}}, []aggregate.Aggregator{r.Aggregator}, b, 0, b.Len, 0, &scratch))
	stored = column.New(column.Type{Kind: column.Binary})
	for i := range b.Len {
		stored.AppendBytes(cells[0].Value(i))
	}
	return merged, stored
}

// Rows are merged into 12 groups. Those are rolled up into 3, once from their states, and once from their stored bytes.
func TestEachAggregatorAgreesWithAPlainComputation(t *testing.T) {
	const groups, rollUp = 12, 4
	var parentKeys []uint64
	for group := range uint64(groups) {
		parentKeys = append(parentKeys, group/rollUp)
	}
	ids := column.New(bigint)
	for id := range int64(100) {
		ids.AppendInt(id)
	}
	for name, c := range testCases() {
		for seed := range uint64(3) {
			random, build := rand.New(rand.NewPCG(seed, 1)), c.start()
			var keys []uint64
			values, parentValues := make([][]string, groups), make([][]string, groups/rollUp)
			lengths := []int{groups, 1 + random.IntN(40), 1 + random.IntN(300)}
			staged := make([]block.Column, len(lengths))
			for batch, n := range lengths {
				v := column.New(c.input)
				for i := range n {
					group := i // The first batch gives each group a value.
					if batch > 0 {
						group = random.IntN(groups) >> random.IntN(3)
					}
					keys = append(keys, uint64(group))
					text := c.draw(random, group)
					if batch > 0 && c.stored.Kind != measure.Extended && random.IntN(8) == 0 {
						v.AppendNull()
						continue
					}
					if !v.Parse([]byte(text)) {
						t.Fatalf("%s: cannot parse %s", name, text)
					}
					values[group] = append(values[group], text)
					parentValues[group/rollUp] = append(parentValues[group/rollUp], text)
				}
				build.Stage(&staged[batch], &column.Batch{Len: n, Columns: []*column.Vector{v}}, new(aggregate.StageScratch))
			}
			check := func(step string, stored *column.Vector, values [][]string) {
				for i := range values {
					if got, want := fmt.Sprint(c.read(stored.Bytes(i))), fmt.Sprint(c.want(values[i])); got != want {
						t.Errorf("%s, seed %d, %s group %d: got %s, want %s", name, seed, step, i, got, want)
					}
				}
			}
			states, stored := build.merge(build.convert(staged, lengths), keys)
			check("base", stored, values)
			_, rolledUp := build.merge(states, parentKeys)
			check("rolled up", rolledUp, parentValues)

			merge, restaged := c.start(), make([]block.Column, 1)
			must(0, merge.Restage(&restaged[0], stored, map[string]coding.Stored{"X": {Values: ids, Width: 1}}, new(aggregate.StageScratch)))
			_, merged := merge.merge(merge.convert(restaged, []int{groups}), parentKeys)
			check("merged", merged, parentValues)
		}
	}
}

func testCases() map[string]testCase {
	type spec = aggregate.Spec
	alone := func(f func(spec) aggregate.Aggregator) func(spec, *coding.Coder) aggregate.Aggregator {
		return func(s spec, _ *coding.Coder) aggregate.Aggregator { return f(s) }
	}
	extreme := func(isMin bool) func(spec, *coding.Coder) aggregate.Aggregator {
		return alone(func(s spec) aggregate.Aggregator {
			return aggregate.NewExtreme(s, isMin, aggregate.RefuseNullGroup, nil)
		})
	}
	small := func(r *rand.Rand, _ int) string { return fmt.Sprint(r.IntN(100)) }
	long := func(r *rand.Rand, _ int) string { return fmt.Sprint(int64(r.Uint64()) >> (9 + r.IntN(50))) }
	quarters := func(r *rand.Rand, _ int) string { return fmt.Sprint(float64(r.IntN(8000)-4000) / 4) }
	wide := func(r *rand.Rand, group int) string { // Only some batches need two words.
		if r.IntN(30) > 0 {
			return quarters(r, group)
		}
		return long(r, group) + "00000000000000.25"
	}
	readLong := func(b []byte) any { return big.NewRat(must(measure.ReadLong(b)), 1) }
	readDouble := func(b []byte) any { return new(big.Rat).SetFloat64(must(measure.ReadDouble(b))) }
	readDecimal := func(b []byte) any {
		return new(big.Rat).SetFrac(must(measure.ReadDecimal(b, 2)).Big(), big.NewInt(100))
	}
	least := func(values []string) any { return slices.MinFunc(rationals(values), (*big.Rat).Cmp) }
	greatest := func(values []string) any { return slices.MaxFunc(rationals(values), (*big.Rat).Cmp) }
	distinct := func(values []string) any { return slices.Compact(sortedInts(values)) }
	asLong, asDouble, asDecimal := measure.Type{}, measure.Type{Kind: measure.Double}, measure.Type{Kind: measure.Decimal, Precision: 38, Scale: 2}

	return map[string]testCase{
		"count":       {bigint, asLong, small, alone(aggregate.NewCount), func(v []string) any { return big.NewRat(int64(len(v)), 1) }, readLong},
		"sum":         {bigint, asLong, long, alone(aggregate.NewSum), sum, readLong},
		"decimal sum": {decimal, asDecimal, wide, alone(aggregate.NewSum), sum, readDecimal},
		"double sum":  {double, asDouble, quarters, alone(aggregate.NewSum), sum, readDouble},
		"min":         {bigint, asLong, long, extreme(true), least, readLong},
		"decimal min": {decimal, asDecimal, wide, extreme(true), least, readDecimal},
		"decimal max": {decimal, asDecimal, wide, extreme(false), greatest, readDecimal},
		"double max":  {double, asDouble, quarters, extreme(false), greatest, readDouble},
		"bitmap": {
			bigint, measure.Type{Kind: measure.Bitmap}, func(r *rand.Rand, _ int) string { return fmt.Sprint(r.Int32() >> r.IntN(31)) },
			alone(func(s spec) aggregate.Aggregator { return aggregate.NewBitmap(s, nil, 0) }), distinct, members,
		},
		"bitmap_map of ids": {
			bigint, measure.Type{Kind: measure.BitmapMap}, small,
			func(s spec, dict *coding.Coder) aggregate.Aggregator { return aggregate.NewBitmap(s, dict, 7) },
			func(v []string) any { return []any{1, 7, distinct(v)} },
			func(b []byte) any {
				entries := must(measure.ReadBitmapMap(nil, b))
				return []any{len(entries), entries[0].Key, members(entries[0].Bytes)}
			},
		},
		"hll": {
			bigint, measure.Type{Kind: measure.HLL, Precision: 6}, long,
			alone(func(s spec) aggregate.Aggregator { return aggregate.NewHLL(s, false) }),
			func(values []string) any {
				registers := map[int]measure.Register{}
				for _, text := range values {
					r := measure.RegisterOf(measure.Hash([]byte(text)), 6)
					registers[r.Index()] = max(registers[r.Index()], r)
				}
				return slices.Sorted(maps.Values(registers))
			},
			func(b []byte) any { return must(measure.ReadHLL(nil, b, 6)) },
		},
		"top_n of a column by itself": {
			bigint, measure.Type{Kind: measure.TopN, Precision: 2}, small,
			func(s spec, dict *coding.Coder) aggregate.Aggregator {
				s.Inputs = append(s.Inputs, s.Inputs[0])
				return aggregate.NewTopN(s, []*coding.Coder{dict})
			},
			func(values []string) any {
				weights := map[byte]int64{}
				for _, x := range sortedInts(values) {
					weights[byte(x)] += 1000 * int64(x)
				}
				return weights
			},
			func(b []byte) any {
				weights, keys, err := measure.ReadTopN(nil, b)
				byKey := map[byte]int64{}
				for i, weight := range must(weights, err) {
					if keys[i] != 0xff { // NULL
						byKey[keys[i]] = weight
					}
				}
				return byKey
			},
		},
		"raw": {
			bigint, measure.Type{Kind: measure.Raw}, small, aggregate.NewRaw,
			func(v []string) any { return sortedInts(v) },
			func(b []byte) any {
				ids := slices.DeleteFunc(must(measure.ReadRaw(nil, b)), func(id uint32) bool { return id == math.MaxUint32 })
				return slices.Sorted(slices.Values(ids))
			},
		},
		"extended column": {
			bigint, measure.Type{Kind: measure.Extended, Precision: 10}, func(_ *rand.Rand, group int) string { return fmt.Sprint(500 + group/4) },
			alone(func(s spec) aggregate.Aggregator {
				m, _ := aggregate.NewExtended(s, 0)
				return m
			}),
			func(v []string) any { return v[0] },
			func(b []byte) any {
				text, _, err := measure.ReadExtended(b)
				return string(must(text, err))
			},
		},
		"percentile, exact below its compression": {
			bigint, measure.Type{Kind: measure.Percentile, Precision: 1000}, small, alone(aggregate.NewPercentile),
			func(v []string) any { return sortedInts(v) },
			func(b []byte) any {
				var values []float64
				for _, c := range must(measure.ReadPercentile(nil, b)) {
					values = append(values, slices.Repeat([]float64{c.Mean}, int(c.Count))...)
				}
				return values
			},
		},
		"stddev": {
			bigint, measure.Type{Kind: measure.StdDev}, small, alone(aggregate.NewStdDev),
			func(values []string) any {
				var total, squares int
				for _, x := range sortedInts(values) {
					total += x
					squares += x * x
				}
				return []int{len(values), total, len(values)*squares - total*total}
			},
			func(b []byte) any {
				m := must(measure.ReadStdDev(b))
				return []int{int(m.Count), int(m.Sum), int(math.Round(m.Squares * float64(m.Count)))}
			},
		},
	}
}

func rationals(values []string) (numbers []*big.Rat) {
	for _, text := range values {
		x, _ := new(big.Rat).SetString(text)
		numbers = append(numbers, x)
	}
	return numbers
}

func sum(values []string) any {
	total := new(big.Rat)
	for _, x := range rationals(values) {
		total.Add(total, x)
	}
	return total
}

func sortedInts(values []string) (numbers []int) {
	for _, text := range values {
		numbers = append(numbers, must(strconv.Atoi(text)))
	}
	slices.Sort(numbers)
	return numbers
}

func members(bitmap []byte) any {
	var members []uint32
	for _, word := range must(measure.ReadBitmap(nil, bitmap)) {
		for bit := range uint32(64) {
			if word.Mask>>bit&1 != 0 {
				members = append(members, 64*word.Index+bit)
			}
		}
	}
	return members
}

// Its members would be out of order, and a merge would give some of them to the next row.
func TestBitmapMapWithARepeatedKeyIsRefused(t *testing.T) {
	value := measure.AppendBitmapMap(nil, 2)
	for _, member := range []uint32{1000, 1} {
		value = measure.AppendKeyedBitmap(value, 7, []measure.Word{measure.WordOf(member)})
	}
	stored := column.New(column.Type{Kind: column.Binary})
	stored.AppendBytes(value)
	m := aggregate.NewBitmap(aggregate.Spec{Type: measure.Type{Kind: measure.BitmapMap}}, nil, 7)
	if err := m.Restage(new(block.Column), stored, nil, new(aggregate.StageScratch)); fmt.Sprint(err) != "a bitmap_map has the key 7 twice" {
		t.Errorf("got %v", err)
	}
}
