package hfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"time"
)

const (
	// A Writer gathers from writeSize to maxWriteSize before it writes, the more the larger its file is.
	// Both are multiples of bytesPerChecksum.
	writeSize    = 256 << 10
	maxWriteSize = 2 << 20
	// All writes but the last are whole pages, which a local disk can take directly.
	pageSize = 4 << 10
)

// A Writer assembles blocks into a file. After an error, discard the file.
type Writer struct {
	out       io.Writer
	opts      Options
	pending   []byte
	checksums []byte // of the block being added
	err       error  // the first of out
	written   int64
	previous  map[string]int64 // by magic, the offset of the latest block

	entries     []indexEntry // data blocks that no leaf lists yet
	entriesSize int
	leaves      []indexEntry
	leafCounts  []int
	blocks      int

	first, last key
	trailer     trailer
	cellCounts
}

// NewWriter starts a file on w, for blocks that are encoded with the same options.
func NewWriter(w io.Writer, opts Options) (*Writer, error) {
	number, err := opts.resolve()
	if err != nil {
		return nil, err
	}
	return &Writer{out: w, opts: opts, previous: map[string]int64{}, trailer: trailer{codec: int64(number), levels: 1}}, nil
}

// WriteBlock appends a block, whose cells must follow all those written before.
func (w *Writer) WriteBlock(b Block) error {
	return w.WriteBlockFrom(b, bytes.NewReader(b.Data), len(b.Data))
}

// WriteBlockFrom is WriteBlock for a block whose Data, of so many bytes, is kept elsewhere.
func (w *Writer) WriteBlockFrom(b Block, data io.Reader, size int) error {
	if b.cells == 0 || size == 0 {
		return errors.New("an HFile block has no data")
	}
	if err := checkOrder(w.last, b.first); err != nil {
		return err
	}
	if w.entriesSize >= leafSize && len(w.entries) >= minLeafEntries {
		if err := w.writeLeaf(); err != nil {
			return err
		}
	}
	entry, err := w.add(dataMagic(w.opts.FastDiff), data, size, b.rawSize)
	if err != nil {
		return err
	}
	entry.key = b.first
	w.entries = append(w.entries, entry)
	w.entriesSize += entryOverhead + len(entry.key)
	if w.blocks == 0 {
		w.first = b.first
	}
	w.last = b.last
	w.trailer.lastBlock = entry.offset
	w.blocks++
	w.addCounts(b.cellCounts)
	if int64(len(w.pending)) < min(max(w.written/16, writeSize), maxWriteSize) {
		return nil
	}
	return w.flush()
}

// Size returns the bytes so far, and after Close the size of the file.
func (w *Writer) Size() int64 { return w.written + int64(len(w.pending)) }

// Rows returns the first and the last row, once there is a block.
func (w *Writer) Rows() (first, last []byte) { return w.first.row(), w.last.row() }

// Close writes the index and the trailer. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.cells == 0 {
		return cmp.Or(w.err, errors.New("an HFile without cells cannot be loaded"))
	}
	t := &w.trailer
	root, midKey := w.entries, []byte(nil)
	if len(w.leaves) > 0 {
		if err := w.writeLeaf(); err != nil {
			return err
		}
		root, midKey = w.leaves, w.midKey()
		t.levels = 2
	}
	index := append(appendRoot(nil, root), midKey...)
	rootBlock, rootErr := w.compressAndAdd(magicRoot, index)
	_, metaErr := w.compressAndAdd(magicRoot, nil) // the meta index must be there, though empty
	infoBlock, infoErr := w.compressAndAdd(magicFileInfo, appendFileInfo(nil, w.fileInfo()))
	if err := errors.Join(rootErr, metaErr, infoErr); err != nil {
		return err
	}
	t.rootIndex, t.fileInfo = rootBlock.offset, infoBlock.offset
	t.rootCount, t.cells = int64(len(root)), int64(w.cells)
	t.indexBytes += int64(len(index))
	t.rawBytes += trailerSize
	w.pending = t.appendTo(w.pending)
	return w.write(len(w.pending))
}

