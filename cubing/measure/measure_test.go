package measure_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"kylin-go/cubing/measure"
	"kylin-go/internal/base/column"
)

func Example() {
	var union measure.HLLUnion
	for _, text := range []string{"a", "b", "a"} {
		stored := measure.AppendHLL(nil, 10, []measure.Register{measure.RegisterOf(measure.Hash([]byte(text)), 10)})
		if err := union.Add(stored, 10); err != nil {
			panic(err)
		}
	}
	fmt.Printf("%d %x\n", union.Estimate(), measure.AppendHLL(nil, 10, union.Registers(nil)))
	// Output: 2 0002890001ee0102
}

// checkLength checks that a value is cut from a longer cell exactly, and refused if incomplete.
func checkLength(t *testing.T, typ measure.Type, b []byte) {
	t.Helper()
	if n, err := typ.Length(append(slices.Clone(b), 1, 2, 3)); n != len(b) || err != nil {
		t.Fatalf("%v of %d bytes: length %d, %v", typ, len(b), n, err)
	}
	if _, err := typ.Length(b[:len(b)-1]); err == nil {
		t.Fatalf("%v: a value without its last byte is accepted", typ)
	}
}

func decimal(v int64, scale int) []byte {
	b, _ := measure.AppendDecimal(nil, column.Int128From(v), scale, 19)
	return b
}

// kylinValues are bytes that Kylin's own serializers gave.
func kylinValues() []struct {
	typ  measure.Type
	got  []byte
	want string
} {
	return []struct {
		typ  measure.Type
		got  []byte
		want string
	}{
		{measure.Type{Kind: measure.Long}, measure.AppendLong(nil, 256), "8e0100"},
		{measure.Type{Kind: measure.Double}, measure.AppendDouble(nil, 8), "4020000000000000"},
		{measure.Type{Kind: measure.Decimal}, decimal(0, 0), "000100"},
		{measure.Type{Kind: measure.Decimal}, decimal(150, 2), "02020096"},
		{measure.Type{Kind: measure.Decimal}, decimal(-15, 1), "0101f1"},
		{measure.Type{Kind: measure.HLL, Precision: 10}, measure.AppendHLL[measure.Register](nil, 10, nil), "0000"},
		{measure.Type{Kind: measure.Bitmap}, measure.AppendBitmap(nil, nil), "3a30000000000000"},
		{measure.Type{Kind: measure.Bitmap}, measure.AppendBitmap(nil, []measure.Word{measure.WordOf(math.MaxInt32)}), "3a30000001000000ff7f000010000000ffff"},
		{measure.Type{Kind: measure.BitmapMap}, measure.AppendKeyedBitmap(measure.AppendBitmapMap(nil, 1), 19723, []measure.Word{{Mask: 9}}), "018e4d0b3a30000001000000000001001000000000000300"},
		{measure.Type{Kind: measure.TopN}, measure.AppendTopN(nil, 10, []int64{1500, 4000}, []byte{7, 9}), "000001f4 00000002 00000001 66000002 00000000000005dc 9c40000000000000 0709"},
		{measure.Type{Kind: measure.Raw}, measure.AppendRaw(nil, []uint32{2}, 1), "010102"},
		{measure.Type{Kind: measure.Extended}, measure.AppendExtended(nil, measure.CutExtended([]byte("北京市区"), 8), false), "06e58c97e4baac"},
		{measure.Type{Kind: measure.Extended}, measure.AppendExtended(nil, nil, true), "ff"},
		{measure.Type{Kind: measure.Percentile}, measure.AppendPercentile(nil, 100, []measure.Centroid{{Mean: 1, Count: 1}, {Mean: 2, Count: 1}, {Mean: 3, Count: 1}}), "00000002 4059000000000000 00000003 3f8000003f8000003f800000 010101"},
		{measure.Type{Kind: measure.StdDev}, measure.AppendStdDev(nil, measure.Moments{Sum: 8, Count: 1}), "0000000000000000 4020000000000000 0000000000000001"},
	}
}

