package hfile

import (
	"bytes"
	"fmt"
	"slices"

	"kylin-go/internal/hadoop/javaio"
)

// A Scanner steps through a file's cells in order. What it returns is valid until it moves.
type Scanner struct {
	r     *Reader
	err   error
	block blockBuffer
	next  int64  // the offset of the block to read when rest is used up
	rest  []byte // the cells of block that are still to come

	key   key // empty before a block's first cell
	value []byte
	tags  tagSkipper
	spare key // FAST_DIFF rebuilds keys in place, in key; this keeps the buffer

	skipped Run // a buffer for the cells that Seek passes

	index   blockBuffer // the latest block of the index below its root
	entries []indexEntry
}

// NewScanner returns a scanner that is before the first cell.
func (r *Reader) NewScanner() *Scanner { return &Scanner{r: r} }

// SetHold has the scanner call hold with the memory that it needs, before it reads each block. An error ends the scan.
func (s *Scanner) SetHold(hold func(size int) error) { s.block.hold = hold }

// Next moves to the next cell. It returns false at the end, and after an error.
func (s *Scanner) Next() bool {
	for len(s.rest) == 0 {
		if s.err != nil || s.next >= s.r.trailer.rootIndex {
			s.key = nil
			return false
		}
		s.err = s.enter(s.next)
	}
	var ok bool
	if s.r.fastDiff {
		ok = s.decodeDiff()
	} else {
		ok = s.decodePlain()
	}
	switch {
	case !ok:
		s.err = corrupt("block at offset %d: bad cell", s.block.offset)
	case s.key[len(s.key)-1] != typePut:
		s.err = fmt.Errorf("row %x has a delete marker, which only HBase can apply", s.Row())
	default:
		return true
	}
	s.rest = nil
	return false
}

// Seek moves, forwards or backwards, to the first cell whose row is at least row. It
// returns false if there is none, and after an error.
func (s *Scanner) Seek(row []byte) bool {
	if s.err != nil || len(s.r.root) == 0 {
		return false
	}
	offset, err := s.find(row)
	if err == nil && (offset != s.block.offset || len(s.key) == 0 || bytes.Compare(s.Row(), row) >= 0) {
		if err = s.r.readKind(&s.block, offset, dataMagic(s.r.fastDiff)); err == nil {
			err = s.enter(offset)
		}
	}
	if err != nil {
		s.err = err
		s.rest = nil
	}
	for s.Next() {
		if bytes.Compare(s.Row(), row) >= 0 {
			return true
		}
		s.skipped = Run{s.skipped.Keys[:0], s.skipped.Values[:0], s.skipped.Ends[:0]}
		s.AppendRun(&s.skipped, row, 128) // It is several times as fast as Next.
	}
	return false
}

// Row returns the current cell's row.
func (s *Scanner) Row() []byte { return s.key.row() }

// Qualifier returns the current cell's qualifier.
func (s *Scanner) Qualifier() []byte { return s.key.qualifier() }

// Value returns the current cell's value.
func (s *Scanner) Value() []byte { return s.value }

// Err returns the error that stopped the scanner, if any.
func (s *Scanner) Err() error { return s.err }

// find walks down the index to the first data block that may hold row or a later one.
func (s *Scanner) find(row []byte) (int64, error) {
	offset := childFor(s.r.root, row)
	for level := s.r.trailer.levels; level > 1; level-- {
		magic := magicLeaf
		if level > 2 {
			magic = magicIntermediate
		}
		if s.index.end == 0 || s.index.offset != offset {
			err := s.r.readKind(&s.index, offset, magic)
			if err != nil {
				return 0, err
			}
			if s.entries, err = parseLeaf(s.entries, s.index.payload); err != nil {
				return 0, corrupt("index block at offset %d: %w", offset, err)
			}
		}
		offset = childFor(s.entries, row)
	}
	return offset, nil
}

