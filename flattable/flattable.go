// Package flattable joins a model's tables, applies its filter and a segment's range, and gives
// the columns that a cube needs as a column.Source.
//
// There are two routes. On the direct one this package reads the tables' files and joins them itself:
// the joined tables are held in memory, the fact table is scanned, and a joined column comes out as
// positions into its table, so nothing is copied per row. On the other, Hive runs the query into
// Parquet files, which are then read in the same way. Both give the same rows.
package flattable

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"

	"kylin-go/hive"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/memory"
	"kylin-go/internal/base/parallel"
	"kylin-go/internal/hadoop/vfs"
	"kylin-go/metadata"
)

// A Route is a way of making the flat table.
type Route string

// The routes.
const (
	Auto   Route = "auto" // direct, wherever that is sure to give Hive's answer
	Direct Route = "direct"
	Hive   Route = "hive"
)

// Options say how a flat table is made. The zero value will do for a local warehouse.
type Options struct {
	Route Route
	// Memory, unless nil, is the build's budget. The joined tables stay in it until the Table is closed.
	Memory *memory.Budget
	// NoSnapshots reads only those columns of a lookup that the join needs. Table.Lookup then fails.
	NoSnapshots bool
	// Cores is how many readers large row groups and stripes are divided for. The default is GOMAXPROCS.
	Cores int
	// Lossy, if set, tells the columns (ALIAS.COLUMN) that are taken as Kylin takes them. If a partition column
	// is one, a value that is NULL or not in its format is no error.
	Lossy func(column string) bool

	// StageDir is a folder on HDFS for what Hive writes. The caller removes it after the last read.
	StageDir string
	// StageDatabase is where Hive's temporary tables go; empty for the connection's.
	StageDatabase string
	// HiveSettings apply to Hive's queries.
	HiveSettings map[string]string

	factPartitions *hive.Warehouse // unless nil, it has all those that the range needs; see EachRange
}

func (o *Options) isLossy(cube *metadata.Cube) bool {
	return o.Lossy != nil && slices.ContainsFunc(cube.Model.Partition.Columns(), func(c *metadata.Column) bool { return o.Lossy(c.ID) })
}

// A Table is the flat table of one range. It is safe for concurrent use.
type Table struct {
	Route  Route  // Direct or Hive
	Reason string // why
	// Fingerprint changes whenever the rows could have. It is empty if that cannot be known.
	Fingerprint string
	// Rows is about how many rows of the fact table there are to read, or 0 if that is not known.
	Rows     int64
	Warnings []string

	cube    *metadata.Cube
	catalog hive.Catalog
	opts    Options
	memory  *memory.Budget // holds the joined tables that have been read
	span    metadata.Range
	lossy   bool   // whether malformed partition values are accepted
	query   string // what Hive runs, on its route
	// described has the tables that the query reads, by identity.
	described map[string]*hive.Table
	// fact is what is scanned: the fact table, or the flat table that Hive wrote.
	fact *source
	// joined has a source for each joined table that must be read. Aliases of one table may share one.
	joined map[*metadata.Table]*source
	plan   *plan

	mu     sync.Mutex
	counts hive.Counts
	joins  metadata.JoinRecord
}

// Plan chooses the route and lists the files. It reads no rows and starts no Hive job.
func Plan(ctx context.Context, cube *metadata.Cube, catalog hive.Catalog, span metadata.Range, opts Options) (*Table, error) {
	if err := checkPlaceholders(cube.Model); err != nil {
		return nil, err
	}
	t := &Table{cube: cube, catalog: catalog, opts: opts, span: span, memory: opts.Memory.Child(opts.Memory.Limit())}
	t.lossy = opts.isLossy(cube)
	if err := t.chooseRoute(ctx); err != nil {
		return nil, err
	}
	return t, nil
}

// Close gives the joined tables' memory back to the budget.
func (t *Table) Close() { t.memory.Close() }

