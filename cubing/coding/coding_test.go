package coding_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"kylin-go/cubing/coding"
	"kylin-go/cubing/rowkey"
	"kylin-go/internal/base/column"
	"kylin-go/metadata"
)

var text = column.Type{Kind: column.Varchar}

// There are enough values to overflow the first set, while several goroutines add them.
func TestConcurrentStagingNumbersEachValueOnce(t *testing.T) {
	const values, workers = 60000, 4
	c := coding.New("T.A", rowkey.Encoding{Type: text}, coding.NewFindings(nil))
	numbers := make([][]uint64, workers)
	var wg sync.WaitGroup
	for w := range numbers {
		numbers[w] = make([]uint64, values)
		wg.Go(func() {
			order, scratch, staged := rand.New(rand.NewPCG(uint64(w), 0)).Perm(values), new(coding.StageScratch), make([]uint64, 1000)
			for ; len(order) > 0; order = order[len(staged):] {
				v := column.New(text)
				for _, i := range order[:len(staged)] {
					v.AppendBytes(fmt.Append(nil, i))
				}
				c.Stage(staged, v, scratch)
				for at, number := range staged {
					numbers[w][order[at]] = number
				}
			}
		})
	}
	wg.Wait()
	distinct := c.Distinct()
	if distinct.Len() != values {
		t.Fatalf("%d distinct values, want %d", distinct.Len(), values)
	}
	for w := range numbers {
		for i, number := range numbers[w] {
			if got := distinct.Text(c.Index(number)); got != fmt.Sprint(i) {
				t.Fatalf("worker %d staged %d as the number of %s", w, i, got)
			}
		}
	}
}

func Example() {
	encoding := rowkey.Of(metadata.Encoding{Name: metadata.EncodingFixedLength, Length: 3}, text)
	c := coding.New("T.ITEM", encoding, coding.NewFindings(nil))
	v := column.New(text)
	v.AppendBytes([]byte("pen"))
	v.AppendNull()
	v.AppendBytes([]byte("ink"))

	numbers, ranks := make([]uint64, 3), make([]uint64, 3)
	c.Stage(numbers, v, new(coding.StageScratch))
	_ = c.AssignRanks(nil)
	c.Pack(ranks, numbers, 0)
	fmt.Printf("%v in %d bits; rank 0 is %s\n", ranks, c.Bits, c.Append(nil, 0))
	// Output: [1 2 0] in 2 bits; rank 0 is ink
}

func TestSparseHashesEqualDenseOnes(t *testing.T) {
	r, values := rand.New(rand.NewPCG(1, 1)), column.New(column.Type{Kind: column.BigInt})
	for range 5000 {
		values.AppendInt(r.Int64N(600)*1000 - 7)
	}
	values.AppendNull()
	hashes := func(limit uint64) []uint64 {
		c := coding.New("C", rowkey.Encoding{Kind: rowkey.Integer, N: 4, Type: values.Type}, coding.NewFindings(nil))
		numbers, words, sums := make([]uint64, values.Len()), make([]uint64, values.Len()), make([]uint64, values.Len())
		c.Stage(numbers, values, new(coding.StageScratch))
		if err := c.AssignRanks(nil); err != nil {
			t.Fatal(err)
		}
		c.Pack(words, numbers, 3)
		c.PrepareHashes(2, limit, int64(values.Len()))
		c.AddHashes(sums, words, 3, new(coding.HashScratch))
		return sums
	}
	for _, limit := range []uint64{0, 512, 1 << 16} { // one bucket, too few, and enough
		if !slices.Equal(hashes(limit), hashes(1<<20)) {
			t.Errorf("the hashes differ within %d words", limit)
		}
	}
}

// TOP_N's keys follow each other without a gap, and row keys have other columns between.
func TestPutEqualsAppendAtAnyWidthAndStride(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for width := 1; width <= 33; width++ {
		c := coding.New("T.A", rowkey.Of(metadata.Encoding{Name: metadata.EncodingFixedLength, Length: width}, text), coding.NewFindings(nil))
		v := column.New(text)
		for range 700 {
			value := make([]byte, width)
			for i := range value {
				value[i] = 'a' + byte(random.IntN(26))
			}
			v.AppendBytes(value)
		}
		numbers, ranks := make([]uint64, v.Len()), make([]uint64, v.Len())
		c.Stage(numbers, v, new(coding.StageScratch))
		if err := c.AssignRanks(nil); err != nil {
			t.Fatal(err)
		}
		c.Pack(ranks, numbers, 0)
		for _, stride := range []int{width, width + 3, width + 10} {
			codes := make([]byte, len(ranks)*stride+8)
			c.Put(codes, stride, ranks, 0)
			for i, rank := range ranks {
				if got := codes[i*stride:][:width]; !slices.Equal(got, v.Bytes(i)) || !slices.Equal(got, c.Append(nil, rank)) {
					t.Fatalf("width %d, stride %d: row %d has %q, want %q", width, stride, i, got, v.Bytes(i))
				}
			}
		}
	}
}
