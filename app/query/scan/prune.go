package scan

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"kylin-go/cubing/rowkey"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/sql"
	"kylin-go/internal/sql/expr"
	"kylin-go/metadata"
)

// A Filtered is an input with its filter, and the segments that it may find rows in.
// Whatever is read must still go through the filter: the scan only skips what cannot pass.
type Filtered struct {
	*Input
	Where    *expr.Expr // nil for none
	Segments []*metadata.Segment

	conditions []*sql.Node // the conjuncts of Where
}

// Filter compiles a condition, which may be nil, and prunes the segments. Of a snapshot, only the newest is read.
func (in *Input) Filter(where *sql.Node) (_ *Filtered, err error) {
	f := &Filtered{Input: in, conditions: where.Conjuncts()}
	if f.Where, err = expr.CompileFilter(where, sql.Kylin, in.Resolve); err != nil {
		return nil, err
	}
	if in.Cube == nil {
		return f, nil
	}
	ready := in.Cube.Instance.ReadySegments()
	if in.Rows != SnapshotRows {
		f.Segments = f.prune(ready)
	} else if len(ready) > 0 {
		f.Segments = []*metadata.Segment{metadata.NewestSnapshots(ready)}
	}
	return f, nil
}

// RecordsNulls reports whether every segment read tells which columns held NULLs, as ours do and Kylin's do not.
func (p *Filtered) RecordsNulls() bool {
	return !slices.ContainsFunc(p.Segments, (*metadata.Segment).HasKylinsRows)
}

// AgreesWithRows reports whether a measure has aggregated the values that its columns show in a query, in their own type.
func (p *Filtered) AgreesWithRows(m metadata.Measure) bool {
	return lists.All(m.Columns, func(c *metadata.Column) bool {
		sameType := c.Type.IsInteger() && m.Type.IsInteger() || c.Type.Kind == m.Type.Kind && c.Type.Scale <= m.Type.Scale && c.Type.Kind != column.Float
		sources := c.Sources()
		if p.Has(c.ID) {
			sources = []*metadata.Column{c}
		}
		return (sameType || m.Kind == metadata.Count) && lists.All(sources, p.showsBuiltValues)
	})
}

// showsBuiltValues reports whether a column, if it can be read, is sure to have the values that the builds read.
// A derived one has the newest instead, and an encoding may have changed them.
func (p *Filtered) showsBuiltValues(c *metadata.Column) bool {
	f, ok := p.known[p.Column(c).Columns()[0]]
	return !ok || f.origin == fromKey && lists.All(p.Segments, func(s *metadata.Segment) bool {
		key := p.Cube.RowKey[f.index]
		if key.Encoding.Name == metadata.EncodingDict { // Another column's dictionary may lack values.
			return !slices.ContainsFunc(p.Cube.Dictionaries, func(d metadata.Dictionary) bool { return d.Same(key.Column) && (d.Reuse != nil || d.Borrow != nil) })
		}
		return StoredValues(p.Cube, s, key).Low.Values != nil
	})
}

// valueRanges holds, for some row key columns, all values that can pass the filter.
type valueRanges map[*metadata.Column][]expr.Range

func (p *Filtered) valueRanges() valueRanges {
	all := valueRanges{}
	for i, f := range p.fields {
		if f.origin == fromKey && p.Where != nil {
			if ranges, known := p.Where.Ranges(i); known {
				all[f.hosts[0]] = ranges
			}
		}
	}
	return all
}

// maxAllowed is the most values that are worth listing to narrow a scan.
const maxAllowed = 1 << 15

// allow limits a column to some values, if they compare as its own do.
func (r *reading) allow(c *metadata.Column, values *column.Vector) {
	if !SameRepresentation(c.Type, values.Type) || c.Type.Kind == column.Char || c.Type.IsFloat() {
		return
	}
	present := lists.Filter(lists.Sequence[int](values.Len()), func(row int) bool { return !values.IsNull(row) })
	var allowed []expr.Range
	if len(present) <= maxAllowed {
		allowed = expr.Union(lists.Map(present, func(row int) expr.Range { return expr.Point(values, row) }))
	} else {
		compare := func(i, j int) int { return column.Compare(values, i, values, j) }
		allowed = []expr.Range{{Low: expr.Bound{Values: values, Row: slices.MinFunc(present, compare)}, High: expr.Bound{Values: values, Row: slices.MaxFunc(present, compare)}}}
		r.manyValues[c] = append(r.manyValues[c], values)
	}
	if earlier, ok := r.values[c]; ok {
		allowed = expr.Intersect(earlier, allowed)
	}
	r.values[c] = allowed
}

