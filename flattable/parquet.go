package flattable

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"strings"
	"sync/atomic"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/xitongsys/parquet-go/parquet"
	"github.com/xitongsys/parquet-go/writer"

	"kylin-go/internal/base/column"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/parallel"
	"kylin-go/internal/hadoop/vfs"
)

// WriterMemory is about what [WriteParquet] takes for each file that it writes at once.
const WriterMemory = 32 << 20

// How a writer spends its memory, over all columns.
const (
	rowGroupBytes     = 12 << 20 // compressed pages
	openPagesBytes    = 2 << 20
	dictionariesBytes = 2 << 20
	maxCachedCodes    = 1 << 20 // of 4 bytes each
	sliceBytes        = 1 << 20 // rows that are added between checks of the limits above
	pageOverhead      = 512     // about what the library keeps beside a page's bytes
)

// WriteParquet writes a source into a folder that is new or empty, as up to the given number of files at once.
// A field ALIAS.COLUMN is named ALIAS_COLUMN, as in Kylin's flat table. After an error no file is left.
func WriteParquet(ctx context.Context, src column.Source, fsys vfs.FS, dir string, workers int) (files []string, rows int64, err error) {
	if entries, err := fsys.List(ctx, dir); len(entries) > 0 {
		return nil, 0, fault.Usage("%s is not empty: name a new folder, or remove what is in it", dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, err
	}
	files = make([]string, max(1, min(workers, src.Splits())))
	var total atomic.Int64
	group, inner := parallel.WithContext(ctx)
	for i := range files {
		files[i] = vfs.Join(dir, fmt.Sprintf("part-%05d.parquet", i))
		group.Go(func() error {
			out, err := fsys.Create(inner, files[i])
			if err != nil {
				return err
			}
			n, err := writeSplits(inner, out, src, i*src.Splits()/len(files), (i+1)*src.Splits()/len(files))
			total.Add(n)
			if err != nil {
				out.Abort()
				return err
			}
			return out.Finish()
		})
	}
	if err := group.Wait(); err != nil {
		for _, file := range files {
			_ = fsys.Remove(context.WithoutCancel(ctx), file) // Most do not exist.
		}
		return nil, 0, err
	}
	return files, total.Load(), nil
}

func writeSplits(ctx context.Context, out io.Writer, src column.Source, from, to int) (rows int64, err error) {
	f, err := newFileWriter(out, src.Fields())
	if err != nil {
		return 0, err
	}
	for split := from; split < to; split++ {
		if err := src.Read(ctx, split, func(b *column.Batch) error { return f.write(ctx, b) }); err != nil {
			return 0, err
		}
	}
	if err := f.endGroup(ctx); err != nil {
		return 0, err
	}

	// This is WriteStop without its page indexes, which would claim that every value is empty.
	f.lib.RenameSchema()
	footer, err := f.thrift.Write(ctx, f.lib.Footer)
	if err != nil {
		return 0, err
	}
	_, err = out.Write(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), "PAR1"...))
	return f.lib.Footer.NumRows, err
}

// A fileWriter writes one file a column at a time. Its columns encode their data pages, and the library
// lays them out in row groups with their dictionaries. No minimum or maximum is written.
type fileWriter struct {
	lib        *writer.ParquetWriter
	thrift     *thrift.TSerializer
	columns    []columnWriter
	groupBytes int // of the pages that the library holds

	pageBytes int   // at which a page ends
	dictBytes int64 // at which a dictionary is full

	// Buffers that the columns share.
	texts      column.Vector
	codes      []int32
	runs, body []byte
}

func newFileWriter(out io.Writer, fields []column.Field) (*fileWriter, error) {
	schema := parquetSchema(fields)
	lib, err := writer.NewParquetWriterFromWriter(out, schema, 1)
	if err != nil {
		return nil, err
	}
	width := max(len(fields), 1)
	f := &fileWriter{lib: lib, thrift: thrift.NewTSerializer(),
		pageBytes: min(max(openPagesBytes/width, 1<<10), 128<<10), dictBytes: int64(min(dictionariesBytes/width, 1<<20))}
	f.thrift.Protocol = thrift.NewTCompactProtocolConf(f.thrift.Transport, nil)
	for i, field := range fields {
		c := columnWriter{file: f, schema: schema[i+1], path: lib.SchemaHandler.IndexMap[int32(i+1)]}
		if field.Type.IsBytes() {
			c.dict = column.NewSet(field.Type)
		}
		f.columns = append(f.columns, c)
	}
	return f, nil
}

