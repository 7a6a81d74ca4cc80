package scan

import (
	"context"
	"encoding/binary"
	"math/bits"

	"kylin-go/cubing/rowkey"
	"kylin-go/hbase"
	"kylin-go/internal/base/column"
	"kylin-go/internal/hadoop/javaio"
)

// A sieve is a bitmap of the codes that one row key column can have in a wanted row. It drops the rows
// that key ranges cannot skip, before anything of them is decoded. It may let other codes pass too.
type sieve struct {
	end   int    // of the column, in a key
	mask  uint64 // leaves the column's code of the 8 bytes before end
	low   uint64
	shift int // a bit stands for 2^shift codes
	words []uint64
}

// sieveBits is the logarithm of the most bits in a sieve, which should stay in the processor's cache.
const sieveBits = 23

// newSieve returns a sieve that nothing passes yet, with room for the codes from low to high.
func newSieve(offset, width int, low, high uint64) *sieve {
	s := &sieve{end: offset + width, mask: 1<<(8*width) - 1, low: low, shift: max(bits.Len64(high-low)-sieveBits, 0)}
	s.words = make([]uint64, (high-low)>>s.shift/64+2) // The last stays empty, for the codes outside.
	return s
}

// allow lets the codes from low to high pass.
func (s *sieve) allow(low, high uint64) {
	for bit, last := (low-s.low)>>s.shift, (high-s.low)>>s.shift; bit <= last; {
		n := min(64-bit%64, last-bit+1)
		s.words[bit/64] |= (1<<n - 1) << (bit % 64)
		bit += n
	}
}

// keep returns those of some rows that pass, in the same memory.
func (s *sieve) keep(stored *hbase.Rows, rows []int32) []int32 {
	keys, keyLen := stored.Keys[s.end-8:], stored.KeyLen // The shard and cuboid come first, so there is room.
	mask, low, shift, words, n := s.mask, s.low, s.shift&63, s.words, 0
	for _, row := range rows {
		at := int(row) * keyLen
		bit := (binary.BigEndian.Uint64(keys[at:at+8])&mask - low) >> shift
		rows[n] = row
		n += int(words[min(bit/64, uint64(len(words)-1))] >> (bit % 64) & 1)
	}
	return rows[:n]
}

// makeSieves returns a sieve for each condition on a column whose codes are known without much work.
func (src *source) makeSieves(ctx context.Context) (sieves []*sieve, err error) {
	for _, k := range src.Cube.KeyIndexes(src.Cuboid) {
		key := src.Cube.RowKey[k]
		codec := src.codecs[key.Column]
		_, bounded := src.values[key.Column]
		codes, known := src.codes[key.Column]
		if !src.restricts(key.Column) || codec.Width > 8 || isLarge(codec) && !bounded && !known {
			continue
		}
		if lists := src.manyValues[key.Column]; lists != nil && codec.Encoding.IsArithmetic() {
			for _, values := range lists {
				sieves = append(sieves, sieveOfValues(src.offsets[k], codec.Encoding, values))
			}
			continue
		}
		if !known {
			if codes, err = src.codeRanges(ctx, key); err != nil {
				return nil, err
			}
		}
		if len(codes) > 0 {
			s := newSieve(src.offsets[k], codec.Width, javaio.Uint(codes[0].low), javaio.Uint(codes[len(codes)-1].high))
			for _, c := range codes {
				s.allow(javaio.Uint(c.low), javaio.Uint(c.high))
			}
			sieves = append(sieves, s)
		}
	}
	return sieves, nil
}

// sieveOfValues takes a flat vector that is not empty.
func sieveOfValues(offset int, e rowkey.Encoding, values *column.Vector) *sieve {
	codes := make([]uint64, values.Len())
	_, _ = e.Codes(codes, values) // A value that the encoding cannot hold only lets another pass.
	low, high := e.NullCode(), uint64(0)
	for i := range codes {
		codes[i] &= e.NullCode()
		low, high = min(low, codes[i]), max(high, codes[i])
	}
	s := newSieve(offset, e.Width(), low, high)
	for _, code := range codes {
		s.allow(code, code)
	}
	return s
}

// A sifter applies a segment's sieves. It belongs to one goroutine.
type sifter struct {
	src    *source
	pauses []int // by sieve: the batches for which it is left out
	rows   []int32
	kept   hbase.Rows
}

// sift serves as segment.Request.Sift. A short scan is not worth making sieves for, and one that is counted needs all its rows.
func (f *sifter) sift(stored *hbase.Rows) (*hbase.Rows, error) {
	if f.src.scan.RowsRead.Add(int64(stored.Len)) < f.src.PartRows/16 || f.src.scan.total != nil {
		return stored, nil
	}
	sieves, err := f.src.sieves()
	if err != nil || len(sieves) == 0 {
		return stored, err
	}
	if f.pauses == nil {
		f.pauses = make([]int, len(sieves))
	}
	f.rows = column.Resize(f.rows, stored.Len)
	for i := range f.rows {
		f.rows[i] = int32(i)
	}
	for i, s := range sieves {
		if f.pauses[i]--; f.pauses[i] >= 0 {
			continue
		}
		before := len(f.rows)
		if f.rows = s.keep(stored, f.rows); len(f.rows) > before/2 {
			f.pauses[i] = 8
		}
	}
	if len(f.rows) > stored.Len/2 { // Copying them would cost more than it saves.
		return stored, nil
	}
	return f.pick(stored), nil
}

func (f *sifter) pick(stored *hbase.Rows) *hbase.Rows {
	kept := &f.kept
	kept.Len, kept.KeyLen, kept.Keys = len(f.rows), stored.KeyLen, kept.Keys[:0]
	for _, row := range f.rows {
		kept.Keys = append(kept.Keys, stored.Key(int(row))...)
	}
	kept.Cells = column.Resize(kept.Cells, len(stored.Cells))
	for i := range kept.Cells {
		kept.Cells[i].Reset(stored.Cells[i].Type)
		kept.Cells[i].AppendRows(&stored.Cells[i], f.rows)
	}
	return kept
}