// enter goes to the start of the block at offset. Index and Bloom filter blocks have no cells.
func (s *Scanner) enter(offset int64) error {
	if err := s.r.read(&s.block, offset); err != nil {
		return err
	}
	s.next, s.key, s.rest, s.tags.table = s.block.end, nil, nil, s.tags.table[:0]
	switch payload := s.block.payload; s.block.magic {
	case dataMagic(!s.r.fastDiff):
		return corrupt("block at offset %d is not encoded as the file info says", offset)
	case magicData:
		s.rest = payload
	case magicEncodedData:
		if len(payload) < fastDiffHeaderSize || payload[0] != 0 || payload[1] != fastDiffID {
			return corrupt("block at offset %d is not FAST_DIFF", offset)
		}
		s.rest = payload[fastDiffHeaderSize:]
	}
	return nil
}

// A Run holds cells of one qualifier whose rows have one width.
type Run struct {
	// Keys holds the rows end to end, and Values their values. Value i ends at Ends[i].
	Keys, Values []byte
	Ends         []int
}

// A window holds any short cell, and needs no bounds checks for an index of 8 bits.
type window [256 + stride]byte

// AppendRun is the hot loop of a scan. It advances over up to n cells after the current one, and adds them to a run.
// It takes only a cube's usual cells: short ones with the same one-byte qualifier, in ascending rows of one width
// below stop. Next reads any other. The current row must be below stop, unless that is empty.
func (s *Scanner) AppendRun(run *Run, stop []byte, n int) {
	const (
		usualFlags = sameKeySize | sameType | timestampMask
		keyReach   = 2 * stride // Short fields are moved without a call, by overshooting.
	)
	in, k := s.rest, s.key
	if len(k) == 0 || !s.r.fastDiff || s.r.hasTags || s.r.hasSequence || len(k.qualifier()) != 1 {
		return
	}
	row, qualifier, timestampByte := k.row(), k.qualifier()[0], k[len(k)-2]
	width, value, size := len(row), s.value, len(s.value)
	// The current row is below stop because of one byte. Any row that shares the bytes up to that one is below stop too.
	leastShared := 0
	if len(stop) > 0 {
		leastShared = javaio.CommonPrefix(row, stop) + 1
	}
	n = min(n, len(in)/5)
	if n <= 0 || width > shortField || size >= 0x80 {
		return
	}
	keyAt, valueAt, taken := len(run.Keys), len(run.Values), len(run.Ends)
	keys, values := spare(run.Keys, n*width+2*keyReach), spare(run.Values, min(len(in), n*(size+4))+0x80)
	ends := spare(run.Ends, n)[:taken+n]
	last := keys[keyAt:]
	copy(last, row)
	at := 0
	for ; taken < len(ends) && at+len(window{}) <= len(in) && valueAt+0x80 <= len(values); taken++ {
		w := (*window)(in[at:])
		flags, next, i := w[0], size, uint8(1)
		if flags&sameValueSize == 0 {
			next, i = int(w[1]), 2
		}
		shared := int(w[i]) - rowLenSize
		i++
		tail := i + uint8(width-shared)
		if flags&usualFlags != usualFlags || next >= 0x80 || shared < leastShared || shared >= width || w[i] <= last[shared] ||
			w[tail] != qualifier || w[tail+1] != timestampByte || flags&sameValue != 0 && next != size {
			break
		}
		key := keys[keyAt:]
		if width <= keyReach && width-shared <= stride {
			*(*[keyReach]byte)(key) = [keyReach]byte(last)
			*(*[stride]byte)(key[shared:]) = [stride]byte(w[i:])
		} else {
			copy(key, last[:shared])
			copy(key[shared:width], w[i:])
		}
		at += int(tail) + 2
		size = next
		if flags&sameValue == 0 {
			value, at = in[at:], at+size
		}
		if size <= stride && len(value) >= stride {
			*(*[stride]byte)(values[valueAt:]) = [stride]byte(value)
		} else {
			copy(values[valueAt:], value[:size])
		}
		last, keyAt, valueAt = key, keyAt+width, valueAt+size
		ends[taken] = valueAt
	}
	copy(row, last)
	s.rest, s.value = in[at:], value[:size]
	run.Keys, run.Values, run.Ends = keys[:keyAt], values[:valueAt], ends[:taken]
}

// spare returns all the memory of s, with room for n more elements.
func spare[T any](s []T, n int) []T {
	s = slices.Grow(s, n)
	return s[:cap(s)]
}