func TestKylinsBytes(t *testing.T) {
	for _, c := range kylinValues() {
		if got := hex.EncodeToString(c.got); got != strings.ReplaceAll(c.want, " ", "") {
			t.Errorf("%v: got %s, want %s", c.typ, got, c.want)
		}
		checkLength(t, c.typ, c.got)
	}
}

func TestDecimal(t *testing.T) {
	for v, want := range map[int64]bool{32767: true, 32768: false, -32768: true, -32769: false} {
		if _, fits := measure.AppendDecimal(nil, column.Int128From(v), 2, 4); fits != want {
			t.Errorf("%d in decimal(4,2): fits is %t", v, fits)
		}
	}
	if v, err := measure.ReadDecimal(decimal(15, -2), 1); v != column.Int128From(15000) || err != nil {
		t.Errorf("1.5E3 at scale 1 is %v, %v", v, err)
	}
	if _, err := measure.ReadDecimal(decimal(155, 2), 1); err == nil {
		t.Error("1.55 was read at scale 1")
	}
	r := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		z := column.Int128{Hi: int64(r.Uint64()), Lo: r.Uint64()}.Big()
		v, _ := column.Int128FromBig(z.Rsh(z, 1+r.UintN(127)))
		b, _ := measure.AppendDecimal(nil, v, 3, 38)
		if z.Sign() < 0 {
			z = new(big.Int).Not(z)
		}
		if got, err := measure.ReadDecimal(b, 3); got != v || err != nil || len(b) != 3+z.BitLen()/8 {
			t.Fatalf("%v is %x, read back as %v, %v", v, b, got, err)
		}
		checkLength(t, measure.Type{Kind: measure.Decimal}, b)
	}
}

func TestHLL(t *testing.T) {
	if _, err := measure.ReadHLL(nil, []byte{1, 0, 3}, 10); err == nil {
		t.Error("a dense sketch that is cut short was read")
	}
	for _, p := range []int{8, 10, 14, 17} {
		for _, n := range []int{0, 1, 300, 3 << p, 6 << p} {
			var parts [3]measure.HLLUnion
			var all measure.HLLUnion
			ranks := make([]uint8, 1<<p)
			for i := range n {
				hash := measure.Hash(strconv.AppendInt(nil, int64(i), 10))
				r := measure.RegisterOf(hash, p)
				if err := parts[min(i%40, 2)].Add(measure.AppendHLL(nil, p, []measure.Register{r}), p); err != nil {
					t.Fatal(err)
				}
				ranks[r.Index()] = max(ranks[r.Index()], r.Rank())
			}
			all.Merge(&parts[0])
			for i := range parts[1:] {
				registers := parts[1+i].Registers(nil)
				b := measure.AppendHLL(nil, p, registers)
				checkLength(t, measure.Type{Kind: measure.HLL, Precision: p}, b)
				if got, err := measure.ReadHLL(nil, b, p); !slices.Equal(got, registers) || err != nil || all.Add(b, p) != nil {
					t.Fatalf("p %d, n %d: not read back: %v", p, n, err)
				}
			}
			if !bytes.Equal(measure.AppendHLL(nil, p, all.Registers(nil)), measure.AppendHLLRanks(nil, ranks)) {
				t.Errorf("p %d, n %d: the union differs from one sketch of all", p, n)
			}
			if got := all.Estimate(); math.Abs(float64(got)-float64(n)) > 3*float64(n)/math.Sqrt(float64(len(ranks))) || got != measure.EstimateRanks(ranks) {
				t.Errorf("p %d: %d values are estimated as %d", p, n, got)
			}
		}
	}
}

func wordsOf(b *roaring.Bitmap) (words []measure.Word) {
	for _, member := range b.ToArray() {
		if w := measure.WordOf(member); len(words) > 0 && words[len(words)-1].Index == w.Index {
			words[len(words)-1].Mask |= w.Mask
		} else {
			words = append(words, w)
		}
	}
	return words
}

