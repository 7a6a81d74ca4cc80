package flattable

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/xitongsys/parquet-go/common"
	"github.com/xitongsys/parquet-go/compress"
	"github.com/xitongsys/parquet-go/layout"
	"github.com/xitongsys/parquet-go/parquet"

	"kylin-go/internal/base/column"
	"kylin-go/metadata"
)

// A columnWriter encodes the data pages of one column. Before compression a page is
//
//	| size of levels: 4 B | levels: 0 for NULL, else 1 | values, or their bit width: 1 B and codes |
//
// Strings are written as codes until their dictionary is full, and plainly for the rest of the file.
// All row groups share the dictionary, so that a joined table's values are looked up once.
type columnWriter struct {
	file   *fileWriter
	schema *parquet.SchemaElement
	path   string // the library's name for the column

	dict     *column.Set // nil if this row group has no codes
	dictFull bool

	// The open page. Booleans are gathered in codes.
	levels, values []byte
	codes          []int32
}

// addPlain adds the values of v from row lo up to hi.
func (c *columnWriter) addPlain(v *column.Vector, lo, hi int) {
	levels, values, le := c.levels, c.values, binary.LittleEndian
	for row := lo; row < hi; row++ {
		flat, i := v.At(row)
		if flat == nil {
			levels = append(levels, 0)
			continue
		}
		levels = append(levels, 1)
		switch flat.Type.Kind {
		case column.Boolean:
			c.codes = append(c.codes, int32(flat.Ints[i]))
		case column.TinyInt, column.SmallInt, column.Int, column.Date:
			values = le.AppendUint32(values, uint32(flat.Ints[i]))
		case column.BigInt:
			values = le.AppendUint64(values, uint64(flat.Ints[i]))
		case column.Float:
			values = le.AppendUint32(values, math.Float32bits(float32(flat.Floats[i])))
		case column.Double:
			values = le.AppendUint64(values, math.Float64bits(flat.Floats[i]))
		case column.Decimal:
			var raw [16]byte
			x := flat.Decimal(i)
			binary.BigEndian.PutUint64(raw[:], uint64(x.Hi))
			binary.BigEndian.PutUint64(raw[8:], x.Lo)
			values = append(values, raw[16-*c.schema.TypeLength:]...)
		case column.Timestamp:
			const julianEpoch = 2440588
			t := flat.Time(i)
			midnight := t.Truncate(24 * time.Hour)
			values = le.AppendUint64(values, uint64(t.Sub(midnight)))
			values = le.AppendUint32(values, uint32(midnight.UnixMilli()/metadata.Day+julianEpoch))
		default:
			text := flat.Bytes(i)
			values = append(le.AppendUint32(values, uint32(len(text))), text...)
		}
	}
	c.levels, c.values = levels, values
}

// addCodes adds rows by their numbers in the dictionary, which are negative for NULL.
func (c *columnWriter) addCodes(codes []int32) {
	levels, present := c.levels, c.codes
	for _, code := range codes {
		if code < 0 {
			levels = append(levels, 0)
		} else {
			levels, present = append(levels, 1), append(present, code)
		}
	}
	c.levels, c.codes = levels, present
}

func (c *columnWriter) writesCodes() bool { return c.dict != nil && !c.dictFull }

// openBytes is the size of the open page in memory.
func (c *columnWriter) openBytes() int { return len(c.levels) + len(c.values) + 4*len(c.codes) }

// endPage hands the open page to the library, which keeps it until the row group ends.
func (c *columnWriter) endPage(ctx context.Context) error {
	if len(c.levels) == 0 {
		return nil
	}
	body, encoding, err := c.encode()
	if err != nil {
		return err
	}
	f := c.file
	compressed := compress.Compress(body, f.lib.CompressionType)
	header := &parquet.PageHeader{Type: parquet.PageType_DATA_PAGE, UncompressedPageSize: int32(len(body)), CompressedPageSize: int32(len(compressed)),
		DataPageHeader: &parquet.DataPageHeader{NumValues: int32(len(c.levels)), Encoding: encoding,
			DefinitionLevelEncoding: parquet.Encoding_RLE, RepetitionLevelEncoding: parquet.Encoding_RLE}}
	head, err := f.thrift.Write(ctx, header)
	if err != nil {
		return err
	}
	page := &layout.Page{Header: header, RawData: slices.Concat(head, compressed), CompressType: f.lib.CompressionType,
		Schema: c.schema, Path: common.StrToPath(c.path), Info: &common.Tag{Encoding: encoding, OmitStats: true},
		NullCount: new(int64(bytes.Count(c.levels, []byte{0})))}
	f.lib.PagesMapBuf[c.path] = append(f.lib.PagesMapBuf[c.path], page)
	f.groupBytes += len(page.RawData) + pageOverhead

	c.levels, c.values, c.codes = c.levels[:0], c.values[:0], c.codes[:0]
	if cap(c.values) > 2*f.pageBytes { // Every column in turn may have a few long strings.
		c.values = nil
	}
	return nil
}

// encode returns the open page before compression. It is valid until the file's next page.
func (c *columnWriter) encode() (body []byte, encoding parquet.Encoding, err error) {
	f := c.file
	if f.runs, err = (&rle.Encoding{BitWidth: 1}).EncodeLevels(f.runs, c.levels); err != nil {
		return nil, 0, err
	}
	body = append(binary.LittleEndian.AppendUint32(f.body[:0], uint32(len(f.runs))), f.runs...)
	encoding = parquet.Encoding_PLAIN
	switch {
	case c.writesCodes():
		width := max(bits.Len(uint(max(c.dict.Values().Len()-1, 0))), 1)
		f.runs, err = (&rle.Encoding{BitWidth: width}).EncodeInt32(f.runs, c.codes)
		body, encoding = append(append(body, byte(width)), f.runs...), parquet.Encoding_PLAIN_DICTIONARY
	case *c.schema.Type == parquet.Type_BOOLEAN:
		packed := make([]byte, (len(c.codes)+7)/8)
		for i, bit := range c.codes {
			packed[i/8] |= byte(bit) << (i % 8)
		}
		body = append(body, packed...)
	default:
		body = append(body, c.values...)
	}
	f.body = body
	return body, encoding, err
}

// endGroup hands the library the row group's last page and its dictionary.
func (c *columnWriter) endGroup(ctx context.Context) error {
	if err := c.endPage(ctx); err != nil || c.dict == nil {
		return err
	}
	values := c.dict.Values()
	entries := make([]any, values.Len())
	for i := range entries {
		entries[i] = string(values.Bytes(i))
	}
	c.file.lib.DictRecs[c.path] = &layout.DictRecType{Type: *c.schema.Type, DictSlice: entries}
	if c.dictFull {
		c.dict = nil
	}
	return nil
}
