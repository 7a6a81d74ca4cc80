package hbase

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"kylin-go/hfile"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/memory"
)

// An opener opens an HFile.
type opener func(context.Context, File) (openFile, error)

// scanFiles is Storage.Scan over a table's files, whose first and last rows must be known. It reorders them.
func scanFiles(ctx context.Context, open opener, table string, files []File, columns []Column, ranges []Range, visit func(*Rows) error) error {
	for _, c := range columns {
		if len(files) > 0 && !slices.ContainsFunc(files, func(f File) bool { return f.Family == c.Family }) {
			return fmt.Errorf("table %s has no file of the family %s", table, c.Family)
		}
	}
	files = slices.DeleteFunc(files, func(f File) bool {
		return len(columns) > 0 && !slices.ContainsFunc(columns, func(c Column) bool { return c.Family == f.Family })
	})
	slices.SortFunc(files, func(a, b File) int { return bytes.Compare(a.FirstRow, b.FirstRow) })
	m := merger{open: open, table: table, columns: columns, values: make([][]byte, len(columns)), seen: make([]int, len(columns))}
	m.hold = memory.BuffersOf(ctx).Part("the stored rows being read")
	defer m.hold(0) //nolint:errcheck // Giving back does not fail.
	m.Visit = func(rows *Rows) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return visit(rows)
	}
	for len(files) > 0 {
		// Files whose rows interleave are read together.
		n := 1
		last := files[0].LastRow
		for ; n < len(files) && bytes.Compare(files[n].FirstRow, last) <= 0; n++ {
			if bytes.Compare(files[n].LastRow, last) > 0 {
				last = files[n].LastRow
			}
		}
		if err := m.scan(ctx, files[:n], overlapping(ranges, files[0].FirstRow, last)); err != nil {
			return err
		}
		files = files[n:]
	}
	return m.Flush()
}

// overlapping returns the ranges that hold any key from first to last.
func overlapping(ranges []Range, first, last []byte) []Range {
	for len(ranges) > 0 && len(ranges[0].Stop) > 0 && bytes.Compare(ranges[0].Stop, first) <= 0 {
		ranges = ranges[1:]
	}
	n := 0
	for n < len(ranges) && bytes.Compare(ranges[n].Start, last) <= 0 {
		n++
	}
	return ranges[:n]
}

// A merger puts rows together from the cells of several files.
type merger struct {
	Batcher
	open    opener
	table   string
	columns []Column
	hold    func(size int) error

	key    []byte
	values [][]byte
	number int   // of the row
	seen   []int // for each column, the number of the last row that had it
}

type cursor struct {
	*hfile.Scanner
	location string
	row      []byte // nil at the end
	columns  []int  // those of the file's family
}

func (m *merger) scan(ctx context.Context, files []File, ranges []Range) error {
	if len(ranges) == 0 {
		return nil
	}
	cursors, sizes := make([]cursor, len(files)), make([]int, len(files))
	for i, file := range files {
		f, err := m.open(ctx, file)
		if err != nil {
			return err
		}
		defer f.Close()
		if first, last := f.Rows(); !bytes.Equal(first, file.FirstRow) || !bytes.Equal(last, file.LastRow) || f.Size() != file.Size {
			return fmt.Errorf("%s does not hold the rows that %s lists for it", file.Location, manifestName)
		}
		cursors[i] = cursor{Scanner: f.NewScanner(), location: file.Location}
		cursors[i].SetHold(func(size int) error {
			sizes[i] = size
			return m.hold(m.rows.size() + lists.Sum(sizes, func(size int) int { return size }))
		})
		for j, c := range m.columns {
			if c.Family == file.Family {
				cursors[i].columns = append(cursors[i].columns, j)
			}
		}
	}
	for n, r := range ranges {
		for i := range cursors {
			c := &cursors[i]
			if n > 0 && (c.row == nil || bytes.Compare(c.row, r.Start) >= 0) { // No row lies between the two ranges.
				continue
			}
			if err := c.afterMove(c.Seek(r.Start)); err != nil {
				return err
			}
		}
		if err := m.merge(cursors, r.Stop); err != nil {
			return err
		}
	}
	return nil
}

// copyRuns is merge for the usual cube: one file, whose rows are one cell each. It stops at any other cell,
// and skips the remaining cells of the last row that it copied.
func (m *merger) copyRuns(c *cursor, stop []byte) error {
	rows := &m.rows
	lastRow := m.key[:0]
	more := c.row != nil
	for ; more && string(c.Qualifier()) == m.columns[0].Qualifier && (len(stop) == 0 || bytes.Compare(c.Row(), stop) < 0); more = c.Next() {
		if err := m.Add(c.Row(), [][]byte{c.Value()}); err != nil {
			return err
		}
		if isLarge(c.Value()) { // It has been visited.
			lastRow = append(lastRow[:0], c.Row()...)
			continue
		}
		cells := &rows.Cells[0]
		run := hfile.Run{Keys: rows.Keys, Values: cells.Data, Ends: cells.Ends}
		c.AppendRun(&run, stop, column.BatchRows-rows.Len)
		rows.Len, rows.Keys = len(run.Ends), run.Keys
		cells.Data, cells.Ends = run.Values, run.Ends
		m.size = len(run.Values)
		lastRow = append(lastRow[:0], c.Row()...)
	}
	for more && bytes.Equal(c.Row(), lastRow) {
		more = c.Next()
	}
	return c.afterMove(more)
}

func (m *merger) merge(cursors []cursor, stop []byte) error {
	if len(cursors) == 1 && len(m.columns) == 1 {
		if err := m.copyRuns(&cursors[0], stop); err != nil {
			return err
		}
	}
	for {
		least := cursors[0].row
		for i := 1; i < len(cursors); i++ {
			if row := cursors[i].row; least == nil || row != nil && bytes.Compare(row, least) < 0 {
				least = row
			}
		}
		if least == nil || len(stop) > 0 && bytes.Compare(least, stop) >= 0 {
			return nil
		}
		m.key = append(m.key[:0], least...)
		m.number++
		for i := range cursors {
			for c := &cursors[i]; bytes.Equal(c.row, m.key); {
				for _, j := range c.columns {
					if string(c.Qualifier()) == m.columns[j].Qualifier {
						if isLarge(c.Value()) {
							m.values[j] = c.Value()
						} else {
							m.values[j] = append(m.values[j][:0], c.Value()...)
						}
						m.seen[j] = m.number
					}
				}
				if err := c.afterMove(c.Next()); err != nil {
					return err
				}
			}
		}
		for j, row := range m.seen {
			if row != m.number {
				return missingCell(m.table, m.key, m.columns[j])
			}
		}
		if err := m.Add(m.key, m.values); err != nil {
			return err
		}
		for j, value := range m.values {
			if isLarge(value) {
				m.values[j] = nil
			}
		}
	}
}

// afterMove updates row, given the result of a Seek or Next.
func (c *cursor) afterMove(ok bool) error {
	if ok {
		c.row = c.Row()
		return nil
	}
	c.row = nil
	if err := c.Err(); err != nil {
		return fmt.Errorf("%s: %w", c.location, err)
	}
	return nil
}