func TestBitmapAgreesWithRoaring(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	all := roaring.New()
	var halves [2]measure.BitmapUnion
	for round := range 150 {
		want := roaring.New()
		for range r.IntN(7) {
			base := uint64([]uint32{0, 1 << 16, 5 << 16, 9 << 16, 0xfffe << 16}[r.IntN(5)]) + r.Uint64N(1<<16)
			if r.IntN(2) == 0 {
				want.AddRange(base, base+r.Uint64N(2<<r.IntN(16)))
			}
			for range r.IntN(2 << r.IntN(14)) {
				want.Add(uint32(base + r.Uint64N(1<<15)))
			}
		}
		words := wordsOf(want)
		ours := measure.AppendBitmap([]byte{1}, words)[1:]
		checkLength(t, measure.Type{Kind: measure.Bitmap}, ours)
		got := roaring.New()
		if err := got.UnmarshalBinary(ours); err != nil || !got.Equals(want) {
			t.Fatalf("round %d: the library reads another set: %v", round, err)
		}
		want.RunOptimize()
		theirs, _ := want.ToBytes()
		if read, err := measure.ReadBitmap(nil, theirs); !slices.Equal(read, words) || err != nil || halves[round%2].Add(ours) != nil {
			t.Fatalf("round %d: the library's bytes give another set: %v", round, err)
		}
		all.Or(want)
	}
	halves[0].Merge(&halves[1])
	if halves[0].Count() != int64(all.GetCardinality()) {
		t.Errorf("the union has %d members, want %d", halves[0].Count(), all.GetCardinality())
	}
}

func TestUnionsOfAnyDensityAreExactAndSmall(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for round := range 60 {
		span, all := uint64(1)<<(6+round%27), roaring.New()
		var halves [2]measure.BitmapUnion
		for i := range 1 + r.IntN(40) {
			some := roaring.New()
			for range r.IntN(2 << (round % 14)) {
				some.Add(uint32(r.Uint64N(span)))
			}
			stored, _ := some.ToBytes()
			if err := halves[i%2].Add(stored); err != nil {
				t.Fatal(err)
			}
			all.Or(some)
		}
		u := &halves[0]
		u.Merge(&halves[1])
		limit := 4096 + 2*int(all.GetSerializedSizeInBytes()) + 320*int(all.Stats().Containers)
		if u.Count() != int64(all.GetCardinality()) || u.Size() > limit {
			t.Errorf("round %d: %d members in %d bytes, want %d in %d", round, u.Count(), u.Size(), all.GetCardinality(), limit)
		}
	}
}

func TestTopN(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 1000 {
		weights, keys, shift := make([]int64, r.IntN(51)), []byte{}, 2+r.IntN(63)
		for i := range weights {
			weights[i], keys = int64(r.Uint64())>>shift, append(keys, byte(i), 0)
		}
		slices.Sort(weights)
		b := measure.AppendTopN(nil, 1, weights, keys)
		checkLength(t, measure.Type{Kind: measure.TopN}, b)
		if got, gotKeys, err := measure.ReadTopN(nil, b); !slices.Equal(got, weights) || !bytes.Equal(gotKeys, keys) || err != nil {
			t.Fatalf("%v is read back as %v, %v", weights, got, err)
		}
	}
	for weight, want := range map[float64]int64{1.0005: 1001, -1: -1000, -3.5: -3500, 0.0004: 0} {
		if got, ok := measure.Thousandths(weight); got != want || !ok {
			t.Errorf("%g is %d thousandths", weight, got)
		}
	}
	if _, ok := measure.Thousandths(math.NaN()); ok {
		t.Error("NaN is a weight")
	}
}

