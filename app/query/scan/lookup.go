package scan

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"kylin-go/app/segment"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/memory"
	"kylin-go/internal/base/parallel"
	"kylin-go/internal/sql/exec"
	"kylin-go/internal/sql/expr"
	"kylin-go/internal/sql/group"
	"kylin-go/metadata"
)

// A lookup finds derived columns in a table's snapshot, by their hosts.
type lookup struct {
	table  *metadata.Table
	hosts  []*metadata.Column
	fields []int      // the derived columns, as positions in the input
	filter *expr.Expr // the conditions on those alone, or nil
	// hostKeys and tableKeys read each side's columns, in order, and bring them to one type.
	hostKeys, tableKeys []*expr.Expr
}

// planKeys compares keys of different types as the build's join did.
func (l *lookup) planKeys() error {
	keys := l.table.Join.PrimaryKey
	if len(keys) != len(l.hosts) {
		return fmt.Errorf("%s has a key of %d columns, and its derived columns have %d hosts", l.table.Alias, len(keys), len(l.hosts))
	}
	for i, key := range keys {
		host, err := expr.CompileJoinKey(l.hosts[i].Type, key.Type, i)
		if err != nil {
			return err
		}
		own, err := expr.CompileJoinKey(key.Type, l.hosts[i].Type, i)
		if err != nil {
			return err
		}
		l.hostKeys = append(l.hostKeys, host)
		l.tableKeys = append(l.tableKeys, own)
	}
	return nil
}

// A snapshot is the newest row that the cube has for each key of a lookup.
type snapshot struct {
	*lookup
	columns []*column.Vector // by position in the input
	index   *group.Index
	rows    []int32 // the row of each key in the index
	// allowed holds, by host, all keys that can pass the filter, if those are known and few.
	allowed []*column.Vector
}

// snapshotSegments returns the segments whose snapshots can hold the newest row of a key that the query meets.
func (p *Plan) snapshotSegments(l *lookup) []*metadata.Segment {
	all := p.Cube.Instance.ReadySegments()
	if p.findsMatches(l) || slices.ContainsFunc(p.Segments, func(s *metadata.Segment) bool { return KeepsUnmatched(p.Cube, s, l.table) }) {
		return all
	}
	// Each key is in its own segment's snapshot, so no older one matters.
	oldest := slices.MaxFunc(p.Segments, metadata.NewestFirst)
	return slices.DeleteFunc(all, func(s *metadata.Segment) bool { return metadata.NewestFirst(s, oldest) > 0 })
}

// findsMatches reports whether the query relies on a lookup's snapshots to tell which rows had a partner when they were built.
func (p *Plan) findsMatches(l *lookup) bool {
	i := slices.IndexFunc(p.Cube.Snapshots, func(s metadata.Snapshot) bool { return s.Table == l.table.Identity() })
	return slices.Contains(p.InnerJoins, l.table) && !p.Cube.Snapshots[i].Global &&
		!slices.ContainsFunc(l.table.Join.PrimaryKey, func(c *metadata.Column) bool { return p.InRowKey(c) })
}

func (p *Plan) loadSnapshot(ctx context.Context, l *lookup, r *segment.Reader, budget *memory.Budget) (*snapshot, error) {
	columns := lists.Map(l.fields, func(i int) *metadata.Column { return l.table.Columns[p.fields[i].index] })
	rows, err := r.NewestRows(ctx, p.snapshotSegments(l), l.table, columns)
	if err != nil {
		return nil, err
	}
	if p.findsMatches(l) && !rows.SameKeys {
		return nil, fault.Invalid("cube %s cannot answer: the model joins %s with LEFT JOIN, and its keys have changed between builds, "+
			"so the cube cannot tell which rows matched; write LEFT JOIN", p.Cube.Name, l.table.Alias)
	}
	keyWidth := len(l.table.Join.PrimaryKey)
	keys := &column.Batch{Len: rows.Len, Columns: rows.Columns[:keyWidth]}
	if err := budget.Need("the index of "+l.table.Identity(), indexSize(keys)); err != nil {
		return nil, err
	}
	s := &snapshot{lookup: l, columns: make([]*column.Vector, len(p.fields)), index: group.NewIndex(expr.Types(l.tableKeys))}
	for i, field := range l.fields {
		s.columns[field] = rows.Columns[keyWidth+i]
	}
	converted, scratch := exec.NewProjector(nil, l.tableKeys, 0), new(group.Scratch)
	row := int32(0)
	err = exec.InBatches(ctx, keys, lists.Sequence[int32](keys.Len), func(b *column.Batch) error {
		b, err := converted.Apply(b)
		if err != nil {
			return err
		}
		for _, id := range s.index.Add(b.Columns, b.Len, scratch, nil) {
			if int(id) == len(s.rows) {
				s.rows = append(s.rows, row)
			}
			row++
		}
		return nil
	})
	if passing, ok := passingCodes(ctx, l.filter, s.columns, keys.Len); ok && len(passing) <= maxAllowed && !slices.Contains(passing, -1) {
		s.allowed = lists.Map(keys.Columns, func(all *column.Vector) *column.Vector {
			v := column.New(all.Type)
			v.AppendRows(all, passing)
			return v
		})
	}
	return s, err
}

