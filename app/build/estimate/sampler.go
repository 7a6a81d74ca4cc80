// Package estimate predicts the rows and bytes of a cube's cuboids from one pass over its flat table,
// and chooses the cuboids that are worth their space. A Sampler reads the rows, and finishes as a Design.
package estimate

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"kylin-go/cubing/stats"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/hashtable"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/memory"
	"kylin-go/internal/base/parallel"
	"kylin-go/metadata"
)

const (
	// keySampling is how many distinct keys each one in a sketch stands for.
	keySampling     = 256
	sketchesPerLock = 16
	maxSampleRows   = 1 << 16
	minSampleRows   = 1 << 12
	// maxSampleWork bounds the sample's rows times the sets that are counted in it.
	maxSampleWork = 1 << 25
	// Sketches have 2^12 registers, or down to 2^8 if together they would pass maxSketchBytes.
	minPrecision   = 8
	maxPrecision   = 12
	maxSketchBytes = 32 << 20
	// bytesPerSet is about what is kept for each set beside its sketch, until the cuboids are chosen.
	bytesPerSet = 200
)

// A Sampler collects what is needed to count the distinct keys of many sets of columns.
//
// A sample of rows cannot tell how many keys it missed, least of all in skewed data. So for each set there is also
// a sketch of the keys whose hash ends in a zero byte. Each of those that the sampled rows lack stands for 256 missed keys.
type Sampler struct {
	// Progress is told of the rows that ReadAll reads, and of the cuboids as they are sized and chosen.
	Progress Progress

	cube    *metadata.Cube
	cuboids []set
	columns Columns
	sets    []set // ascending
	maxRows int   // of the sample

	precision   int
	sketches    []stats.Sketch // by set; nil until it has a key
	sketchLocks []sync.Mutex

	level      atomic.Int32 // the sample holds one row in 2^level
	mu         sync.Mutex
	rows       int64
	sample     [][]uint64  // by bit, the hash of each sampled row's value
	randoms    []uint64    // the random number by which each row was sampled
	valueSizes []ValueSize // by flat column
}

// A Progress counts work in phases, as a *progress.Step does.
type Progress interface {
	Begin(total int64, unit string)
	Add(n int64)
}

type noProgress struct{}

func (noProgress) Begin(int64, string) {}
func (noProgress) Add(int64)           {}

// NewSampler returns a sampler that can size the given cuboids, which are sets of the given columns.
func NewSampler(cube *metadata.Cube, columns Columns, cuboids []set) *Sampler {
	sets := slices.Clone(cuboids)
	for bit := range columns {
		sets = append(sets, 1<<bit)
	}
	for _, m := range cube.Measures {
		if distinct := columns.Set(m.DistinctColumns()...); distinct != 0 {
			for _, cuboid := range cuboids {
				sets = append(sets, cuboid|distinct)
			}
		}
	}
	sets = lists.SortedSet(sets)
	return &Sampler{
		Progress: noProgress{}, cube: cube, cuboids: cuboids, columns: columns, sets: sets,
		maxRows:     min(max(maxSampleWork/len(sets), minSampleRows), maxSampleRows),
		sketchLocks: make([]sync.Mutex, 1+len(sets)/sketchesPerLock),
		sample:      make([][]uint64, len(columns)),
		valueSizes:  make([]ValueSize, len(cube.FlatColumns)),
		precision:   min(max(bits.Len(uint(maxSketchBytes/len(sets)))-1, minPrecision), maxPrecision),
		sketches:    make([]stats.Sketch, len(sets)),
	}
}

// sketch returns that of a set, by its position.
func (s *Sampler) sketch(i int) stats.Sketch {
	if s.sketches[i] == nil {
		s.sketches[i] = stats.NewSketch(s.precision)
	}
	return s.sketches[i]
}

// Reserve asks a budget for the most memory that the sampler and its Design take.
func (s *Sampler) Reserve(budget *memory.Budget) error {
	size := len(s.sets)*(1<<s.precision+bytesPerSet) + 10*(len(s.columns)+1)*(s.maxRows+column.BatchRows)
	return budget.Need(fmt.Sprintf("estimating %d cuboids", len(s.cuboids)), int64(size))
}

// Watch returns the cube's flat table unchanged, and samples the rows that are read through it.
// The sample depends on the splits, but not on their batches or on the order in which they are read.
func (s *Sampler) Watch(source column.Source) column.Source {
	return watched{source, &sync.Pool{New: func() any { return newWorker(s) }}}
}