func TestPercentile(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for name, draw := range map[string]func() float64{"normal": r.NormFloat64, "two values": func() float64 { return float64(r.IntN(2)) }} {
		var all []float64
		var digest measure.Digest
		for range 100 {
			values := make([]float64, r.IntN(2000))
			for i := range values {
				values[i] = draw()
			}
			slices.Sort(values)
			var exact []measure.Centroid
			for i, x := range values {
				if i == 0 || x != values[i-1] {
					exact = append(exact, measure.Centroid{Mean: x})
				}
				exact[len(exact)-1].Count++
			}
			centroids := measure.Compress(nil, exact, 100)
			b := measure.AppendPercentile(nil, 100, centroids)
			checkLength(t, measure.Type{Kind: measure.Percentile}, b)
			if len(b) > 16<<10 {
				t.Errorf("%d bytes would overrun Kylin's buffer", len(b))
			}
			if err := digest.Add(b, 100); err != nil {
				t.Fatal(err)
			}
			all = append(all, values...)
		}
		slices.Sort(all)
		for _, q := range []float64{0.001, 0.1, 0.4, 0.6, 0.99} {
			if got, want := digest.Quantile(q), all[int(q*float64(len(all)))]; math.Abs(got-want) > 0.02 || digest.Count() != int64(len(all)) {
				t.Errorf("%s: quantile %g is %g, want %g", name, q, got, want)
			}
		}
	}
	precise := []measure.Centroid{{Mean: 0.1, Count: 1}, {Mean: 16777217, Count: 1}}
	if got, err := measure.ReadPercentile(nil, measure.AppendPercentile(nil, 100, precise)); !slices.Equal(got, precise) || err != nil {
		t.Errorf("%v is read back as %v, %v", precise, got, err)
	}
}

func TestMoments(t *testing.T) {
	var m measure.Moments
	for _, x := range []float64{2, 4, 4, 4, 5, 5, 7, 9} {
		if err := m.Add(measure.AppendStdDev(nil, measure.Moments{Sum: x + 1e6, Count: 1})); err != nil {
			t.Fatal(err)
		}
	}
	if m.Count != 8 || math.Abs(m.Squares-32) > 1e-6 {
		t.Errorf("got %+v", m)
	}
}

func TestWritersDoNotAllocate(t *testing.T) {
	dst, words := make([]byte, 0, 1<<14), []measure.Word{{Mask: 0xff}, {Index: 2000, Mask: 5}}
	registers, weights, centroids := []measure.Register{0x101}, []int64{1, 2}, []measure.Centroid{{Mean: 0.1, Count: 1}}
	if n := testing.AllocsPerRun(10, func() {
		b, _ := measure.AppendDecimal(dst, column.Int128From(5), 2, 10)
		b = measure.AppendHLL(measure.AppendBitmap(b, words), 10, registers)
		measure.AppendPercentile(measure.AppendTopN(b, 10, weights, b[:2]), 100, centroids)
	}); n > 0 {
		t.Errorf("%g allocations", n)
	}
}

func FuzzReaders(f *testing.F) {
	for _, c := range kylinValues() {
		f.Add(c.got)
	}
	f.Add(measure.AppendBitmap(nil, []measure.Word{{Mask: math.MaxUint64}}))
	f.Fuzz(func(t *testing.T, b []byte) {
		for kind := range measure.StdDev + 1 {
			if n, err := (measure.Type{Kind: kind, Precision: 4}).Length(b); err == nil && n > len(b) {
				t.Errorf("kind %d has %d bytes of %d", kind, n, len(b))
			}
		}
		if words, err := measure.ReadBitmap(nil, b); err == nil {
			if again, err := measure.ReadBitmap(nil, measure.AppendBitmap(nil, words)); !slices.Equal(again, words) || err != nil {
				t.Errorf("a bitmap changes when written again: %v", err)
			}
		}
		var hll measure.HLLUnion
		var digest measure.Digest
		_, _ = hll.Add(b, 4), digest.Add(b, 100)
		_, _ = measure.ReadBitmapMap(nil, b)
		_, _, _ = measure.ReadTopN(nil, b)
		hll.Estimate()
		digest.Quantile(0.5)
		_, _ = measure.ReadDecimal(b, 4)
		_, _ = measure.ReadRaw(nil, b)
	})
}
