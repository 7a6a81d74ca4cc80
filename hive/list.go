package hive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"kylin-go/internal/base/column"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/parallel"
	"kylin-go/internal/hadoop/vfs"
)

// listers is how many folders or footers are read at once; on HDFS they mostly wait.
const listers = 8

// A Listing is the files of a table, or of some of its partitions, cut into splits.
type Listing struct {
	Splits []Split `json:"splits"`
	// Fingerprint changes whenever a file is added, removed or written, or is to be read in another way.
	Fingerprint string `json:"fingerprint"`
	// Generations is the sum of the files' vfs.Info.Generation.
	Generations uint64 `json:"-"`
	// Digests has one for each partition with files, and Keys names their values.
	Digests []PartitionDigest `json:"-"`
	Keys    []Column          `json:"-"`
	Files   int               `json:"files"`
	Bytes   int64             `json:"bytes"`
	Rows    int64             `json:"rows"` // exact for a columnar format, but for counting deleted rows; otherwise an estimate

	// These are not sent to other processes.
	files      []*Split // each whole
	partitions []*Split // the first file of each
}

// An IndirectError says that only Hive can read a table.
type IndirectError struct{ Table, Reason string }

func (e *IndirectError) Error() string {
	return fmt.Sprintf("only Hive can read table %s: %s", e.Table, e.Reason)
}

func (e *IndirectError) Unwrap() error { return fault.ErrInvalid }

// onlyHive returns an IndirectError, whose table List fills in.
func onlyHive(format string, args ...any) error {
	return &IndirectError{Reason: fmt.Sprintf(format, args...)}
}

// List finds the files of a described table. Unless keep is nil, it is given each partition's
// keys as a batch of one row, and says whether that partition is wanted.
func List(ctx context.Context, catalog Catalog, table *Table, keep func(keys *column.Batch) (bool, error)) (*Listing, error) {
	if table.Indirect != "" {
		return nil, &IndirectError{table.String(), table.Indirect}
	}
	partitions, files, err := findFiles(ctx, catalog, table, keep, func(p *Partition) error {
		if formats[p.Format] == nil || table.Transactions == FullACID && p.Format != ORC {
			return onlyHive("its format is %s", p.Format)
		}
		return nil
	})
	var listing *Listing
	if err == nil {
		listing, err = newListing(ctx, table, partitions, files)
	}
	if indirect, ok := errors.AsType[*IndirectError](err); ok {
		return nil, &IndirectError{table.String(), indirect.Reason}
	}
	if isHive(catalog) && (errors.Is(err, fs.ErrPermission) || errors.Is(err, vfs.ErrErasureCoded) || errors.Is(err, errVersioned)) {
		return nil, &IndirectError{table.String(), err.Error()}
	}
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", table, err)
	}
	return listing, nil
}

func keptPartitions(ctx context.Context, catalog Catalog, table *Table, keep func(*column.Batch) (bool, error)) ([]Partition, error) {
	if keep == nil || len(table.PartitionKeys) == 0 {
		return catalog.Partitions(ctx, table, nil)
	}
	var failure error
	partitions, err := catalog.Partitions(ctx, table, func(values []string) (kept bool) {
		if failure == nil {
			kept, failure = keeps(table, values, keep)
		}
		return kept
	})
	return partitions, cmp.Or(failure, err)
}

// keeps asks keep about the partition with the given values.
func keeps(table *Table, values []string, keep func(*column.Batch) (bool, error)) (_ bool, err error) {
	keys := &column.Batch{Len: 1, Columns: make([]*column.Vector, len(values))}
	for i, value := range values {
		if keys.Columns[i], err = partitionValue(table.PartitionKeys[i], value, table.onHive()); err != nil {
			return false, err
		}
	}
	return keep(keys)
}

