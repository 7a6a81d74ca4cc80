package cubing

import (
	"slices"
	"unsafe"

	"kylin-go/cubing/aggregate"
	"kylin-go/cubing/block"
	"kylin-go/cubing/coding"
	"kylin-go/cubing/rowkey"
	"kylin-go/internal/base/column"
)

// batchSize is the unpacked size of the rows that are encoded at a time: a little more than a page's.
const batchSize = maxTaskSize / pagesPerTask * 9 / 8

// A keyEncoder turns a cuboid's packed keys into Kylin's, and into their hashes for the statistics.
type keyEncoder struct {
	*layout
	offsets []int // Of each column in a key.
	length  int
	spans   []span
}

// A span is columns that are encoded together: one, or several small neighbours with a table.
type span struct {
	field  // The last.
	offset int
	table  []encoded // By the columns' packed bits.
}

type encoded struct {
	codes [8]byte
	hash  uint64
}

// tableBits keeps a span's table in a core's own cache.
const tableBits = 13

func newKeyEncoder(l *layout) *keyEncoder {
	k := &keyEncoder{layout: l, length: rowkey.PrefixSize}
	for _, f := range l.fields {
		k.offsets = append(k.offsets, k.length)
		k.length += f.Width
	}
	return k
}

// buildTables must precede encode. It makes only the tables that pay off for that many rows.
// The last columns choose first, since the others often stay the same throughout a batch.
func (k *keyEncoder) buildTables(rows int64) {
	for lo, hi := len(k.fields), len(k.fields); hi > 0; hi = lo {
		s, bits, width := span{field: k.fields[hi-1]}, 0, 0
		for ; lo > 0 && k.fields[lo-1].word == s.word; lo-- {
			f := k.fields[lo-1]
			if bits+f.Bits > tableBits || width+f.Width > 8 || rows < 32<<(bits+f.Bits) {
				break
			}
			bits, width = bits+f.Bits, width+f.Width
		}
		if lo == hi {
			lo--
		} else {
			s.table = makeTable(k.fields[lo:hi], bits)
		}
		s.offset = k.offsets[lo]
		k.spans = slices.Insert(k.spans, 0, s)
	}
}

func makeTable(fields []field, bits int) []encoded {
	table := make([]encoded, 1<<bits)
	ranks, hashes := make([]uint64, len(table)), make([]uint64, len(table))
	offset := 0
	for _, f := range fields {
		bits -= f.Bits
		for i := range ranks {
			ranks[i] = min(uint64(i)>>bits&(1<<f.Bits-1), uint64(f.Count())-1) // Others never occur.
			f.Append(table[i].codes[:offset], ranks[i])
		}
		f.AddHashes(hashes, ranks, 0, new(coding.HashScratch))
		offset += f.Width
	}
	for i, hash := range hashes {
		table[i].hash = hash
	}
	return table
}

// encode fills the worker's rows.Keys and hashes from rows lo to hi of its block, which ascend.
// It returns what is yet to be added to each hash.
func (k *keyEncoder) encode(w *worker, lo, hi int, prefix []byte) (commonHash uint64) {
	// The spans that are the same in all rows are encoded once, as the rest of the prefix.
	varying, head := k.spans, k.length
	for len(varying) > 0 && varying[0].isSame(&w.in, lo, hi-1) {
		varying = varying[1:]
	}
	if len(varying) > 0 {
		head = varying[0].offset
	}
	k.putSpans(w, k.spans[:len(k.spans)-len(varying)], lo, lo+1)
	commonHash = w.hashes[0]
	w.keyHead = append(append(w.keyHead[:0], prefix...), w.rows.Keys[len(prefix):head]...)
	k.putSpans(w, varying, lo, hi)
	// The prefixes come last, since a key's last column runs over into the next.
	for at := 0; at < head; at += 16 {
		from := min(at, head-8)
		stamp(w.rows.Keys[from:], k.length, w.keyHead[from:min(at+16, head)])
	}
	return commonHash
}

// isSame reports whether two rows agree up to the end of the span.
func (s *span) isSame(b *block.Block, i, j int) bool {
	last := b.Keys[s.word]
	return (last[i]^last[j])>>s.shift == 0 && !slices.ContainsFunc(b.Keys[:s.word], func(words []uint64) bool { return words[i] != words[j] })
}

func (k *keyEncoder) putSpans(w *worker, spans []span, lo, hi int) {
	keys := k.resize(&w.rows, hi-lo)
	w.hashes = column.Resize(w.hashes, hi-lo)
	clear(w.hashes)
	for _, s := range spans {
		if words := w.in.Keys[s.word][lo:hi]; s.table != nil {
			s.lookUp(keys[s.offset:], k.length, w.hashes, words)
		} else {
			s.Put(keys[s.offset:], k.length, words, s.shift)
			s.AddHashes(w.hashes, words, s.shift, &w.hashScratch)
		}
	}
}

// stamp copies 8 to 16 bytes to every stride of dst.
//
//go:noinline
func stamp(dst []byte, stride int, text []byte) {
	first, last, size := [8]byte(text), [8]byte(text[len(text)-8:]), len(text)
	start := unsafe.Pointer(&dst[0])
	for at, end := 0, len(dst)-size; at <= end; at += stride {
		*(*[8]byte)(unsafe.Add(start, at)), *(*[8]byte)(unsafe.Add(start, at+size-8)) = first, last
	}
}

// lookUp would run out of registers inside its caller.
//
//go:noinline
func (s *span) lookUp(dst []byte, stride int, hashes, words []uint64) {
	table, mask, shift := unsafe.Pointer(&s.table[0]), uint64(len(s.table)-1), s.shift&63
	key := unsafe.Pointer(&dst[:len(words)*stride+8][0]) // One check spares a third of the loop.
	for i, word := range words[:len(hashes)] {
		e := (*encoded)(unsafe.Add(table, word>>shift&mask*uint64(unsafe.Sizeof(encoded{}))))
		*(*[8]byte)(key) = e.codes
		hashes[i] += e.hash
		key = unsafe.Add(key, stride)
	}
}

// encodePart writes only the columns that start within [from, to), and needs no tables.
func (k *keyEncoder) encodePart(w *worker, lo, hi, from, to int) {
	keys := k.resize(&w.rows, hi-lo)
	for i, f := range k.fields {
		if from <= k.offsets[i] && k.offsets[i] < to {
			f.Put(keys[k.offsets[i]:], k.length, w.in.Keys[f.word][lo:hi], f.shift)
		}
	}
}

// resize gives rows n keys, and returns them with their spare capacity.
func (k *keyEncoder) resize(rows *Rows, n int) []byte {
	keys := column.Resize(rows.Keys, (n+1)*k.length+aggregate.Spare)
	rows.Len, rows.KeyLen, rows.Keys = n, k.length, keys[:n*k.length]
	return keys
}
