// Package spill holds bytes for later: in memory while a budget has room, and in temporary files beyond it.
package spill

import (
	"container/list"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"kylin-go/internal/base/memory"
)

// fileSize is the size at which the next file is started, so that disk space comes back as blobs are freed.
const fileSize = 256 << 20

// A Store holds blobs. It only borrows its memory, and moves blobs to disk when that is wanted. It is safe for concurrent use.
type Store struct {
	budget  *memory.Budget
	dir     string
	spilled atomic.Int64

	mu       sync.Mutex
	inMemory list.List // Of *Blob, the newest last.
	files    map[*file]bool
	current  *file
	err      error // Of moving a blob to disk.
}

// A file has no name, so nobody else can open it and it goes with the process, however that ends.
type file struct {
	*os.File
	size  int64
	blobs int
}

// A Blob is bytes in a store. Any number of goroutines may read it until it is freed.
type Blob struct {
	Size int

	store  *Store
	data   atomic.Pointer[[]byte] // Nil if the bytes are in the file.
	held   *list.Element          // In inMemory.
	file   *file
	offset int64
}

// NewStore returns a store that spills to dir what the budget has no room for. The caller must close it.
func NewStore(budget *memory.Budget, dir string) *Store {
	s := &Store{dir: dir, files: map[*file]bool{}}
	s.mu.Lock() // The budget may call at once.
	defer s.mu.Unlock()
	s.budget = budget.Spare(s.giveBack)
	return s
}

// Spilled is the number of bytes written to disk so far.
func (s *Store) Spilled() int64 { return s.spilled.Load() }

// Put stores a copy of data.
func (s *Store) Put(data []byte) (*Blob, error) {
	b := &Blob{Size: len(data), store: s}
	inMemory := s.budget.Available() >= int64(b.Size)
	if b.data.Store(&data); inMemory {
		b.data.Store(clone(data)) // Before the lock, as fresh memory is slow to touch.
	}
	s.mu.Lock()
	inMemory = inMemory && s.budget.Reserve(int64(b.Size))
	err := s.err
	if inMemory {
		b.held = s.inMemory.PushBack(b)
	} else if err == nil {
		err = s.allocate(b)
	}
	s.mu.Unlock()
	if err == nil && !inMemory {
		err = b.write()
	}
	if err != nil {
		return b, fmt.Errorf("spill to the temporary folder: %w; make room there, or name another folder in kylin-go.temp-dir", err)
	}
	return b, nil
}

// giveBack moves the newest blobs to disk, since they will be read last. One that cannot
// be written stays in memory, so that nobody waits for it, and the next Put fails.
func (s *Store) giveBack(n int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for n > 0 && s.inMemory.Len() > 0 {
		b := s.inMemory.Back().Value.(*Blob)
		if s.err == nil {
			s.err = s.allocate(b)
		}
		if s.err == nil {
			s.err = b.write()
		}
		s.release(b)
		n -= int64(b.Size)
	}
}

// allocate gives b its place in a file.
func (s *Store) allocate(b *Blob) error {
	if s.current == nil || s.current.size >= fileSize {
		f, err := os.CreateTemp(s.dir, "spill-")
		if err != nil {
			return err
		}
		s.current = &file{File: f}
		s.files[s.current] = true
		if err := os.Remove(f.Name()); err != nil {
			return err
		}
	}
	b.file, b.offset = s.current, s.current.size
	s.current.size += int64(b.Size)
	s.current.blobs++
	s.spilled.Add(int64(b.Size))
	return nil
}

func (b *Blob) write() error {
	_, err := b.file.WriteAt(*b.data.Load(), b.offset)
	if err == nil {
		b.data.Store(nil)
	}
	return err
}

func (s *Store) release(b *Blob) {
	if b.held != nil {
		s.inMemory.Remove(b.held)
		s.budget.Release(int64(b.Size))
		b.held = nil
	}
}

// Read returns bytes lo to hi, which the caller must not change. If they are on disk, it reads them into *buf.
func (b *Blob) Read(lo, hi int, buf *[]byte) ([]byte, error) {
	if data := b.data.Load(); data != nil {
		return (*data)[lo:hi], nil
	}
	*buf = slices.Grow((*buf)[:0], hi-lo)[:hi-lo]
	if _, err := b.file.ReadAt(*buf, b.offset+int64(lo)); err != nil {
		return nil, fmt.Errorf("read from the temporary folder: %w", err)
	}
	return *buf, nil
}

// ReadAt implements [io.ReaderAt] for a range within the blob.
func (b *Blob) ReadAt(p []byte, offset int64) (int, error) {
	data, err := b.Read(int(offset), int(offset)+len(p), &p)
	return copy(p, data), err
}

// Free releases the blob's memory or disk space. Freeing it again does nothing.
func (b *Blob) Free() { b.free() }

// free returns the bytes if they were in the store's memory.
func (b *Blob) free() (data *[]byte) {
	s := b.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if b.held != nil {
		data = b.data.Load()
	}
	s.release(b)
	if b.file != nil {
		b.file.blobs--
		if b.file.blobs == 0 {
			s.closeFile(b.file)
		}
	}
	b.data.Store(nil)
	b.file = nil
	return data
}

func (s *Store) closeFile(f *file) {
	_ = f.Close() // Nothing in it is wanted.
	delete(s.files, f)
	if s.current == f {
		s.current = nil
	}
}

// Close releases the memory and disk space of all blobs.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for f := range s.files {
		s.closeFile(f)
	}
	for s.inMemory.Len() > 0 {
		b := s.inMemory.Back().Value.(*Blob)
		s.release(b)
		b.data.Store(nil)
	}
	s.budget.Close()
}