func (w *Writer) writeLeaf() error {
	payload := appendLeaf(nil, w.entries)
	leaf, err := w.compressAndAdd(magicLeaf, payload)
	leaf.key = w.entries[0].key
	w.leaves = append(w.leaves, leaf)
	w.leafCounts = append(w.leafCounts, len(w.entries))
	w.entries, w.entriesSize = w.entries[:0], 0
	w.trailer.indexBytes += int64(len(payload))
	return err
}

// midKey locates the middle data block, where HBase would split the file.
func (w *Writer) midKey() []byte {
	leaf, position := 0, (w.blocks-1)/2
	for ; position >= w.leafCounts[leaf]; leaf++ {
		position -= w.leafCounts[leaf]
	}
	return binary.BigEndian.AppendUint32(w.leaves[leaf].appendLocation(nil), uint32(position))
}

func (w *Writer) fileInfo() map[string][]byte {
	now := binary.BigEndian.AppendUint64(nil, uint64(time.Now().UnixMilli()))
	info := map[string][]byte{
		infoLastKey:                     w.last,
		"hfile.AVG_KEY_LEN":             binary.BigEndian.AppendUint32(nil, uint32(w.keyBytes/w.cells)),
		"hfile.AVG_VALUE_LEN":           binary.BigEndian.AppendUint32(nil, uint32(w.valueBytes/w.cells)),
		"hfile.CREATE_TIME_TS":          now,
		"BULKLOAD_TIMESTAMP":            now,
		"MAJOR_COMPACTION_KEY":          {0xff},
		"EXCLUDE_FROM_MINOR_COMPACTION": {0},
		"TIMERANGE":                     make([]byte, 2*timestampSize),
		"EARLIEST_PUT_TS":               make([]byte, timestampSize),
	}
	if w.opts.FastDiff {
		info[infoEncoding] = []byte("FAST_DIFF")
	}
	return info
}

func (w *Writer) compressAndAdd(magic string, payload []byte) (indexEntry, error) {
	stored, err := codecs[w.trailer.codec].codec.Compress(nil, payload)
	if err != nil {
		return indexEntry{}, err
	}
	return w.add(magic, bytes.NewReader(stored), len(stored), len(payload))
}

// add appends a block. A large one is written as it is read, writeSize bytes at a time.
func (w *Writer) add(magic string, stored io.Reader, size, rawSize int) (indexEntry, error) {
	offset := w.Size()
	previous, ok := w.previous[magic]
	if !ok {
		previous = -1
	}
	w.previous[magic] = offset
	start := len(w.pending)
	w.pending, w.checksums = appendHeader(w.pending, magic, size, rawSize, previous), w.checksums[:0]
	for left := headerSize + size; left > 0; left -= writeSize {
		filled, end := len(w.pending), start+min(left, writeSize)
		w.pending = slices.Grow(w.pending, end-filled)[:end]
		_, err := io.ReadFull(stored, w.pending[filled:])
		w.checksums = appendChecksums(w.checksums, w.pending[start:])
		if err == nil && left > writeSize {
			err = w.flush()
			start = len(w.pending)
		}
		if err != nil {
			return indexEntry{}, err
		}
	}
	w.pending = append(w.pending, w.checksums...)
	w.trailer.rawBytes += int64(headerSize + rawSize)
	return indexEntry{offset: offset, size: int(w.Size() - offset)}, nil
}

func (w *Writer) flush() error { return w.write(len(w.pending) &^ (pageSize - 1)) }

// write sends the first n pending bytes.
func (w *Writer) write(n int) error {
	if w.err == nil {
		_, w.err = w.out.Write(w.pending[:n])
	}
	w.written, w.pending = w.written+int64(n), append(w.pending[:0], w.pending[n:]...)
	return w.err
}

func dataMagic(fastDiff bool) string {
	if fastDiff {
		return magicEncodedData
	}
	return magicData
}
