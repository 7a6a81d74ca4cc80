package cubing

import (
	"sync"

	"kylin-go/cubing/aggregate"
)

// A Sink receives the finished cube.
type Sink interface {
	// Cells lists, for each value that the sink wants with a row, the measures that it
	// joins, by their index in the cube.
	Cells() [][]int
	// Open starts a part. Many are open at once, on different goroutines, and they come in any order.
	Open(id PartID) (Part, error)
}

// An OrderedSink can let go of rows early. Cube makes the parts roughly in the order of cuboid and Seq.
type OrderedSink interface {
	Sink
	// Reached tells that in every shard all parts before that place are closed.
	Reached(cuboid uint64, seq int)
}

// A PartID places a part in the cube: sorted by shard, cuboid and Seq, the parts give all rows
// in key order. Seq may skip numbers. No part is empty.
type PartID struct {
	Shard  int
	Cuboid uint64
	Seq    int
}

// A Part takes consecutive rows of one shard and cuboid, from one goroutine.
// After an error anywhere it may never be closed.
type Part interface {
	// Write takes the next rows, in ascending order. It must copy what it keeps.
	// A very large row comes alone, with memory reserved for one more copy of its largest cell during the call.
	Write(rows *Rows) error
	Close() error
}

// Rows are encoded rows of one cuboid.
type Rows struct {
	Len int
	// Keys holds whole row keys (shard, cuboid id, dimensions) of KeyLen bytes each, back to back.
	// Like each Cell's Data it has 32 bytes of spare capacity, so it can be read many bytes at a time.
	Keys   []byte
	KeyLen int
	// Cells is in the order of [Sink.Cells].
	Cells []Cell
}

// Key returns the key of row i.
func (r *Rows) Key(i int) []byte { return r.Keys[i*r.KeyLen : (i+1)*r.KeyLen] }

// A Cell holds one value for each row.
type Cell = aggregate.Cell

// A watermark tells a sink how far the rows are complete, since tasks end in any order. A nil one tells nothing.
type watermark struct {
	sink OrderedSink

	mu      sync.Mutex
	pending []*writeTask // From the first that is not done.
}

type writeTask struct {
	cuboid uint64
	seq    int
	done   bool
}

// expect adds the n tasks of the next cuboid, and returns the function that marks one as done.
func (m *watermark) expect(cuboid uint64, n int) (done func(seq int)) {
	if m == nil {
		return func(int) {}
	}
	tasks := make([]writeTask, n)
	m.mu.Lock()
	defer m.mu.Unlock()
	for seq := range tasks {
		tasks[seq] = writeTask{cuboid: cuboid, seq: seq}
		m.pending = append(m.pending, &tasks[seq])
	}
	return func(seq int) {
		m.mu.Lock()
		defer m.mu.Unlock()
		tasks[seq].done = true
		var last *writeTask
		for len(m.pending) > 0 && m.pending[0].done {
			last, m.pending = m.pending[0], m.pending[1:]
		}
		if last != nil {
			m.sink.Reached(last.cuboid, last.seq+1)
		}
	}
}
