package hbaserpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"path"
	"sort"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"
	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"kylin-go/internal/hadoop/javaio"
	"kylin-go/internal/hadoop/zookeeper"
)

const (
	metaTable   = "hbase:meta"
	metaZnode   = "meta-region-server"
	masterZnode = "master"
	protoMagic  = "PBUF"
)

// A Region holds a table's rows in [Start, Stop). An empty Stop is the end of the table.
type Region struct {
	Name        string
	Start, Stop []byte
	Server      string // host:port
}

func (r Region) endpoint() endpoint { return endpoint{r.Server, clientService} }

func (r Region) specifier() *pb.RegionSpecifier {
	return &pb.RegionSpecifier{Type: pb.RegionSpecifier_REGION_NAME.Enum(), Value: []byte(r.Name)}
}

// Regions lists a table's regions in order.
func (c *Client) Regions(ctx context.Context, table string) (regions []Region, err error) {
	err = c.retry(ctx, "find the regions of "+table, table, func(ctx context.Context) error {
		regions, err = c.findRegions(ctx, table)
		return err
	})
	return regions, err
}

// RegionOf returns the region that holds a row.
func (c *Client) RegionOf(ctx context.Context, table string, row []byte) (region Region, err error) {
	err = c.inRegion(ctx, "scan "+table, table, row, func(_ context.Context, found Region) error {
		region = found
		return nil
	})
	return region, err
}

// StoreFiles returns the URLs of the files that a region serves. It makes only one attempt.
func (c *Client) StoreFiles(ctx context.Context, region Region) (urls []string, err error) {
	specifier, err := proto.Marshal(region.specifier())
	if err != nil {
		return nil, err
	}
	var request, reply emptypb.Empty // gohbase lacks these messages. Each has one field.
	request.ProtoReflect().SetUnknown(fields(specifier))
	ctx, cancel := context.WithTimeout(ctx, c.Hadoop.Timeout)
	defer cancel()
	if _, err := c.send(ctx, endpoint{region.Server, adminService}, "GetStoreFile", &request, &reply); err != nil {
		return nil, err
	}
	for rest := []byte(reply.ProtoReflect().GetUnknown()); len(rest) > 0; {
		url, n := protowire.ConsumeString(rest[1:]) // after the tag
		if n < 0 {
			return nil, protowire.ParseError(n)
		}
		urls, rest = append(urls, url), rest[1+n:]
	}
	return urls, nil
}

// inRegion retries a call to the region that holds row, which it finds anew for each attempt.
func (c *Client) inRegion(ctx context.Context, operation, table string, row []byte, call func(context.Context, Region) error) error {
	return c.retry(ctx, operation, table, func(ctx context.Context) error {
		region, err := c.regionOf(ctx, table, row)
		if err != nil {
			return err
		}
		return call(ctx, region)
	})
}

func (c *Client) regionOf(ctx context.Context, table string, row []byte) (Region, error) {
	regions, err := c.findRegions(ctx, table)
	if err != nil {
		return Region{}, err
	}
	return regions[sort.Search(len(regions), func(i int) bool { return bytes.Compare(regions[i].Start, row) > 0 })-1], nil
}

func (c *Client) findRegions(ctx context.Context, table string) (regions []Region, _ error) {
	if table == metaTable {
		server, err := c.findServer(ctx, metaZnode)
		return []Region{{Name: metaTable + ",,1", Server: server}}, err
	}
	table = strings.TrimPrefix(table, defaultNamespace+":")
	if cached, ok := c.regions.Load(table); ok {
		return cached.([]Region), nil
	}
	// A row of hbase:meta is named TABLE,START,ID, and sorts by those parts.
	// Asked for columns by name, HBase 2.6 leaves some out once that table has been flushed, so this takes whole rows.
	s := &scanner{Scan: Scan{Table: metaTable, Start: []byte(table + ",,"), Stop: []byte(table + "-,,")}}
	for !s.done {
		rows, err := c.fetch(ctx, s)
		if err == nil {
			err = rows.Each(func(row []byte, cells []Cell) (err error) {
				regions, err = appendRegion(regions, row, cells)
				return err
			})
		}
		if err != nil {
			return nil, err
		}
	}
	if len(regions) == 0 {
		return nil, permanent{ErrNoTable}
	}
	var next []byte
	for i, r := range regions {
		if !bytes.Equal(r.Start, next) || r.Server == "" || (len(r.Stop) == 0) != (i == len(regions)-1) {
			return nil, unavailable{fmt.Errorf("no server has the region that starts at %q", next)}
		}
		next = r.Stop
	}
	c.regions.Store(table, regions)
	return regions, nil
}

