package exec

import (
	"cmp"
	"encoding/binary"
	"unsafe"

	"kylin-go/internal/base/column"
	"kylin-go/internal/base/spill"
)

// A page is the stored form of a batch of flat vectors: the memory of their slices, each after its length.
// Only the process that wrote it reads it.
type page struct {
	*spill.Blob
	rows  int
	types []column.Type // A nil column has none.
}

// newPage returns a page that still lacks its blob, and appends the bytes for that to data.
func newPage(data []byte, b *column.Batch) (p page, _ []byte) {
	p = page{rows: b.Len, types: make([]column.Type, len(b.Columns))}
	for i, v := range b.Columns {
		if v != nil {
			p.types[i] = v.Type
			for _, part := range [][]byte{memoryOf(v.Ints), memoryOf(v.Wide), memoryOf(v.Floats), v.Data, memoryOf(v.Ends), memoryOf(v.Nulls)} {
				data = append(binary.AppendUvarint(data, uint64(len(part))), part...)
			}
		}
	}
	return p, data
}

// decode undoes newPage. It reuses the memory of b, which is empty or holds another page of the same spool.
func (p page) decode(b *column.Batch, data []byte) {
	b.Len, b.Columns = p.rows, column.Resize(b.Columns, len(p.types))
	for i, t := range p.types {
		if t != (column.Type{}) {
			v := cmp.Or(b.Columns[i], new(column.Vector))
			*v = column.Vector{Type: t, Ints: take(v.Ints, &data), Wide: take(v.Wide, &data), Floats: take(v.Floats, &data),
				Data: take(v.Data, &data), Ends: take(v.Ends, &data), Nulls: take(v.Nulls, &data)}
			b.Columns[i] = v
		}
	}
}

type element interface {
	bool | byte | int | int64 | float64
}

func memoryOf[T element](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(s[0])))
}

// take copies the next slice out of data, into the memory of s.
func take[T element](s []T, data *[]byte) []T {
	size, n := binary.Uvarint(*data)
	s = column.Resize(s, int(size)/int(unsafe.Sizeof(s[0])))
	*data = (*data)[n+copy(memoryOf(s), (*data)[n:]):]
	return s
}
