package expr

import (
	"cmp"
	"slices"
	"unicode"

	"kylin-go/internal/base/column"
	"kylin-go/internal/sql"
)

// A Bound is one end of a range: value Row of Values, or no limit if Values is nil.
type Bound struct {
	Values *column.Vector
	Row    int
	Open   bool // the value itself is outside
}

// A Range is an interval of a column's values. It never holds NULL.
type Range struct{ Low, High Bound }

// Point returns the range of one value.
func Point(values *column.Vector, row int) Range {
	b := Bound{Values: values, Row: row}
	return Range{b, b}
}

// IsPoint reports whether r holds at most one value.
func (r Range) IsPoint() bool {
	return r.Low.Values != nil && r.High.Values != nil && column.Compare(r.Low.Values, r.Low.Row, r.High.Values, r.High.Row) == 0
}

// Ranges returns sorted, disjoint ranges that hold the given column's value in every row for which
// the condition is true. They may hold more. The second result is false if nothing is known.
func (e *Expr) Ranges(index int) ([]Range, bool) { return e.root.ranges(index) }

func (t *term) ranges(index int) (ranges []Range, known bool) {
	switch t.op {
	case "and":
		return rangesOfAll(t.args, index)
	case "or":
		for _, arg := range t.args {
			more, ok := arg.ranges(index)
			if !ok {
				return nil, false
			}
			ranges = append(ranges, more...)
		}
		return Union(ranges), true
	case sql.OpColumn:
		return compared(t, index, "=", &column.Vector{Type: typeBoolean, Ints: []int64{1}})
	case "not":
		return compared(t.args[0], index, "=", &column.Vector{Type: typeBoolean, Ints: []int64{0}})
	case "like":
		return t.prefixRange(index)
	case "in":
		return compared(t.args[0], index, "=", t.list)
	case "=", "<", "<=", ">", ">=":
		if value := t.args[1].value; value != nil {
			return compared(t.args[0], index, t.op, value)
		}
		if value := t.args[0].value; value != nil {
			return compared(t.args[1], index, sql.Mirrored[t.op], value)
		}
	}
	return nil, t.value != nil && t.typ == typeBoolean && !(operand{t.value, 0}).isTrue(0)
}

// prefixRange returns the texts that begin as the pattern of a LIKE does.
func (t *term) prefixRange(index int) ([]Range, bool) {
	x, pattern := t.args[0], t.args[1].value
	if pattern == nil || pattern.IsNull(0) || x.op != sql.OpColumn || x.columns[0] != index || x.typ.Kind != column.Varchar {
		return nil, false
	}
	prefix := pattern.Bytes(0)
	// Beyond ASCII, the next byte may be no text at all.
	if end := slices.IndexFunc(prefix, func(c byte) bool { return c == '%' || c == '_' || int(c) == t.escape || c >= unicode.MaxASCII }); end >= 0 {
		prefix = prefix[:end]
	}
	if len(prefix) == 0 {
		return nil, false
	}
	ends := column.New(x.typ)
	ends.AppendBytes(prefix)
	ends.AppendBytes(prefix)
	ends.Data[len(ends.Data)-1]++
	return []Range{{Bound{Values: ends}, Bound{Values: ends, Row: 1, Open: true}}}, true
}

// rangesOfAll intersects by halves, since one condition at a time would take quadratic time.
func rangesOfAll(conditions []*term, index int) ([]Range, bool) {
	if len(conditions) == 1 {
		return conditions[0].ranges(index)
	}
	a, knownA := rangesOfAll(conditions[:len(conditions)/2], index)
	b, knownB := rangesOfAll(conditions[len(conditions)/2:], index)
	if knownA && knownB {
		return Intersect(a, b), true
	}
	return append(a, b...), knownA || knownB
}

// compared returns the ranges in which x op v holds for some v of values.
func compared(x *term, index int, op string, values *column.Vector) ([]Range, bool) {
	for x.op == "widen" {
		x = x.args[0]
	}
	if x.op != sql.OpColumn || x.columns[0] != index {
		return nil, false
	}
	// A constant that the column's type cannot hold is rounded, and the range then includes the rounded value.
	narrow, wide := frame{out: column.New(x.typ)}, frame{out: column.New(values.Type)}
	down, up := conversionOf(values.Type, x.typ, sql.Kylin), conversionOf(x.typ, values.Type, sql.Kylin)
	var ranges []Range
	for i := range values.Len() {
		if values.IsNull(i) {
			continue
		}
		b := Bound{Values: values, Row: i, Open: op == "<" || op == ">"}
		if values.Type != x.typ && !x.typ.IsString() {
			if !down(&narrow, values, i) || !up(&wide, narrow.out, len(ranges)) {
				return nil, false
			}
			b = Bound{Values: narrow.out, Row: len(ranges), Open: b.Open && column.Compare(values, i, wide.out, len(ranges)) == 0}
		}
		r := Range{b, b}
		switch op[0] {
		case '<':
			r.Low = Bound{}
		case '>':
			r.High = Bound{}
		}
		ranges = append(ranges, r)
	}
	return Union(ranges), true
}

// The side of a range on which a bound stands.
const (
	low  = -1
	high = 1
)

// compareBounds orders two bounds along the column's values.
func compareBounds(a Bound, sideA int, b Bound, sideB int) int {
	if a.Values == nil || b.Values == nil {
		return cmp.Compare(sideA*int(bit(a.Values == nil)), sideB*int(bit(b.Values == nil)))
	}
	return cmp.Or(column.Compare(a.Values, a.Row, b.Values, b.Row), cmp.Compare(-sideA*int(bit(a.Open)), -sideB*int(bit(b.Open))))
}

// Union sorts ranges and joins those that overlap, in place.
func Union(ranges []Range) []Range {
	slices.SortFunc(ranges, func(a, b Range) int { return compareBounds(a.Low, low, b.Low, low) })
	out := ranges[:0]
	for _, r := range ranges {
		if last := len(out) - 1; last < 0 || compareBounds(out[last].High, high, r.Low, low) < 0 {
			out = append(out, r)
		} else if compareBounds(out[last].High, high, r.High, high) < 0 {
			out[last].High = r.High
		}
	}
	return out
}

// Intersect returns what two sorted lists of disjoint ranges have in common.
func Intersect(a, b []Range) []Range {
	var out []Range
	for len(a) > 0 && len(b) > 0 {
		if compareBounds(a[0].High, high, b[0].High, high) > 0 {
			a, b = b, a
		}
		r := a[0]
		if compareBounds(r.Low, low, b[0].Low, low) < 0 {
			r.Low = b[0].Low
		}
		if compareBounds(r.Low, low, r.High, high) <= 0 {
			out = append(out, r)
		}
		a = a[1:]
	}
	return out
}

// Overlaps reports whether r shares a value with any of the sorted, disjoint ranges.
func Overlaps(ranges []Range, r Range) bool {
	at, _ := slices.BinarySearchFunc(ranges, r.Low, func(r Range, start Bound) int { return compareBounds(r.High, high, start, low) })
	return at < len(ranges) && compareBounds(ranges[at].Low, low, r.High, high) <= 0
}
