package spill

import (
	"bytes"
	"sync"
)

// spares has the memory of small recycled blobs, by their size in steps. A stream of those, such as a file's
// blocks, then leaves no garbage. Large blobs vary too much in size to find a fit.
var spares [64]sync.Pool

const spareStep = 1 << 10

func stepsOf(data []byte) int { return (len(data) + spareStep - 1) / spareStep }

// clone copies data, into recycled memory if there is some.
func clone(data []byte) *[]byte {
	if steps := stepsOf(data); steps < len(spares) {
		if spare, ok := spares[steps].Get().(*[]byte); ok {
			*spare = append((*spare)[:0], data...)
			return spare
		}
	}
	return new(bytes.Clone(data))
}

// Recycle is Free for a blob of which nothing that Read returned is still in use.
func (b *Blob) Recycle() {
	if data := b.free(); data != nil && stepsOf(*data) < len(spares) {
		spares[stepsOf(*data)].Put(data)
	}
}
