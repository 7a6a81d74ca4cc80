package hbase

import (
	"context"
	"io"
	"sync"

	"kylin-go/hfile"
	"kylin-go/internal/base/parallel"
	"kylin-go/internal/base/spill"
)

const (
	// streamMemory is what an open file takes. Files for which there is no memory are written at the end.
	streamMemory = 4 << 20
	maxStreams   = 128
)

// A stream is the queue of blocks for one HFile.
type stream struct {
	mu     sync.Mutex
	blocks []spooledBlock
	more   chan struct{} // signals an add, and is closed after the last
	file   File
}

func (s *stream) add(blocks []spooledBlock) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.blocks = append(s.blocks, blocks...)
	if len(s.more) == 0 {
		s.more <- struct{}{}
	}
}

// next waits for blocks. It returns none at the end.
func (s *stream) next(ctx context.Context) (blocks []spooledBlock, _ error) {
	for open := true; open && len(blocks) == 0; {
		select {
		case _, open = <-s.more:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		s.mu.Lock()
		blocks, s.blocks = s.blocks, nil
		s.mu.Unlock()
	}
	return blocks, nil
}

// startStreams opens as many files at a time as fit an eighth of the memory that is left.
func (s *Sink) startStreams(ctx context.Context) {
	s.streams = make([]stream, s.table.Regions*len(s.table.Families))
	for i := range s.streams {
		s.streams[i].more = make(chan struct{}, 1)
	}
	ctx, s.stop = context.WithCancelCause(ctx)
	s.failure = func() error { return context.Cause(ctx) }
	limit := min(len(s.streams), int(min(s.memory.Available()/8/streamMemory, maxStreams)))
	if limit == 0 || !s.memory.Reserve(int64(limit)*streamMemory) {
		limit = 1 // It fits in the workers' own allowance.
	}
	s.writing.Go(func() error {
		err := parallel.Each(ctx, len(s.streams), limit, s.writeStream)
		if err != nil {
			s.stop(err)
		}
		return err
	})
}

// writeStream writes the file of stream i, unless it ends without blocks.
func (s *Sink) writeStream(ctx context.Context, i int) error {
	in := &s.streams[i]
	families := s.table.Families
	blocks, err := in.next(ctx)
	if len(blocks) == 0 {
		return err
	}
	in.file, err = writeFile(ctx, s.opts.FS, s.opts.Dir, s.opts.Suffix, families[i%len(families)], i/len(families), func(w *hfile.Writer) (err error) {
		for ; len(blocks) > 0; blocks, err = in.next(ctx) {
			for _, b := range blocks {
				if err := s.writeBlock(w, b); err != nil {
					return err
				}
			}
		}
		return err
	})
	return err
}

// maxHeld limits the memory of queued blocks. The rest are spilled, which costs under a second for each gigabyte.
const maxHeld = 128 << 20

// leastQueueMemory is granted to the queues themselves, however small the budget.
const leastQueueMemory = 8 << 20

// A spooledBlock is queued for a file. Its Data is in the blob meanwhile.
type spooledBlock struct {
	hfile.Block
	blob     *spill.Blob
	reserved int64
}

func (s *Sink) spoolBlock(b hfile.Block, keyLength int) (spooledBlock, error) {
	size := int64(400 + 2*keyLength) // Even with its data on disk.
	if !s.queued.Reserve(size) {
		// More memory also means larger blocks and more open files, so this allows for many times the blocks so far.
		return spooledBlock{}, s.queued.Refuse("the list of blocks that wait for their HFile", 3*s.queued.Used())
	}
	blob, err := s.spool.Put(b.Data)
	b.Data = nil
	return spooledBlock{b, blob, size}, err
}

// writeBlock writes a queued block, and frees it.
func (s *Sink) writeBlock(w *hfile.Writer, b spooledBlock) error {
	defer s.queued.Release(b.reserved)
	defer b.blob.Recycle()
	return w.WriteBlockFrom(b.Block, io.NewSectionReader(b.blob, 0, int64(b.blob.Size)), b.blob.Size)
}