// Open reads the joined tables and checks their keys, has Hive make the flat table if that is the route,
// and returns the rows. The fields are the cube's FlatColumns, named by identity.
//
// On the direct route a joined table's column is a dictionary vector: Dict is the same in every batch,
// and Codes are shared by the table's columns, with -1 for no match.
func (t *Table) Open(ctx context.Context) (column.Source, error) {
	sc := &scan{table: t, joins: make([]*join, len(t.cube.Model.Tables))}
	indexing := t.memory.Open()
	defer indexing.Close()
	group, inner := parallel.WithContext(ctx)
	for i, table := range t.cube.Model.Tables {
		if s := t.joined[table]; s != nil {
			group.Go(func() error {
				rows, err := t.load(inner, s)
				if err == nil {
					sc.joins[i], err = t.join(inner, i, rows, indexing)
				}
				return err
			})
		}
	}
	group.Go(func() (err error) {
		// A table from FromFiles has no catalogue, and keeps its splits: its caller knows them by number.
		if sc.listing, err = t.list(inner, t.fact); err == nil && t.catalog != nil {
			sc.listing = sc.listing.Divided(cmp.Or(t.opts.Cores, runtime.GOMAXPROCS(0)))
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	sc.prepare()
	return sc, nil
}

// join indexes the rows of the model's table at a position. It queues in indexing for the memory of that work.
func (t *Table) join(ctx context.Context, position int, rows *column.Batch, indexing *memory.Budget) (*join, error) {
	table := t.cube.Model.Tables[position]
	s := t.joined[table]
	what := "joining " + table.Identity() + " by " + table.Join.PrimaryKey[0].Name
	need := indexMemory(rows.Len, lists.Map(table.Join.PrimaryKey, func(c *metadata.Column) *column.Vector { return rows.Columns[s.position(c)] }))
	if err := indexing.Wait(ctx, what, need); err != nil {
		return nil, err
	}
	release := sync.OnceFunc(func() { indexing.Release(need) })
	defer release()
	j, err := newJoin(table, s, rows, t.isSnapshotted(table))
	if err != nil {
		return nil, err
	}
	if t.Route == Direct {
		if err := j.narrow(t.plan.columnsOf(position), t.Rows, t.memory); err != nil {
			return nil, err
		}
	}
	release()
	if err := t.memory.Need(what, j.indexSize()); err != nil {
		return nil, err
	}
	memory.ReleaseWith(t.memory, j, j.indexSize())
	return j, nil
}

// Lookup returns all rows and columns of one of the cube's Snapshots, given as DB.TABLE, in vectors of either form.
// The table is read once, for this and for the join.
func (t *Table) Lookup(ctx context.Context, identity string) (*column.Batch, error) {
	if s := t.snapshotSource(identity); s != nil {
		rows, err := t.load(ctx, s)
		if err != nil {
			return nil, err
		}
		return &column.Batch{Len: rows.Len, Columns: rows.Columns[:len(s.table.Columns)]}, nil // Parts may follow.
	}
	return nil, fault.Invalid("cube %s takes no snapshot of %s", t.cube.Name, identity)
}

// LookupBytes returns the size of the files behind a table that Lookup has returned.
func (t *Table) LookupBytes(identity string) int64 {
	if s := t.snapshotSource(identity); s != nil {
		return s.listing.Bytes
	}
	return 0
}

func (t *Table) snapshotSource(identity string) *source {
	for table, s := range t.joined {
		if table.Identity() == identity && t.isSnapshotted(table) {
			return s
		}
	}
	return nil
}

// Counts says what was wrong with the text that has been read so far.
func (t *Table) Counts() hive.Counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts
}

// AddCounts takes in the Counts of a reader, such as a process that read some of the table's Files.
func (t *Table) AddCounts(more hive.Counts) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.Add(more)
}

// Files are what another process needs, beside the cube, to read a flat table's splits without a catalogue.
// They can be sent as JSON.
type Files struct {
	Range  metadata.Range           `json:"range"`
	Route  Route                    `json:"route"`
	Lossy  bool                     `json:"lossy"`  // whether malformed partition values are accepted
	Fact   *hive.Listing            `json:"fact"`   // on Hive's route, the flat table itself
	Joined map[string]*hive.Listing `json:"joined"` // by alias
}

// Files returns the table's files, once Hive has written them if that is the route.
// Call Open as well: only that checks the keys of the lookups on both routes.
func (t *Table) Files(ctx context.Context) (*Files, error) {
	fact, err := t.list(ctx, t.fact)
	if err != nil {
		return nil, err
	}
	files := &Files{Range: t.span, Route: t.Route, Lossy: t.lossy, Fact: fact, Joined: map[string]*hive.Listing{}}
	if t.Route == Direct {
		for table, s := range t.joined {
			files.Joined[table.Alias] = s.listing
		}
	}
	return files, nil
}

// SetFS says where the files are, which is lost on the way to another process.
func (f *Files) SetFS(fsys vfs.FS) {
	for _, listing := range append(slices.Collect(maps.Values(f.Joined)), f.Fact) {
		for i := range listing.Splits {
			listing.Splits[i].FS = fsys
		}
	}
}

// FromFiles recreates a Table, with the same splits in the same order. It takes no snapshots.
func FromFiles(cube *metadata.Cube, files *Files, opts Options) (*Table, error) {
	opts.NoSnapshots = true
	t := &Table{Route: files.Route, Rows: files.Fact.Rows, cube: cube, opts: opts, span: files.Range, lossy: files.Lossy}
	t.memory = opts.Memory.Child(opts.Memory.Limit())
	if t.Route == Hive {
		t.plan = stagedPlan(cube)
		t.fact = stagedSource(cube)
		t.fact.listing = files.Fact
		return t, nil
	}
	var err error
	if t.plan, err = newPlan(cube, files.Range, !t.lossy); err != nil {
		return nil, err
	}
	t.makeSources()
	t.fact.listing = files.Fact
	for table, s := range t.joined {
		if s.listing = files.Joined[table.Alias]; s.listing == nil {
			return nil, fault.Invalid("the files are not those of cube %s: they lack table %s", cube.Name, table.Alias)
		}
	}
	return t, nil
}