// findFiles gives the partitions that keep accepts, and the files of each. Check may refuse a partition before any is listed.
func findFiles(ctx context.Context, catalog Catalog, table *Table, keep func(*column.Batch) (bool, error), check func(*Partition) error) ([]Partition, [][]dataFile, error) {
	checked := func() ([]Partition, error) {
		partitions, err := keptPartitions(ctx, catalog, table, keep)
		for i := 0; i < len(partitions) && err == nil; i++ {
			err = check(&partitions[i])
		}
		return partitions, err
	}
	if snapshotter, ok := catalog.(Snapshotter); ok && table.Transactions != "" {
		return findTransactionalFiles(ctx, snapshotter, table, checked)
	}
	partitions, err := checked()
	if err != nil {
		return nil, nil, err
	}
	files := make([][]dataFile, len(partitions))
	return partitions, files, parallel.Each(ctx, len(partitions), listers, func(ctx context.Context, i int) error {
		infos, err := partitions[i].dataFiles(ctx)
		files[i] = lists.Map(infos, func(info vfs.Info) dataFile { return dataFile{Info: info} })
		return err
	})
}

func newListing(ctx context.Context, table *Table, partitions []Partition, files [][]dataFile) (l *Listing, err error) {
	l = &Listing{Digests: digestsOf(partitions, files), Keys: table.PartitionKeys}
	if l.Fingerprint, err = fileFingerprint(partitions, files); err != nil {
		return nil, err
	}
	for i, p := range partitions {
		if len(files[i]) == 0 {
			continue
		}
		aligned, err := alignColumns(table, p)
		if err != nil {
			return nil, err
		}
		for _, f := range files[i] {
			if f.ErasureCoded {
				return nil, fmt.Errorf("%s: %w", f.Location, vfs.ErrErasureCoded)
			}
			l.Generations += f.Generation
			l.Bytes += f.Size
			whole := wholeFile(f.Info, table, aligned, p.Columns)
			whole.Transactional, whole.ACID = table.Transactions != "", f.acid
			l.files = append(l.files, whole)
		}
		l.partitions = append(l.partitions, l.files[l.Files])
		l.Files = len(l.files)
	}
	splits := make([][]Split, len(l.files))
	err = parallel.Each(ctx, len(l.files), listers, func(ctx context.Context, i int) (err error) {
		splits[i], err = l.files[i].cut(ctx, table)
		return err
	})
	l.setSplits(splits)
	l.numberPlainRows()
	return l, err
}

func (l *Listing) setSplits(byFile [][]Split) {
	l.Splits, l.Rows = slices.Concat(byFile...), 0
	for i := range l.Splits {
		l.Rows += l.Splits[i].Rows
	}
}

// splitsByFile gives the runs of splits that are of one file.
func (l *Listing) splitsByFile() (runs [][]Split) {
	start := 0
	for end := 1; end <= len(l.Splits); end++ {
		if end == len(l.Splits) || l.Splits[end].File != l.Splits[start].File {
			runs = append(runs, l.Splits[start:end])
			start = end
		}
	}
	return runs
}

// Divided returns the listing with its row groups divided, if they are too few for that many cores.
// Hive writes millions of rows in each. A part must find its way through the pages before it, so no more are made than needed.
// With an index it need not, and then parts are small enough for all cores to finish together.
func (l *Listing) Divided(cores int) *Listing {
	divided := *l
	divided.Splits = nil
	for _, s := range l.Splits {
		share := l.Rows / int64(cores)
		if s.indexed {
			share /= 8
		}
		rowsPerPart := max(share, 2*splitRows)
		parts := (s.Rows + rowsPerPart/2) / rowsPerPart
		if !s.Format.isColumnar() || s.Parts > 0 || parts < 2 {
			divided.Splits = append(divided.Splits, s)
			continue
		}
		for i := range parts {
			part := s
			part.Part, part.Parts = int(i), int(parts)
			part.Rows = (s.Rows + i) / parts
			divided.Splits = append(divided.Splits, part)
		}
	}
	return &divided
}

// CheckUnchanged fails if one of the files has been written to since it was listed.
func (l *Listing) CheckUnchanged(ctx context.Context) error {
	return parallel.Over(ctx, l.splitsByFile(), listers, func(ctx context.Context, splits []Split) error {
		s := &splits[0]
		info, err := s.FS.Stat(ctx, s.File)
		if err == nil && (info.Size != s.Size || info.ModTime.UnixNano() != s.Modified) {
			return fault.Later("%s changed while it was being read: run again when it is written", s.File)
		}
		return fault.Ignore(err, fs.ErrNotExist) // It was removed after its last read, or that read would have failed.
	})
}
