package shard_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"kylin-go/cubing/shard"
	"kylin-go/metadata"
)

func Example() {
	sizes := map[metadata.CuboidID]int64{255: 195 << 30, 7: 5 << 30, 1: 1 << 20}
	plan := shard.NewPlan(sizes, shard.Options{RegionBytes: 20 << 30, MinRegions: 1, MaxRegions: 500})
	run := plan.Run(255)
	fmt.Println(plan, run.First, run.At(9))
	// Output: {10 map[7:6 255:10]} 6 5
}

func TestKylinsNumbers(t *testing.T) {
	if a, b := (shard.Plan{Regions: 7}).Run(511), (shard.Plan{Regions: 500}).Run(1); a.First != 2 || b.First != 250 || a.Count != 1 {
		t.Errorf("got %v and %v", a, b)
	}
	if got := (shard.Run{Count: 7}).Offset(shard.Hash([]byte{0, 1, 2})); got != 3 {
		t.Errorf("offset %d, want 3", got)
	}
	old := shard.Stored(&metadata.Segment{CuboidShards: map[metadata.CuboidID]int{9: 4}})
	if got := old.Run(9); got != (shard.Run{Count: 4, Regions: 4}) {
		t.Errorf("a segment without total_shards gives %v", got)
	}
}

func TestRegionCount(t *testing.T) {
	for _, c := range [][4]int{{0, 1, 500, 1}, {149, 1, 500, 1}, {150, 1, 500, 2}, {10, 3, 500, 3}, {1e6, 1, 500, 500}, {1e9, 0, 1e6, 32767}} {
		plan := shard.NewPlan(map[metadata.CuboidID]int64{1: int64(c[0])}, shard.Options{RegionBytes: 100, MinRegions: c[1], MaxRegions: c[2]})
		if plan.Regions != c[3] {
			t.Errorf("%v: got %d regions", c, plan.Regions)
		}
	}
}

func TestOffsetsEqualOffset(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	seeds, got := make([]byte, 11*500), make([]uint32, 500)
	for _, count := range []int{1, 2, 3, 7, 23, 64, 500, 1<<15 - 2, 1<<15 - 1} {
		_, _ = random.Read(seeds)
		run := shard.Run{Count: count}
		run.Offsets(got, seeds, 11, 9)
		for i, offset := range got {
			if want := run.Offset(shard.Hash(seeds[11*i:][:9])); int(offset) != want {
				t.Fatalf("row %d is at offset %d of %d, want %d", i, offset, count, want)
			}
		}
	}
}