type watched struct {
	column.Source
	workers *sync.Pool
}

func (s watched) Read(ctx context.Context, split int, yield func(*column.Batch) error) error {
	w := s.workers.Get().(*worker)
	defer s.workers.Put(w)
	w.position, w.splitRows = hashtable.Mix(uint64(split)), 0
	return s.Source.Read(ctx, split, func(b *column.Batch) error {
		w.add(b)
		return yield(b)
	})
}

// ReadAll samples the whole of the cube's flat table, and finishes.
func (s *Sampler) ReadAll(ctx context.Context, source column.Source, workers int) (Design, error) {
	source = s.Watch(source)
	err := parallel.Each(ctx, source.Splits(), workers, func(ctx context.Context, split int) error {
		return source.Read(ctx, split, func(b *column.Batch) error {
			s.Progress.Add(int64(b.Len))
			return ctx.Err()
		})
	})
	if err != nil {
		return Design{}, err
	}
	return s.Finish(ctx, workers)
}

func isSampled(random uint64, level int32) bool { return random&(1<<level-1) == 0 }

// shrink halves the sample until it is small enough.
func (s *Sampler) shrink() {
	for len(s.randoms) > s.maxRows {
		s.setLevel(s.level.Load() + 1)
	}
}

// setLevel drops the rows that are not in the sample at that level.
func (s *Sampler) setLevel(level int32) {
	s.level.Store(level)
	keep := func(values []uint64) []uint64 {
		kept := values[:0]
		for row, random := range s.randoms {
			if isSampled(random, level) {
				kept = append(kept, values[row])
			}
		}
		return kept
	}
	for bit := range s.sample {
		s.sample[bit] = keep(s.sample[bit])
	}
	s.randoms = keep(s.randoms)
}

// Columns are the columns that are sampled, by bit.
type Columns []*metadata.Column

// A set is some of the Columns, a bit for each. The row key's come first, so a cuboid's id is a set.
type set = metadata.CuboidID

// ColumnsOf returns the row key's columns and then, while a set has room, those that measures count and any more.
func ColumnsOf(cube *metadata.Cube, more ...*metadata.Column) Columns {
	wanted := metadata.ColumnsOf(cube.RowKey)
	slices.Reverse(wanted)
	for _, m := range cube.Measures {
		wanted = append(wanted, m.DistinctColumns()...)
	}
	columns := lists.AppendNew(nil, append(wanted, more...)...)
	return columns[:min(len(columns), 63)]
}

// Set returns the bits of some columns. One that is not sampled has none.
func (c Columns) Set(some ...*metadata.Column) (s set) {
	for _, col := range some {
		if i := slices.Index(c, col); i >= 0 {
			s |= 1 << i
		}
	}
	return s
}

// ForBuild returns a sampler for all cuboids that a build might make. It is one of so many that share the source:
// each Watches its splits and sends its Part, and another Adds those.
func ForBuild(cube *metadata.Cube, parts int) *Sampler {
	const minPartRows = 256
	s := NewSampler(cube, ColumnsOf(cube), Candidates(cube, cube.Cuboids))
	s.maxRows = min(s.maxRows, max(4*s.maxRows/parts, minPartRows))
	return s
}

// A Part is what a Sampler has collected. It can be sent with encoding/gob.
type Part struct {
	Rows       int64
	Level      int32
	Sample     [][]uint64
	Randoms    []uint64
	Sketches   []stats.Sketch
	ValueSizes []ValueSize
}

// Part is for when all reads have ended.
func (s *Sampler) Part() *Part {
	return &Part{s.rows, s.level.Load(), s.sample, s.randoms, s.sketches, s.valueSizes}
}

// Add merges in the part of another sampler of the cube.
func (s *Sampler) Add(p *Part) {
	s.rows += p.Rows
	s.randoms = append(s.randoms, p.Randoms...)
	for bit := range s.sample {
		s.sample[bit] = append(s.sample[bit], p.Sample[bit]...)
	}
	s.setLevel(max(s.level.Load(), p.Level))
	s.shrink()
	for i, sketch := range p.Sketches {
		if len(sketch) > 0 {
			s.sketch(i).Merge(sketch)
		}
	}
	for i, size := range p.ValueSizes {
		s.valueSizes[i].Count += size.Count
		s.valueSizes[i].Sum += size.Sum
	}
}
