// Package shard plans a segment's regions, and gives each row its shard.
//
// Shard i is region i. A cuboid lives in a run of consecutive shards, which
// wraps past the last. The run starts where a hash of the cuboid's id says, and a
// hash of the row, or of its shard-by column, picks one shard of it. Kylin's
// query side recomputes the start, and reads the rest from the segment.
package shard

import (
	"encoding/binary"
	"math"
	"math/bits"

	"kylin-go/internal/hadoop/javaio"
	"kylin-go/metadata"
)

// Options bound the regions of a plan.
type Options struct {
	RegionBytes            int64
	MinRegions, MaxRegions int
}

// A Plan is a segment's total_shards and cuboid_shard_nums.
type Plan struct {
	Regions int
	// Shards holds the number of shards of each cuboid that has more than one.
	Shards map[metadata.CuboidID]int
}

// shardsPerRegion is how many shards Kylin gives a cuboid for each region's worth of bytes.
const shardsPerRegion = 23

// NewPlan plans the regions for cuboids of the given stored sizes in bytes.
func NewPlan(sizes map[metadata.CuboidID]int64, o Options) Plan {
	var total int64
	for _, size := range sizes {
		total += size
	}
	regions := int(math.Round(float64(total) / float64(max(o.RegionBytes, 1))))
	regions = min(max(regions, o.MinRegions), o.MaxRegions)
	p := Plan{min(max(regions, 1), math.MaxInt16), map[metadata.CuboidID]int{}}
	perRegion := max(total/int64(p.Regions), 1)
	for cuboid, size := range sizes {
		if n := min(int64(p.Regions), shardsPerRegion*size/perRegion+1); n > 1 {
			p.Shards[cuboid] = int(n)
		}
	}
	return p
}

// Stored returns the plan that a segment was built with.
func Stored(s *metadata.Segment) Plan { return Plan{s.TotalShards, s.CuboidShards} }

// A Run is the shards of one cuboid.
type Run struct{ First, Count, Regions int }

// Run returns the shards of a cuboid.
func (p Plan) Run(cuboid metadata.CuboidID) Run {
	count := max(p.Shards[cuboid], 1)
	if p.Regions <= 0 { // An old segment.
		return Run{0, count, count}
	}
	var id [8]byte
	binary.LittleEndian.PutUint64(id[:], uint64(cuboid))
	return Run{pick(Hash(id[:]), p.Regions), min(count, p.Regions), p.Regions}
}

// At returns the shard at an offset below Count.
func (r Run) At(offset int) int {
	offset += r.First
	if offset >= r.Regions {
		offset -= r.Regions
	}
	return offset
}

// Offset returns the offset of a row, given its Hash.
func (r Run) Offset(hash int64) int { return pick(hash, r.Count) }

// Offsets fills dst with the offsets of rows, whose seeds have size bytes and begin at every stride.
func (r Run) Offsets(dst []uint32, seeds []byte, stride, size int) {
	// Dividing would take longer than hashing. So the hash is folded to 48 bits with the same remainder,
	// which Lemire's method then finds by multiplying. That is exact for the 15 bits of a count.
	n := uint64(r.Count)
	inverse, high, bias := math.MaxUint64/n+1, 1<<32%n, n-1<<63%n
	for i := range dst {
		hash := uint64(Hash(seeds[i*stride:][:size])) + 1<<63
		offset, _ := bits.Mul64((hash>>32*high+hash&math.MaxUint32+bias)*inverse, n)
		dst[i] = uint32(offset)
	}
}

// Hash hashes a row's seed: the code of the shard-by column if the cuboid has
// that, or else the codes of all its columns.
func Hash(seed []byte) int64 { return javaio.H(seed) }

func pick(hash int64, n int) int {
	rest := hash % int64(n)
	return int(rest + rest>>63&int64(n))
}
