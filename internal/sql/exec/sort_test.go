package exec

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/memory"
	"kylin-go/internal/sql"
	"kylin-go/internal/sql/expr"
)

func randomRows(r *rand.Rand, n int) *column.Batch {
	b := &column.Batch{Len: n}
	for _, c := range [][]string{
		{"bigint", "-9223372036854775808", "9223372036854775807", "0", "-1"},
		{"int", "3", "4", "-70000"},
		{"double", "NaN", "-Infinity", "-0.0", "0", "1.5", "-2", "Infinity"},
		{"decimal(38,1)", "1e30", "-1e30", "0.5", "-0.5"},
		{"timestamp", "2024-01-01 00:00:00.000000001", "2024-01-01 00:00:00", "1960-01-01 00:00:00"},
		{"string", "", "a", "a\x00", "北"},
	} {
		typ, _ := column.ParseType(c[0])
		v, kinds := column.New(typ), 1+r.IntN(len(c))
		for range n {
			if i := r.IntN(kinds); i == 0 || !v.Parse([]byte(c[i])) {
				v.AppendNull()
			}
		}
		b.Columns = append(b.Columns, v)
	}
	return b
}

func TestOrderByAgreesWithComparingRows(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for round := range 100 {
		b := randomRows(r, []int{0, 1, 50, 3 * column.BatchRows}[round%4])
		p := &Pipeline{offset: r.Int64N(3), limit: []int64{-1, 0, 5, 100}[r.IntN(4)]}
		for i, v := range b.Columns {
			e, _ := expr.Compile(sql.Column(""), sql.Kylin, func(string) (int, column.Type, error) { return i, v.Type, nil })
			p.outputs, p.Columns = append(p.outputs, e), append(p.Columns, column.Field{Type: v.Type})
		}
		for _, i := range r.Perm(len(b.Columns)) {
			p.order = append(p.order, SortKey{i, r.IntN(2) == 0, r.IntN(2) == 0})
		}
		want := lists.Sequence[int32](b.Len)
		slices.SortStableFunc(want, func(i, j int32) int { return compareRows(p.order, b, int(i), b, int(j)) })
		want = want[:min(int64(b.Len), p.End())]
		want = want[min(len(want), int(p.offset)):]
		input := func(run *Run) error {
			return InBatches(t.Context(), b, lists.Sequence[int32](b.Len), run.NewSink(t.Context()))
		}
		err := p.Execute(t.Context(), NewEnv(memory.New(1<<40), nil), Demand{}, input, func(got *column.Batch) error {
			for i := range got.Len {
				if len(want) == 0 || compareRows(p.order, got, i, b, int(want[0])) != 0 {
					return fmt.Errorf("a wrong row, with %d to come", len(want))
				}
				want = want[1:]
			}
			return nil
		})
		if err != nil || len(want) > 0 {
			t.Fatalf("round %d: %v, %d rows missing", round, err, len(want))
		}
	}
}
