package scan

import (
	"math"
	"slices"

	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/sql"
	"kylin-go/internal/sql/expr"
	"kylin-go/metadata"
)

// A Plan says which cuboid is read, and how.
type Plan struct {
	*Filtered
	Cuboid metadata.CuboidID
	// InnerJoins are left joins of the model that the query makes inner, so that it must know which rows had a partner.
	InnerJoins []*metadata.Table

	lookups    []*lookup
	keyFilters map[int]*expr.Expr // by field: the conditions on that row key column alone
}

// Plan picks the cuboid, plans the lookups, and finds the conditions that can be tried before any row is read.
// No column may be added to the input afterwards.
func (in *Filtered) Plan() (_ *Plan, err error) {
	p := &Plan{Filtered: in, keyFilters: map[int]*expr.Expr{}}
	if in.Rows == SnapshotRows {
		return p, nil
	}
	p.Cuboid = p.smallestCuboid()
	for i, f := range p.fields {
		switch f.origin {
		case fromKey:
			if p.keyFilters[i], err = p.filterOn(i); err != nil {
				return nil, err
			}
		case fromSnapshot:
			l := p.lookupOf(f)
			l.fields = append(l.fields, i)
		}
	}
	for _, l := range p.lookups {
		if l.filter, err = p.filterOn(l.fields...); err != nil {
			return nil, err
		}
		if err := l.planKeys(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// lookupOf returns the lookup that gives a derived column, and adds it if it is new.
func (p *Plan) lookupOf(f field) *lookup {
	l := lists.Find(p.lookups, func(l *lookup) bool { return l.table == f.table && slices.Equal(l.hosts, f.hosts) })
	if l == nil {
		l = &lookup{table: f.table, hosts: f.hosts}
		p.lookups = append(p.lookups, l)
	}
	return l
}

// filterOn compiles the conjuncts of WHERE that read only the given fields.
func (p *Plan) filterOn(fields ...int) (*expr.Expr, error) {
	conditions := lists.Filter(p.conditions, func(n *sql.Node) bool {
		names := n.Columns()
		return len(names) > 0 && lists.All(names, func(name string) bool { return slices.Contains(fields, p.Position(name)) })
	})
	return expr.CompileFilter(sql.And(conditions...), sql.Kylin, p.Resolve)
}

// smallestCuboid starts from Kylin's choice, which goes by the number of columns, and takes
// another if the cardinalities of its extra columns suggest under half as many rows.
func (p *Plan) smallestCuboid() metadata.CuboidID {
	needed := p.Needed()
	best := p.Cube.Cuboids.Best(needed)
	if best == needed || len(p.Segments) == 0 || !p.RecordsNulls() { // Kylin may not have built the others
		return best
	}
	combinations := p.combinations(p.Segments[len(p.Segments)-1])
	least := combinations(best&^needed) / 2
	for _, id := range p.Cube.Cuboids.IDs {
		if id.Contains(needed) && combinations(id&^needed) < least {
			best, least = id, combinations(id&^needed)
		}
	}
	return best
}

// combinations returns a function that bounds the distinct rows that a set of row key columns has in a segment.
func (p *Plan) combinations(s *metadata.Segment) func(metadata.CuboidID) float64 {
	sizes := lists.Map(p.Cube.RowKey, func(key metadata.KeyColumn) float64 { return cardinality(s, key.Column) })
	return func(id metadata.CuboidID) float64 {
		product := 1.0
		for _, i := range p.Cube.KeyIndexes(id) {
			product *= sizes[i]
		}
		return product
	}
}

// cardinality bounds the number of a column's values in a segment.
func cardinality(s *metadata.Segment, c *metadata.Column) float64 {
	size := float64(s.InputRecords)
	for _, entry := range s.RowKeyStats {
		if len(entry) == 3 && entry[0] == c.ID {
			if n, ok := entry[1].(float64); ok {
				return max(n, 1)
			}
		}
	}
	stored := s.DimensionRanges[c.ID]
	low, high := ParseBound(stored.Min, c.Type).Values, ParseBound(stored.Max, c.Type).Values
	if low != nil && high != nil && len(low.Ints) > 0 {
		size = min(size, math.Abs(float64(high.Ints[0])-float64(low.Ints[0]))+1)
	}
	return size
}

// HasManyUniqueRows reports whether no two rows that pass the filter agree in all the columns that isKey accepts,
// by their positions, and there may be more than limit rows. Grouping by those columns then has nothing to merge.
func (p *Plan) HasManyUniqueRows(isKey func(position int) bool, limit int64) bool {
	if p.Rows != CuboidRows {
		return false
	}
	disjoint, varying, values := len(p.Segments) == 1, p.Cuboid, p.valueRanges()
	for _, i := range p.Cube.KeyIndexes(p.Cuboid) {
		key := p.Cube.RowKey[i]
		hasSynonyms := key.Encoding.Name == metadata.EncodingBoolean || key.Type.IsFloat() // several codes for one value
		isFixed := len(values[key.Column]) == 1 && values[key.Column][0].IsPoint()
		if hasSynonyms || !isFixed && !isKey(p.Position(key.ID)) {
			return false
		}
		if !isKey(p.Position(key.ID)) {
			varying &^= p.Cube.Bit(i)
		}
		disjoint = disjoint || p.separates(key.Column)
	}
	most := lists.Sum(p.Segments, func(s *metadata.Segment) float64 { return p.combinations(s)(varying) })
	return disjoint && varying != 0 && most > float64(limit) && metadata.SourceRows(p.Segments) > limit
}

// separates reports whether no two segments share a value of the column: it is the partition date, and they are whole days.
func (p *Plan) separates(c *metadata.Column) bool {
	partition := p.Cube.Model.Partition
	return partition != nil && partition.Date == c && c.Type.Kind == column.Date &&
		!slices.ContainsFunc(p.Segments, func(s *metadata.Segment) bool { return s.Start%metadata.Day != 0 || s.End%metadata.Day != 0 })
}
