package hbaserpc

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"kylin-go/hfile"
	"kylin-go/internal/hadoop"
	"kylin-go/internal/hadoop/kerberos"
	"kylin-go/internal/hadoop/vfs"
	"kylin-go/test/testenv"
)

var oneFamily = map[string]map[string]string{"f": {"VERSIONS": "1"}}

func newTable(t *testing.T, schema Schema, splits ...[]byte) (*Client, string) {
	testenv.Cluster(t)
	c := must(New(Options{}))
	schema.Name += testenv.Name("client")
	t.Cleanup(func() {
		must(0, errors.Join(c.DropTable(context.Background(), schema.Name), c.Close()))
	})
	must(0, c.CreateTable(t.Context(), schema, splits))
	return c, schema.Name
}

// A flakyConn lets a call reach the server, and may then lose the reply.
type flakyConn struct {
	net.Conn
	lose func(request []byte) bool
}

func (f flakyConn) Write(request []byte) (int, error) {
	n, err := f.Conn.Write(request)
	if err == nil && f.lose(request) {
		kerberos.ReadFrame(f.Conn)
		f.Close()
	}
	return n, err
}

// losing returns a client that loses the reply to the nth call of a method.
func losing(t *testing.T, method string, nth int) *Client {
	c := must(New(Options{}))
	t.Cleanup(func() { c.Close() })
	c.dial = func(ctx context.Context, to endpoint) (*conn, error) {
		conn, err := c.connect(ctx, to)
		if err != nil {
			return nil, err
		}
		conn.Conn = flakyConn{conn.Conn, func(request []byte) bool {
			if !bytes.Contains(request[:min(len(request), 32)], []byte(method)) {
				return false
			}
			nth--
			return nth == 0
		}}
		return conn, nil
	}
	return c
}

func TestLostReplies(t *testing.T) {
	ctx, f := t.Context(), []byte("f")
	c, table := newTable(t, Schema{Families: oneFamily}, []byte{12})
	const rows = 14
	for i := range rows { // three batches in the first region
		must(0, c.Put(ctx, table, []byte{byte(i)}, Cell{Family: f, Value: bytes.Repeat([]byte{byte(i)}, 1<<20)}))
	}
	for nth := 1; nth <= 5; nth++ {
		next := byte(0)
		err := losing(t, "Scan", nth).Scan(ctx, Scan{Table: table}, func(batch Rows) error {
			return batch.Each(func(row []byte, cells []Cell) error {
				if next++; row[0] != next-1 || bytes.Count(cells[0].Value, row) != 1<<20 {
					return fmt.Errorf("got row %d, want %d", row[0], next-1)
				}
				return nil
			})
		})
		if err != nil || next != rows {
			t.Errorf("losing reply %d: %d rows, %v", nth, next, err)
		}
	}

	// The second attempt finds the first one's cell, which is no proof of a rival.
	_, err := losing(t, "Mutate", 1).CheckAndPut(ctx, table, []byte("new"), Cell{Family: f, Qualifier: f}, Cell{f, f, f})
	if !errors.Is(err, ErrUnsure) {
		t.Errorf("check and put: %v", err)
	}

	schema := Schema{Name: testenv.Name("client"), Families: oneFamily}
	if err := errors.Join(losing(t, "CreateTable", 1).CreateTable(ctx, schema, nil), losing(t, "DisableTable", 1).DropTable(ctx, schema.Name)); err != nil {
		t.Error(err)
	}
}

func TestCreateThatTheMasterDoesNotRecognise(t *testing.T) {
	ctx, schema := t.Context(), Schema{Families: oneFamily, Attributes: map[string]string{"MADE": "now"}}
	_, schema.Name = newTable(t, schema)
	if err := losing(t, "CreateTable", 1).CreateTable(ctx, schema, nil); err != nil {
		t.Error("the same table:", err)
	}
	schema.Attributes["MADE"] = "by another"
	if err := losing(t, "CreateTable", 1).CreateTable(ctx, schema, nil); !errors.Is(err, ErrTableExists) {
		t.Error("another table of that name:", err)
	}
}

func TestDisabledTableIsNoRecovery(t *testing.T) {
	c, table := newTable(t, Schema{Families: oneFamily})
	must(0, c.procedure(t.Context(), "disable", "DisableTable", &pb.DisableTableRequest{TableName: tableName(table)}))
	impatient := must(New(Options{Hadoop: hadoop.New(hadoop.Options{Timeout: 3 * time.Second})}))
	defer impatient.Close()
	_, err := impatient.Get(t.Context(), table, []byte("r"))
	wantLater(t, err, "gave up after 3s", "is disabled")
}