// write takes a batch in slices of a bounded size, since a joined table's long string may be in every row.
func (f *fileWriter) write(ctx context.Context, b *column.Batch) error {
	step := max(sliceBytes/widestRow(b), 1)
	for lo := 0; lo < b.Len; lo += step {
		if err := f.writeRows(ctx, b, lo, min(lo+step, b.Len)); err != nil {
			return err
		}
	}
	return nil
}

// widestRow returns a size that none of the batch's rows exceeds in plain encoding.
func widestRow(b *column.Batch) int {
	size := 1
	for _, v := range b.Columns {
		longest := 0
		if v.Type.IsBytes() {
			for row := range b.Len {
				if flat, i := v.At(row); flat != nil {
					longest = max(longest, len(flat.Bytes(i)))
				}
			}
		}
		size += 16 + longest
	}
	return size
}

func (f *fileWriter) writeRows(ctx context.Context, b *column.Batch, lo, hi int) error {
	cacheRoom := maxCachedCodes
	for i, v := range b.Columns {
		c := &f.columns[i]
		switch {
		case !c.writesCodes():
			c.addPlain(v, lo, hi)
		case v.Dict != nil && v.Dict.Len() <= cacheRoom: // The set caches its number for each of v.Dict's values.
			cacheRoom -= v.Dict.Len()
			f.codes = c.dict.Add(&column.Vector{Type: v.Type, Dict: v.Dict, Codes: v.Codes[lo:hi]}, f.codes)
			c.addCodes(f.codes)
		default:
			f.texts.Reset(v.Type)
			for row := lo; row < hi; row++ {
				f.texts.AppendFrom(v, row)
			}
			f.codes = c.dict.Add(&f.texts, f.codes)
			c.addCodes(f.codes)
		}
		filled := c.writesCodes() && c.dict.Values().Size() > f.dictBytes
		if filled || c.openBytes() >= f.pageBytes {
			if err := c.endPage(ctx); err != nil {
				return err
			}
		}
		if filled {
			c.dictFull = true
			f.groupBytes += 2 * int(c.dict.Size()) // The last rows may have taken it far beyond its share.
		}
	}
	f.lib.NumRows += int64(hi - lo)
	if f.groupBytes < rowGroupBytes {
		return nil
	}
	return f.endGroup(ctx)
}

func (f *fileWriter) endGroup(ctx context.Context) error {
	for i := range f.columns {
		if err := f.columns[i].endGroup(ctx); err != nil {
			return err
		}
	}
	f.lib.Footer.NumRows += f.lib.NumRows
	err := f.lib.Flush(true)
	f.groupBytes, f.lib.ColumnIndexes, f.lib.OffsetIndexes = 0, nil, nil
	return err
}

// parquetSchema has the types that Hive writes.
func parquetSchema(fields []column.Field) []*parquet.SchemaElement {
	schema := []*parquet.SchemaElement{{Name: "flat_table", NumChildren: new(int32(len(fields)))}}
	taken := map[string]bool{}
	for _, f := range fields {
		name := strings.Replace(f.Name, ".", "_", 1)
		for taken[name] { // A_B.C and A.B_C
			name += "_"
		}
		taken[name] = true
		physical, converted := parquet.Type_INT32, (*parquet.ConvertedType)(nil)
		e := &parquet.SchemaElement{Name: name, RepetitionType: new(parquet.FieldRepetitionType_OPTIONAL)}
		switch f.Type.Kind {
		case column.Boolean:
			physical = parquet.Type_BOOLEAN
		case column.TinyInt:
			converted = new(parquet.ConvertedType_INT_8)
		case column.SmallInt:
			converted = new(parquet.ConvertedType_INT_16)
		case column.Int:
		case column.BigInt:
			physical = parquet.Type_INT64
		case column.Float:
			physical = parquet.Type_FLOAT
		case column.Double:
			physical = parquet.Type_DOUBLE
		case column.Decimal:
			physical, converted = parquet.Type_FIXED_LEN_BYTE_ARRAY, new(parquet.ConvertedType_DECIMAL)
			e.Precision, e.Scale, e.TypeLength = new(int32(f.Type.Precision)), new(int32(f.Type.Scale)), new(int32(decimalBytes(f.Type)))
		case column.Date:
			converted = new(parquet.ConvertedType_DATE)
		case column.Timestamp: // No other form holds both nanoseconds and the year 9999.
			physical = parquet.Type_INT96
		case column.Binary:
			physical = parquet.Type_BYTE_ARRAY
		default:
			physical, converted = parquet.Type_BYTE_ARRAY, new(parquet.ConvertedType_UTF8)
		}
		e.Type, e.ConvertedType = &physical, converted
		schema = append(schema, e)
	}
	return schema
}

func decimalBytes(t column.Type) int {
	return int(math.Ceil((float64(t.Precision)*math.Ln10/math.Ln2 + 1) / 8))
}
