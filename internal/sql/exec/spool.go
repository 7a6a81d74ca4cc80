package exec

import (
	"cmp"
	"context"
	"sync"

	"kylin-go/internal/base/column"
	"kylin-go/internal/base/hashtable"
	"kylin-go/internal/base/memory"
	"kylin-go/internal/base/spill"
)

// A flatRows gathers rows in flat vectors. A column that is nil in the batches stays nil.
type flatRows struct{ column.Batch }

func (f *flatRows) add(b *column.Batch) {
	if f.Columns == nil {
		f.Columns = make([]*column.Vector, len(b.Columns))
	}
	for i, v := range b.Columns {
		if v != nil {
			f.Columns[i] = cmp.Or(f.Columns[i], column.New(v.Type))
			f.Columns[i].AppendAll(v)
		}
	}
	f.Len += b.Len
}

func (f *flatRows) reset() {
	f.Len = 0
	for _, v := range f.Columns {
		if v != nil {
			v.Reset(v.Type)
		}
	}
}

func (f *flatRows) size() (size int64) {
	for _, v := range f.Columns {
		if v != nil {
			size += v.Size()
		}
	}
	return size
}

// used is size without the spare capacity.
func (f *flatRows) used() (size int) {
	for _, v := range f.Columns {
		if v != nil {
			size += len(v.Data) + 8*f.Len
		}
	}
	return size
}

// A store opens its spill.Store on first use, since most queries need no temporary folder.
type store struct {
	*spill.Store
	budget *memory.Budget
	dir    func() (string, error)
	once   sync.Once
	err    error
}

func (s *store) put(data []byte) (*spill.Blob, error) {
	s.once.Do(func() {
		var dir string
		if dir, s.err = s.dir(); s.err == nil {
			s.Store = spill.NewStore(s.budget, dir)
		}
	})
	if s.err != nil {
		return nil, s.err
	}
	return s.Put(data)
}

// A spool keeps rows for later, in order and in pages that the store may move to disk.
type spool struct {
	store   *store
	reread  bool // pages are kept once they are read
	pages   []page
	pending flatRows
	buffer  []byte
}

const pageBytes = 64 << 10

func (s *spool) add(b *column.Batch) error {
	if b.Len == 0 {
		return nil
	}
	if s.pending.add(b); s.pending.Len < column.BatchRows && s.pending.used() < pageBytes {
		return nil
	}
	return s.writePage()
}

// flush ends the adding of rows.
func (s *spool) flush() error {
	err := s.writePage()
	s.pending, s.buffer = flatRows{}, nil
	return err
}

func (s *spool) writePage() error {
	if s.pending.Len == 0 {
		return nil
	}
	var p page
	p, s.buffer = newPage(s.buffer[:0], &s.pending.Batch)
	var err error
	if p.Blob, err = s.store.put(s.buffer); err != nil {
		return err
	}
	s.pages = append(s.pages, p)
	s.pending.reset()
	return nil
}

// read makes b hold page i of a spool that has been flushed.
func (s *spool) read(b *column.Batch, i int) error {
	data, err := s.pages[i].Read(0, s.pages[i].Size, new([]byte))
	if err == nil {
		s.pages[i].decode(b, data)
	}
	if !s.reread {
		s.pages[i].Free()
	}
	return err
}

func (s *spool) each(ctx context.Context, yield Sink) error {
	if err := s.flush(); err != nil {
		return err
	}
	b := new(column.Batch)
	for i := range s.pages {
		err := cmp.Or(ctx.Err(), s.read(b, i))
		if err == nil {
			err = yield(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *spool) free() {
	for _, p := range s.pages {
		p.Free()
	}
}

const fanOut = 16

// A partitioner divides rows among spools, so that equal keys meet in one.
type partitioner struct {
	seed   uint64 // differs each time that the same rows are divided
	spools [fanOut]spool
	picker Picker
}

func newPartitioner(store *store, seed uint64) *partitioner {
	p := &partitioner{seed: seed}
	for i := range p.spools {
		p.spools[i].store = store
	}
	return p
}

func (p *partitioner) add(b *column.Batch, keys []*column.Vector) error {
	hashes, own := make([]uint64, b.Len), make([]int32, b.Len)
	for _, v := range keys {
		v = v.Flat(new(column.Vector))
		v.Hash(own)
		for i, hash := range own {
			if v.IsNull(i) {
				hash = 0
			}
			hashes[i] = hashtable.Mix(hashes[i] + p.seed + uint64(hash))
		}
	}
	var rows [fanOut][]int32
	for i, hash := range hashes {
		part := hash >> 32 % fanOut
		rows[part] = append(rows[part], int32(i))
	}
	for part := range rows {
		if err := p.spools[part].add(p.picker.Pick(b, rows[part])); err != nil {
			return err
		}
	}
	return nil
}