// prune drops the segments in which the filter can find nothing.
func (p *Filtered) prune(segments []*metadata.Segment) []*metadata.Segment {
	if p.Where != nil {
		if _, never := p.Where.Ranges(-1); never {
			return nil
		}
	}
	ranges := p.valueRanges()
	return slices.DeleteFunc(segments, func(s *metadata.Segment) bool { return s.InputRecords == 0 || ranges.exclude(p.Cube, s) })
}

// exclude reports whether a segment has no value in the ranges of some column.
func (v valueRanges) exclude(cube *metadata.Cube, s *metadata.Segment) bool {
	for c, ranges := range v {
		held := StoredValues(cube, s, cube.RowKey[cube.KeyIndex(c)])
		if !expr.Overlaps(ranges, held) {
			return true
		}
	}
	return false
}

// StoredValues returns a range that holds a row key column's values in a segment. The segment records the least
// and the greatest source value. A lossy encoding may have stored a value outside those, and then the bound is left out.
func StoredValues(cube *metadata.Cube, s *metadata.Segment, key metadata.KeyColumn) expr.Range {
	recorded := s.DimensionRanges[key.ID]
	held := expr.Range{Low: ParseBound(recorded.Min, key.Type), High: ParseBound(recorded.Max, key.Type)}
	if held.Low.Values == nil || held.High.Values == nil {
		return expr.Range{}
	}
	if key.Type.Kind == column.Timestamp { // A fraction or a time of day may have been cut off.
		held.Low.Values = startOfDay(held.Low.Values)
	}
	encoding := rowkey.Of(key.Encoding, key.Type)
	fits := func(v *column.Vector) bool {
		_, err := encoding.Encode(nil, v, 0)
		return err == nil
	}
	partition := cube.Model.Partition
	switch kind := encoding.Kind; {
	case kind == rowkey.Dict:
		return held
	case kind == rowkey.FixedLength && key.Type.IsString():
		// A text that is cut sorts earlier, unless it ends in half a character.
		if !strings.ContainsFunc(*recorded.Max, func(r rune) bool { return r > unicode.MaxASCII }) {
			return expr.Range{High: held.High}
		}
	case key.Type.Kind == column.Timestamp && (kind == rowkey.Date || kind == rowkey.Time):
		if fits(held.Low.Values) && held.High.Values.Time(0).Year() < timeEncodingEnd {
			return held
		}
	case key.Type.IsInteger() && kind >= rowkey.Integer, key.Type.Kind == column.Date && encoding.IsArithmetic(),
		// Between two dates in text or digits lie others that are no dates, but a build stops at those in its partition column.
		partition != nil && partition.Date == key.Column && (kind == rowkey.Date || kind == rowkey.Time):
		if fits(held.Low.Values) && fits(held.High.Values) {
			return held
		}
	}
	return expr.Range{}
}

// timeEncodingEnd is the year in which the seconds of the time encoding wrap around.
const timeEncodingEnd = 2106

func startOfDay(v *column.Vector) *column.Vector {
	day := column.New(v.Type)
	day.AppendTime(v.Time(0).Truncate(24 * time.Hour))
	return day
}

// ParseBound reads a value that a segment records. It gives no bound where the order of such values is in doubt.
func ParseBound(text *string, t column.Type) expr.Bound {
	// Strings were compared by Java's order, which agrees with ours only below U+D800.
	if v := column.New(t); text != nil && !strings.ContainsFunc(*text, func(r rune) bool { return r >= 0xD800 }) &&
		!t.IsFloat() && v.Parse([]byte(*text)) {
		return expr.Bound{Values: v}
	}
	return expr.Bound{}
}