// indexSize is the most memory that an index of the keys takes: a set for each column, and one for the rows.
func indexSize(keys *column.Batch) int64 {
	rows := int64(keys.Len)
	return column.SetSize(rows, 0) + lists.Sum(keys.Columns, func(v *column.Vector) int64 { return column.SetSize(rows, int64(len(v.Data))) })
}

// passingCodes returns the codes that pass a filter, of the n entries of some dictionaries and of NULL, which is -1.
// The dictionaries are given by position in the input. An error only makes the result unknown, since no row may use that entry.
func passingCodes(ctx context.Context, filter *expr.Expr, dicts []*column.Vector, n int) (passing []int32, known bool) {
	if filter == nil {
		return nil, false
	}
	chunks := slices.Collect(slices.Chunk(append(lists.Sequence[int32](n), -1), column.BatchRows))
	err := parallel.Workers(ctx, len(chunks), runtime.GOMAXPROCS(0), func() parallel.Task {
		evaluator, b := filter.Evaluator(), column.Batch{Columns: make([]*column.Vector, len(dicts))}
		flat := make([]column.Vector, len(dicts))
		return func(_ context.Context, c int) error {
			codes := chunks[c]
			b.Len = len(codes)
			for i, dict := range dicts {
				if dict != nil {
					b.Columns[i] = (&column.Vector{Type: dict.Type, Dict: dict, Codes: codes}).Flat(&flat[i])
				}
			}
			rows, err := evaluator.Select(&b, nil)
			chunks[c] = lists.Map(rows, func(row int32) int32 { return codes[row] })
			return err
		}
	})
	return slices.Concat(chunks...), err == nil
}

// A joiner adds a snapshot's columns to batches. It belongs to one goroutine.
type joiner struct {
	*snapshot
	keys    *exec.Projector
	scratch group.Scratch
	codes   []int32
}

func (j *joiner) join(hosts, out *column.Batch) error {
	keys, err := j.keys.Apply(hosts)
	if err != nil {
		return err
	}
	j.codes = j.index.Find(keys.Columns, &j.scratch, j.codes)
	for i, id := range j.codes {
		if id >= 0 {
			j.codes[i] = j.rows[id]
		}
	}
	for _, i := range j.fields {
		out.Columns[i] = &column.Vector{Type: j.columns[i].Type, Dict: j.columns[i], Codes: j.codes}
	}
	return nil
}

// KeepsUnmatched reports whether a segment may have rows that found no partner in t.
func KeepsUnmatched(cube *metadata.Cube, s *metadata.Segment, t *metadata.Table) bool {
	record, _ := JoinRecord(cube, s)
	return slices.ContainsFunc(record.Unmatched, func(aliases []string) bool {
		return slices.Contains(aliases, t.Alias) && FirstInner(cube.Model, aliases) == nil
	})
}

// FirstInner returns the first of the named tables that the model joins with an inner join, or nil.
func FirstInner(model *metadata.Model, aliases []string) *metadata.Table {
	return lists.Find(model.Tables[1:], func(t *metadata.Table) bool { return !t.Join.Left && slices.Contains(aliases, t.Alias) })
}

// JoinRecord returns what a segment's joins did or, if that was not recorded, the worst that they may have done.
func JoinRecord(cube *metadata.Cube, s *metadata.Segment) (record metadata.JoinRecord, known bool) {
	if record, known = s.Joins(); known {
		return record, true
	}
	for _, t := range cube.Model.Tables[1:] {
		record.Unmatched = append(record.Unmatched, cube.Model.Subtree(t))
		// Kylin checks a lookup's key only for a snapshot.
		hasSnapshot := slices.ContainsFunc(cube.Snapshots, func(snap metadata.Snapshot) bool { return slices.Contains(snap.Aliases, t) })
		if !t.Lookup || s.HasKylinsRows() && !hasSnapshot {
			record.Multiplied = append(record.Multiplied, t.Alias)
		}
	}
	return record, false
}
