package flattable

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"kylin-go/hive/parquet"
	"kylin-go/internal/base/column"
	"kylin-go/test/testenv"
)

// generated is a source of one split, whose batches are made as they are read.
type generated struct {
	fields  []column.Field
	batches int
	batch   func(i int) *column.Batch
}

func (g generated) Fields() []column.Field { return g.fields }
func (g generated) Splits() int            { return 1 }

func (g generated) Read(_ context.Context, _ int, yield func(*column.Batch) error) error {
	for i := range g.batches {
		if err := yield(g.batch(i)); err != nil {
			return err
		}
	}
	return nil
}

var varchar = column.Type{Kind: column.Varchar}

func randomTexts(random *rand.ChaCha8, n, size int) *column.Vector {
	v, text := column.New(varchar), make([]byte, size)
	for range n {
		_, _ = random.Read(text)
		v.AppendBytes(text)
	}
	return v
}

// One dictionary fills up, one stays empty, and one lasts through several row groups.
func TestParquetPagesAndDictionaries(t *testing.T) {
	const batches, batchRows = 50, 4001
	cities := column.New(varchar)
	for i := range 300 {
		cities.AppendBytes(fmt.Append(nil, "city", i))
	}
	cities.SetNull(7)
	src := generated{batches: batches, fields: []column.Field{{Name: "N", Type: column.Type{Kind: column.BigInt}}, {Name: "EVEN", Type: column.Type{Kind: column.Boolean}},
		{Name: "ID", Type: varchar}, {Name: "NONE", Type: varchar}, {Name: "CITY", Type: varchar}, {Name: "NOISE", Type: column.Type{Kind: column.Binary}}}}
	src.batch = func(i int) *column.Batch {
		n, even, id, none := column.New(src.fields[0].Type), column.New(src.fields[1].Type), column.New(varchar), column.New(varchar)
		city := &column.Vector{Type: varchar, Dict: cities}
		for row := i * batchRows; row < (i+1)*batchRows; row++ {
			n.AppendInt(int64(row))
			even.AppendInt(int64(1 - row%2))
			id.AppendBytes([]byte(strconv.Itoa(row)))
			none.AppendNull()
			city.Codes = append(city.Codes, int32(row/500%301-1))
			if row%11 == 0 {
				even.SetNull(even.Len() - 1)
				id.SetNull(id.Len() - 1)
			}
		}
		noise := randomTexts(rand.NewChaCha8([32]byte{byte(i)}), batchRows, 100)
		noise.Type = src.fields[5].Type
		return &column.Batch{Len: batchRows, Columns: []*column.Vector{n, even, id, none, city, noise}}
	}
	dir := filepath.Join(t.TempDir(), "flat")
	files, rows, err := WriteParquet(t.Context(), src, nil, dir, 1)
	if err != nil || rows != batches*batchRows {
		t.Fatal(rows, err)
	}

	in := must(os.Open(files[0]))
	defer in.Close()
	file := must(parquet.Open(in, must(in.Stat()).Size(), parquet.Options{}))
	var want *column.Batch
	read := 0
	for group := range file.RowGroups() {
		testenv.Check(t, new(parquet.Reader).Read(file, group, 0, 1, []int{0, 1, 2, 3, 4, 5}, func(got *column.Batch) error {
			for row := range got.Len {
				if read%batchRows == 0 {
					want = src.batch(read / batchRows)
				}
				for c, v := range got.Columns {
					if column.Compare(v, row, want.Columns[c], read%batchRows) != 0 {
						return fmt.Errorf("row %d has %s = %q", read, src.fields[c].Name, v.Text(row))
					}
				}
				read++
			}
			return nil
		}))
	}
	if groups := len(file.RowGroups()); int64(read) != rows || groups < 2 {
		t.Errorf("read %d rows in %d groups", read, groups)
	}

	query := `select count(*) from '` + files[0] + `' where "NONE" is null and octet_length(NOISE) = 100
		and EVEN is not distinct from if(N % 11 > 0, N % 2 = 0, null) and ID is not distinct from if(N % 11 > 0, N::string, null)
		and CITY is not distinct from if(N // 500 % 301 in (0, 8), null, 'city' || (N // 500 % 301 - 1));`
	if got := testenv.DuckDB(t, query, "-list", "-noheader"); got != fmt.Sprintln(rows) {
		t.Errorf("DuckDB agrees on %s of %d rows", got, rows)
	}
}

// heapMeter discards what is written, and notes the live heap every few megabytes.
type heapMeter struct {
	written, next int
	peak          uint64
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func (m *heapMeter) Write(p []byte) (int, error) {
	if m.written += len(p); m.written > m.next {
		m.peak, m.next = max(m.peak, liveHeap()), m.next+4<<20
	}
	return len(p), nil
}

func TestParquetWriterMemory(t *testing.T) {
	for name, c := range map[string]struct{ columns, values, size, rows, batches int }{
		"wide":         {1000, 4096, 10, 4096, 2},
		"long strings": {2, 40, 1 << 20, 40, 1},
		"large lookup": {40, 500_000, 8, 4096, 40},
	} {
		random := rand.NewChaCha8([32]byte{})
		v := &column.Vector{Type: varchar, Dict: randomTexts(random, c.values, c.size)}
		for row := range c.rows {
			v.Codes = append(v.Codes, int32(row))
		}
		b := &column.Batch{Len: c.rows}
		src := generated{batches: c.batches, batch: func(int) *column.Batch { return b }}
		for i := range c.columns {
			src.fields, b.Columns = append(src.fields, column.Field{Name: fmt.Sprint("C", i), Type: varchar}), append(b.Columns, v)
		}
		before, meter := liveHeap(), new(heapMeter)
		must(writeSplits(t.Context(), meter, src, 0, 1))
		t.Logf("%s: %d MB", name, (meter.peak-before)>>20)
		if meter.peak > before+WriterMemory {
			t.Errorf("%s: the writer takes %d bytes", name, meter.peak-before)
		}
	}
}
