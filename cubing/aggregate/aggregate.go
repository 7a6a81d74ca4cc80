// Package aggregate computes measures a column at a time.
//
// A measure's state is a [block.Column]: a few words per row, or a list of (key, value)
// items per row. The scan stages each source row; once all are seen, the measure chooses
// the narrowest state that is exact for them; then rows are merged, cuboid by cuboid.
package aggregate

import (
	"sync"
	"sync/atomic"

	"kylin-go/cubing/block"
	"kylin-go/cubing/coding"
	"kylin-go/cubing/measure"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
	"kylin-go/metadata"
)

// An Aggregator computes one measure. Any number of goroutines may call it, except for ChooseState.
type Aggregator interface {
	// Stage fills the empty dst from source rows. Values that cannot be stored go to the findings.
	Stage(dst *block.Column, rows *column.Batch, s *StageScratch)
	// Restage fills the empty dst from the values of a stored segment, which has those dictionaries.
	// A MIN or MAX of only NULLs must be marked as NULL.
	Restage(dst *block.Column, values *column.Vector, dictionaries map[string]coding.Stored, s *StageScratch) error
	// Stats sums up what has been staged, and AddStats takes in those of another process.
	Stats() Stats
	AddStats(Stats)
	// ChooseState is called once, when all rows are staged and the coders have assigned their ranks.
	// The rows are all that may be merged into one.
	ChooseState(rows int64) error
	// Convert adds n staged rows to dst, in their final form.
	Convert(dst, staged *block.Column, n int)
	// Merge fills the empty dst with a row for each group of src's rows.
	Merge(dst, src *block.Column, g *block.Groups, s *Scratch)
	// Growth estimates how many bytes a value gains when n rows like those of sample are merged.
	Growth(sample *block.Column, s *Scratch) func(n float64) float64
	// Record tells what a reader must know of the rows that have been encoded.
	Record() metadata.MeasureRecord
}

// base is embedded in every aggregator. Its methods suit one whose staged form is final, and whose values do not grow.
type base struct {
	Spec
	mu    sync.Mutex
	stats Stats
}

func (*base) ChooseState(int64) error { return nil }

func (*base) Convert(dst, staged *block.Column, _ int) {
	before := uint64(dst.Start(len(dst.Ends)))
	for _, end := range staged.Ends {
		dst.Ends = append(dst.Ends, before+end)
	}
	for i, plane := range staged.Planes {
		copy(dst.Extend(i, len(plane)), plane)
	}
}

func (*base) Growth(*block.Column, *Scratch) func(float64) float64 {
	return func(float64) float64 { return 0 }
}

func (*base) valueBits() int { return 0 }

func (*base) Record() metadata.MeasureRecord { return metadata.MeasureRecord{} }

// A flag is set by many goroutines. Only the first writes it, so their cores do not fight over its cache line.
type flag struct{ atomic.Bool }

func (f *flag) set() {
	if !f.Load() {
		f.Store(true)
	}
}

// An Input is a measure's parameter.
type Input struct {
	Name string
	Type column.Type
	// Field is the column's place in a batch, or -1 for the constant.
	Field    int
	Constant int64
}

// A Spec describes a measure to its aggregator.
type Spec struct {
	Name     string
	Type     measure.Type
	Inputs   []Input
	Findings *coding.Findings
}

// A StageScratch is one goroutine's memory for staging one measure.
type StageScratch struct {
	flat, number column.Vector
	memo         column.Memo
	results      []int32
	text         []byte
	coder        coding.StageScratch
	keyCoders    []coding.StageScratch // For a TOP_N.
	items
}

// Scratch is one goroutine's memory for merging and encoding all measures.
type Scratch struct {
	groups  block.Groups
	keys    [2][]uint64
	merged  block.Column
	sparse  measure.SparseScratch
	encoded []Cell
	items
}

// items holds one row's list in the forms that package measure reads and writes.
type items struct {
	registers         []measure.Register
	words             []measure.Word
	centroids, digest []measure.Centroid
	weights           []int64
	ids               []uint32
	bytes             []byte
}

// Stats sum up the staged rows of a measure, and decide the form of its state.
type Stats struct {
	Flags Flags
	// MagnitudeLow and MagnitudeHigh are the two words of an exact sum's absolute values, all ORed together.
	MagnitudeLow, MagnitudeHigh uint64
	// Total is the sum of a TOP_N's absolute weights.
	Total float64
	// Keys are the segments that a bitmap_map has ids of.
	Keys []int64
}

// Flags tell which kinds of value a measure has met.
type Flags uint16

const (
	wideValue     Flags = 1 << iota // A MIN or MAX that needs two words.
	nonFinite                       // An infinity or a NaN in a SUM.
	storedRows                      // A MIN or MAX from a stored segment.
	storedZero                      // There, a group of only NULLs that was stored as 0.
	storedStandIn                   // There, a group of only NULLs that was stored as its stand-in.
	hasRemainder                    // A TOP_N weight with more decimals than are stored.
	cutDigits                       // A TOP_N weight with more decimals than its remainder holds.
	storedFull                      // A stored TOP_N list that was full, and so may have dropped keys.
	codedMembers                    // A bitmap's member that a coder gave.
)

func (m *base) Stats() Stats {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stats
}

func (m *base) AddStats(more Stats) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stats.Flags |= more.Flags
	m.stats.MagnitudeLow |= more.MagnitudeLow
	m.stats.MagnitudeHigh |= more.MagnitudeHigh
	m.stats.Total += more.Total
	m.stats.Keys = lists.AppendNew(m.stats.Keys, more.Keys...)
}

func (m *base) note(f Flags) { m.AddStats(Stats{Flags: f}) }

func (m *base) has(f Flags) bool { return m.Stats().Flags&f != 0 }

// A Combiner is an aggregator that can pre-aggregate staged rows during the scan. The result is a staged row too.
type Combiner interface {
	// Empty is the state of no rows, a word for each plane.
	Empty() []uint64
	// CanCombine reports whether the staged rows fit the state, even if that many are combined into one.
	CanCombine(staged *block.Column, rows int64) bool
	// Combine merges the staged rows from a row on into their states, which start at the offsets in words.
	Combine(words []uint64, staged *block.Column, from int, offsets []uint32)
}
