package hfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// A Block is a run of cells, encoded and compressed, that can go anywhere in a file.
type Block struct {
	// Data is the stored payload, without the header and checksums. A caller may keep it elsewhere until it is written.
	Data []byte

	first, last key
	rawSize     int
	cellCounts
}

// cellCounts are kept for the trailer and file info.
type cellCounts struct{ cells, keyBytes, valueBytes int }

func (c *cellCounts) addCounts(other cellCounts) {
	c.cells += other.cells
	c.keyBytes += other.keyBytes
	c.valueBytes += other.valueBytes
}

// plainSize is the size of the cells without FAST_DIFF.
func (c cellCounts) plainSize() int { return c.cells*cellOverhead + c.keyBytes + c.valueBytes }

// An Encoder cuts ascending cells into blocks.
type Encoder struct {
	opts Options
	emit func(Block) error

	raw               []byte
	first, last, next key
	lastValue         []byte // within raw or runValue
	runValue          []byte
	run               run
	compressor
	cellCounts
}

// NewEncoder returns an encoder that hands each block to emit, which must copy Data to keep it.
func NewEncoder(opts Options, emit func(Block) error) (*Encoder, error) {
	number, err := opts.resolve()
	if err != nil {
		return nil, err
	}
	return &Encoder{opts: opts, compressor: compressor{codec: codecs[number].codec}, emit: emit}, nil
}

// Add appends a cell, which must follow the one before by row and then by qualifier.
func (e *Encoder) Add(row, qualifier, value []byte) error {
	if len(row) == 0 || len(row) > maxRowSize {
		return fmt.Errorf("a row key of %d bytes: HBase takes 1 to %d", len(row), maxRowSize)
	}
	e.next = appendKey(e.next[:0], row, e.opts.Family, qualifier)
	if err := checkOrder(e.last, e.next); err != nil {
		return err
	}
	if e.plainSize() >= e.opts.BlockSize {
		if err := e.endBlock(); err != nil {
			return err
		}
	}
	if e.plainSize()+len(e.next)+len(value) > maxBlockSize {
		return fmt.Errorf("row %x: a value of %d bytes is too large for an HFile block", row, len(value))
	}
	if e.cells == 0 {
		e.first = bytes.Clone(e.next)
	}
	differs := true
	if e.opts.FastDiff {
		differs = e.appendDiff(e.next, value)
	} else {
		e.raw = binary.BigEndian.AppendUint64(e.raw, uint64(len(e.next))<<32|uint64(len(value)))
		e.raw = append(e.raw, e.next...)
	}
	e.last, e.next = e.next, e.last
	e.addCounts(cellCounts{1, len(e.last), len(value)})
	switch {
	case !differs:
	case len(value) > max(largeValue, e.opts.BlockSize):
		return e.endBlockWith(value)
	default:
		e.raw = append(e.raw, value...)
		e.lastValue = e.raw[len(e.raw)-len(value):]
	}
	return nil
}

// Rows are rows of one width with one cell each. Spare capacity of 32 bytes in Keys
// and Values makes their last rows as fast as the others.
type Rows struct {
	Keys      []byte // back to back
	Width     int
	Qualifier []byte
	// Row i has the value Values[Start[i]:End[i]].
	Values     []byte
	Start, End []int
	// LongNumbers may list, for each number of 8 bytes or more that the values have, where it ends in each row.
	// That only makes compression faster.
	LongNumbers [][]int
}

// AddRows is a faster Add for many rows.
func (e *Encoder) AddRows(r Rows) error {
	for i := 0; i < len(r.Start); i++ {
		if err := e.Add(r.Keys[i*r.Width:][:r.Width], r.Qualifier, r.Values[r.Start[i]:r.End[i]]); err != nil {
			return err
		}
		if e.opts.FastDiff && e.cells > 0 {
			i = e.appendRun(&r, i)
		}
	}
	return nil
}

// Flush ends the current block. The next cell starts a new run, and may have any key.
func (e *Encoder) Flush() error {
	err := e.endBlock()
	e.last = e.last[:0]
	return err
}

func (e *Encoder) endBlock() (err error) {
	if e.cells == 0 {
		return nil
	}
	block := e.nextBlock()
	if block.Data, err = e.compress(block.Data); err != nil {
		return err
	}
	return e.emit(block)
}

// largeValue is the size above which a value stays out of the encoder's buffers, which would keep its memory.
// It is a multiple of what codecs compress at a time.
const largeValue = 1 << 20

// endBlockWith ends the block with the value of its last cell.
func (e *Encoder) endBlockWith(value []byte) (err error) {
	aligned := -len(e.raw) & (largeValue - 1) // The codec then cuts the block as if it were in one part.
	e.raw, value = append(e.raw, value[:aligned]...), value[aligned:]
	block := e.nextBlock()
	block.rawSize, e.hints = block.rawSize+len(value), e.hints[:0]
	if block.Data, err = e.codec.Compress(nil, block.Data, value); err != nil {
		return err
	}
	return e.emit(block)
}

// nextBlock takes the cells so far, as a block that is yet to be compressed.
func (e *Encoder) nextBlock() Block {
	if e.opts.FastDiff {
		binary.BigEndian.PutUint32(e.raw[2:], uint32(e.plainSize()))
	}
	block := Block{Data: e.raw, first: e.first, last: bytes.Clone(e.last), rawSize: len(e.raw), cellCounts: e.cellCounts}
	e.raw, e.cellCounts = e.raw[:0], cellCounts{}
	return block
}