func appendRegion(regions []Region, row []byte, cells []Cell) ([]Region, error) {
	values := map[string][]byte{}
	for _, cell := range cells {
		values[string(cell.Qualifier)] = cell.Value
	}
	stored, ok := values["regioninfo"]
	if !ok { // What is left of a region that has gone.
		return regions, nil
	}
	var info pb.RegionInfo
	if err := proto.Unmarshal(bytes.TrimPrefix(stored, []byte(protoMagic)), &info); err != nil {
		return nil, fmt.Errorf("%s, row %q: %w", metaTable, row, err)
	}
	if info.GetSplit() {
		return regions, nil
	}
	return append(regions, Region{Name: string(row), Start: info.StartKey, Stop: info.EndKey, Server: string(values["server"])}), nil
}

// findServer returns the address that HBase has put in a znode.
func (c *Client) findServer(ctx context.Context, znode string) (address string, _ error) {
	if cached, ok := c.servers.Load(znode); ok {
		return cached.(string), nil
	}
	data, err := c.readZnode(ctx, c.znode(znode))
	if err != nil {
		return "", err
	}
	if address, err = parseZnode(data); err != nil {
		return "", fmt.Errorf("ZooKeeper's node %s: %w", c.znode(znode), err)
	}
	c.servers.Store(znode, address)
	return address, nil
}

// znode returns the path of one of HBase's nodes.
func (c *Client) znode(name string) string {
	return path.Join(c.Site.Get("zookeeper.znode.parent", "/hbase"), name)
}

func (c *Client) readZnode(ctx context.Context, name string) ([]byte, error) {
	return readZooKeeper(ctx, c, "read "+name, func(conn *zk.Conn) ([]byte, error) {
		data, _, err := conn.Get(name)
		if errors.Is(err, zk.ErrNoNode) {
			err = unavailable{errors.New("it does not exist: HBase is down or failing over, or zookeeper.znode.parent is wrong")}
		}
		return data, err
	})
}

func readZooKeeper[T any](ctx context.Context, c *Client, operation string, read func(*zk.Conn) (T, error)) (T, error) {
	// The library waits for a handshake for nearly seven times the session's time-out.
	result, err := zookeeper.Read(ctx, c.quorum, c.Hadoop.Timeout/20, read)
	if err == nil {
		return result, nil
	}
	if ctx.Err() != nil {
		err = errors.New("no answer")
	}
	return result, fmt.Errorf("ZooKeeper %s: %s: %w", strings.Join(c.quorum, ","), operation, err)
}

// unmarshalZnode reads: FF, a 4-byte length and that many bytes, "PBUF", and the message.
func unmarshalZnode(data []byte, message proto.Message) error {
	d := javaio.NewDecoder(data)
	d.Expect("\xff")
	d.Next(d.Int32())
	d.Expect(protoMagic)
	return errors.Join(d.Err(), proto.Unmarshal(d.Rest(), message))
}

// parseZnode returns the address in a message whose first field names a server.
func parseZnode(data []byte) (string, error) {
	var message pb.Master
	if err := unmarshalZnode(data, &message); err != nil {
		return "", err
	}
	return net.JoinHostPort(message.Master.GetHostName(), strconv.Itoa(int(message.Master.GetPort()))), nil
}