func TestSplitDuringAScan(t *testing.T) {
	ctx := t.Context()
	c, table := newTable(t, Schema{Families: oneFamily})
	const rows = 12 // three batches
	for i := range rows {
		must(0, c.Put(ctx, table, []byte{byte(i)}, Cell{Family: []byte("f"), Value: make([]byte, 1<<20)}))
	}
	name := must(c.Regions(ctx, table))[0].Name
	info := must(c.Get(ctx, metaTable, []byte(name), Column{"info", "regioninfo"}))[0].Value
	var split emptypb.Empty
	split.ProtoReflect().SetUnknown(fields(bytes.TrimPrefix(info, []byte(protoMagic)), []byte{9}))
	var keys []byte
	must(0, c.Scan(ctx, Scan{Table: table}, func(batch Rows) error {
		if keys == nil {
			must(0, c.procedure(ctx, "split", "SplitRegion", &split))
		}
		return batch.Each(func(row []byte, _ []Cell) error {
			keys = append(keys, row...)
			return nil
		})
	}))
	if regions := must(c.Regions(ctx, table)); len(regions) != 2 || !bytes.Equal(keys, []byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}) {
		t.Errorf("got rows %v from %d regions", keys, len(regions))
	}
}

// HBase itself writes these files, with tags, sequence numbers, Bloom filters and an index of three levels.
func TestFilesThatHBaseWrote(t *testing.T) {
	families := map[string]map[string]string{
		"plain": {"BLOCKSIZE": "1024", "COMPRESSION": "LZ4", "BLOOMFILTER": "ROW"},
		"diff":  {"BLOCKSIZE": "1024", "COMPRESSION": "SNAPPY", "DATA_BLOCK_ENCODING": "FAST_DIFF"},
		"loose": {"BLOCKSIZE": "1024", "COMPRESSION": "GZ", "DATA_BLOCK_ENCODING": "FAST_DIFF", "COMPRESS_TAGS": "false"},
		"large": {"BLOCKSIZE": "1048576", "DATA_BLOCK_ENCODING": "FAST_DIFF"}, // overflows the table of tags
	}
	ctx := t.Context()
	c, table := newTable(t, Schema{Families: families, Attributes: map[string]string{"hfile.index.block.max.size": "256"}})
	if c.Site["hbase.security.authentication"] == "kerberos" {
		t.Skip("a secure HBase keeps its files to itself")
	}
	const rows = 300
	row := func(i int) []byte { return fmt.Appendf(nil, "%04d%s", i, strings.Repeat("x", i%7*40)) }
	value := func(i int) []byte { return bytes.Repeat([]byte{byte(i / 4)}, i/2%3*500) }
	for i := range rows {
		var cells []Cell
		for family := range families {
			cells = append(cells, Cell{[]byte(family), []byte("M"), value(i)}, Cell{[]byte(family), []byte("M1"), value(i + 1)})
		}
		m := put(row(i), cells)
		m.Durability = pb.MutationProto_SKIP_WAL.Enum()
		if i%3 > 0 { // stored as a tag
			m.Attribute = []*pb.NameBytesPair{{Name: new("_ttl"), Value: binary.BigEndian.AppendUint64(nil, 1<<30+uint64(i))}}
		}
		must(c.mutate(ctx, table, m, nil))
	}
	region := must(c.Regions(ctx, table))[0]
	flush(ctx, c, region)

	for family := range families {
		dir := vfs.Join(c.Site["hbase.rootdir"], "data/default", table, path.Ext(strings.TrimSuffix(region.Name, "."))[1:], family)
		data := must(c.Hadoop.FS.ReadFile(ctx, must(c.Hadoop.FS.List(ctx, dir))[0].Location))
		if family != "large" && !bytes.Contains(data, []byte("IDXINTE2")) {
			t.Errorf("%s: the index has no intermediate level", family)
		}
		r := must(hfile.NewReader(bytes.NewReader(data), int64(len(data))))
		must(0, r.Verify(ctx))
		s := r.NewScanner()
		for i := rows - 1; i >= 0; i-- {
			if !s.Seek(row(i)[:4]) || !bytes.Equal(s.Row(), row(i)) || !bytes.Equal(s.Value(), value(i)) ||
				!s.Next() || string(s.Qualifier()) != "M1" || !bytes.Equal(s.Value(), value(i+1)) {
				t.Fatalf("%s: row %d is wrong (%v)", family, i, s.Err())
			}
		}
	}
}

// A real cluster has most of hbase:meta in files, and the rows of regions that have just moved in memory.
func TestRegionsAreFoundOnceMetaIsFlushed(t *testing.T) {
	ctx := t.Context()
	// HBase loses the cells only of a table that comes first in a file, hence the name.
	c, table := newTable(t, Schema{Name: "0", Families: oneFamily}, []byte{0, 1}, []byte{0, 2}, []byte{0, 3})
	flush(ctx, c, must(c.Regions(ctx, metaTable))[0])
	for i, r := range must(c.Regions(ctx, table)) {
		if i%2 == 0 { // As when it has moved.
			must(0, c.Put(ctx, metaTable, []byte(r.Name), Cell{[]byte("info"), []byte("server"), []byte(r.Server)}))
		}
	}
	c.regions.Clear()
	if regions, err := c.findRegions(ctx, table); len(regions) != 4 {
		t.Errorf("got %q, %v", regions, err)
	}
}

func flush(ctx context.Context, c *Client, region Region) {
	var request emptypb.Empty
	request.ProtoReflect().SetUnknown(fields(must(proto.Marshal(region.specifier()))))
	must(c.send(ctx, endpoint{region.Server, adminService}, "FlushRegion", &request, new(emptypb.Empty)))
}
