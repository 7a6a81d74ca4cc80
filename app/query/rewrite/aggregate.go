package rewrite

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"kylin-go/app/home/settings"
	"kylin-go/app/query/scan"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/sql"
	"kylin-go/internal/sql/exec"
	"kylin-go/internal/sql/group"
	"kylin-go/metadata"
)

// Aggregates rewrites the aggregates of a query on a cuboid's rows, or on RAW rows.
type Aggregates struct{ linear }

// NewAggregates returns a rewriter that adds the measures which it uses to the input, and notes their accuracy.
func NewAggregates(in *scan.Filtered, accuracy *Accuracy) *Aggregates {
	m := measures{Filtered: in, accuracy: accuracy, readable: map[*sql.Node]bool{}}
	return &Aggregates{linear{measures: m, counts: map[*sql.Node]*sql.Node{}}}
}

// Rewrite serves as exec.Input.Aggregate.
func (p *Aggregates) Rewrite(g *exec.Grouping, n *sql.Node) (*sql.Node, error) {
	p.groups = g
	if err := sql.RefuseAggregates("another aggregate", n.Args...); err != nil {
		return nil, err
	}
	out := p.aggregate(n)
	if n.Text == exec.Unasked && len(p.accuracy.Notes) > 0 {
		p.refuse("%s", p.accuracy.Notes[0])
	}
	return out, p.err
}

func (p *Aggregates) aggregate(n *sql.Node) *sql.Node {
	distinct := n.Op == "count" && n.Distinct || n.Op == "approx_count_distinct"
	percentile := strings.HasPrefix(n.Op, "percentile")
	switch {
	case n.Op == "intersect_count":
		return p.intersectCount(n.Args)
	case percentile && len(n.Args) != 2, !percentile && len(n.Args) == 0, !percentile && !distinct && len(n.Args) > 1:
		return p.refuse("wrong number of arguments")
	case distinct:
		return orZero(p.countDistinct(n.Args, n.Op != "count"))
	case n.Op == "min" || n.Op == "max":
		return p.extreme(n.Op, n.Args[0])
	case n.Op == "count":
		return orZero(p.total(p.countOf(n.Args[0])))
	case n.Op == "sum":
		return p.sum(n.Args[0], n.Distinct)
	case n.Op == "avg":
		return p.average(n.Args[0], n.Distinct)
	case n.Distinct:
		return p.refuse("DISTINCT is not supported in this aggregate")
	case percentile:
		return p.percentile(n.Op, n.Args[0], n.Args[1])
	}
	return p.variance(n.Op, n.Args[0])
}

func (p *Aggregates) sum(e *sql.Node, distinct bool) *sql.Node {
	if distinct {
		return p.add("sum distinct", group.SumDistinct, sql.Call("*", e, one))
	}
	p.ambiguous = nil
	part := p.sumOf(e)
	if p.ambiguous != nil { // The query fails if a group's sum is made only of zeros that may stand for NULL.
		refusal := fault.Invalid("a group's sum is 0 or NULL, and the cube cannot tell which; add the measure COUNT(%s), or sum COALESCE(%[1]s, 0)", p.ambiguous)
		p.zeroAsNull = true
		isCertain := when(sql.IsNull(part), null, when(sql.IsNull(p.sumOf(e)), zero, one))
		p.zeroAsNull = false
		p.add("require any", group.CheckedSum(func(certain int64) bool { return certain > 0 }, refusal), isCertain)
	}
	return p.total(part)
}

func (p *Aggregates) average(e *sql.Node, distinct bool) *sql.Node {
	sum := p.sum(e, distinct)
	var count *sql.Node
	if distinct {
		count = p.add("count distinct", group.CountDistinct, e)
	} else {
		count = p.total(p.countOf(e))
	}
	return sql.Call("/", sum, sql.Cast(count, "decimal(19,0)")) // Dividing integers would drop the fraction.
}

func (p *Aggregates) extreme(op string, e *sql.Node) *sql.Node {
	kind, start := metadata.Min, group.Min
	if op == "max" {
		kind, start = metadata.Max, group.Max
	}
	part := p.mapBranches(e, func(e *sql.Node) *sql.Node {
		switch m := p.find(kind, e); {
		case m >= 0 && p.RecordsNulls():
			return p.storedExtreme(m, e)
		case m >= 0 && !p.perRow(e):
			return p.kylinsExtreme(m, e)
		}
		return p.needPerRow(e, kind.String())
	})
	return p.add(op, start, part)
}

// storedExtreme is a MIN or MAX in our own segments, which may have been told to store 0 for a row of only NULLs.
func (p *Aggregates) storedExtreme(m int, e *sql.Node) *sql.Node {
	value, stored := p.Measure(m), p.Cube.Measures[m]
	zeros := p.record(stored).Zeros
	unrecorded := slices.ContainsFunc(p.Segments, func(s *metadata.Segment) bool {
		_, recorded := p.Cube.MeasureRecord(s, stored)
		return !recorded
	})
	switch counted := p.find(metadata.Count, e); {
	case counted >= 0 && !p.record(p.Cube.Measures[counted]).CountsBlanks && (zeros || unrecorded && p.heldNulls(stored.Column.ID)):
		return when(sql.Call(">", p.Measure(counted), zero), value, null)
	case !zeros:
		return value
	case p.perRow(e):
		return e
	case settings.NullMinMax.Get(p.Cube.Properties) == "zero":
		p.accuracy.Notes = append(p.accuracy.Notes, fmt.Sprintf("%s=zero, so MIN and MAX may take a NULL in %s for 0", settings.NullMinMax.Name, e))
		return value
	}
	p.require(sql.Call("or", sql.IsNull(value), sql.Call("<>", value, zero)),
		fmt.Sprintf("some segments were built with %s=zero, and a 0 in them may stand for NULL; refresh them, or set that again to accept it", settings.NullMinMax.Name))
	return value
}

// kylinsExtreme is a MIN or MAX in segments that Kylin built, where each NULL was taken for 0.
func (p *Aggregates) kylinsExtreme(m int, e *sql.Node) *sql.Node {
	counted := p.find(metadata.Count, e)
	if counted < 0 {
		p.accuracy.Notes = append(p.accuracy.Notes, fmt.Sprintf("in the segments that Kylin built, MIN and MAX take a NULL in %s for 0", e))
		return p.Measure(m)
	}
	count, value := p.Measure(counted), p.Measure(m)
	p.require(sql.Call("or", sql.Call("in", count, zero, p.Weight()), sql.Call("<>", value, zero)),
		"Kylin built some of the segments, and took a NULL for 0; refresh them with kylin-go")
	return when(sql.Call(">", count, zero), value, null)
}

// sketch returns the stored measure of a kind that aggregates the arguments, and the expression for its bytes.
// One argument may be a CASE that gives the column or NULL.
func (p *Aggregates) sketch(kind metadata.MeasureKind, args ...*sql.Node) (*metadata.Measure, *sql.Node) {
	found := p.find(kind, args...)
	if found >= 0 {
		return &p.Cube.Measures[found], p.Measure(found)
	}
	fits := len(args) == 1
	n := p.mapBranches(args[0], func(e *sql.Node) *sql.Node {
		if m := p.find(kind, e); m >= 0 && (found < 0 || m == found) {
			found = m
			return p.Measure(m)
		}
		fits = fits && e.Op == sql.OpNull
		return e
	})
	if !fits || found < 0 {
		return nil, nil
	}
	return &p.Cube.Measures[found], n
}

func (p *Aggregates) countDistinct(args []*sql.Node, preferEstimate bool) *sql.Node {
	hll, sketches := p.sketch(metadata.HLL, args...)
	all := sql.Call("", args...)
	for _, kind := range []metadata.MeasureKind{metadata.Bitmap, metadata.BitmapMap} {
		m, bitmaps := p.sketch(kind, args...)
		if m == nil || preferEstimate && hll != nil {
			continue
		}
		if p.Cube.HasTwoSpellings(p.Segments, *m) {
			return p.countDimensions(args, fmt.Sprintf("Kylin built some of the segments, and may have counted %s with trailing zeros, "+
				"so a value could count twice; refresh them with kylin-go", m.Column))
		}
		start := bitmapCount(kind == metadata.BitmapMap)
		if p.hasGlobalIDs(*m) {
			return p.add("bitmap", start, bitmaps)
		}
		if p.perRow(all) && len(p.Segments) > 1 {
			return p.add("count distinct", group.CountDistinct, args...)
		}
		if i := slices.IndexFunc(p.Segments, func(s *metadata.Segment) bool { return s.IsMerged }); i >= 0 && kind == metadata.Bitmap {
			return p.refuse("segment %s was merged from segments that number the values differently; give %s a global dictionary and rebuild", p.Segments[i].Name, m.Column)
		}
		return p.add("bitmap", start, bitmaps, p.SegmentNumber())
	}
	if hll == nil || !preferEstimate && p.perRow(all) {
		if len(args) == 1 {
			all = args[0]
		}
		p.needPerRow(all, "COUNT_DISTINCT")
		return p.add("count distinct", group.CountDistinct, args...)
	}
	if tuples, joined := p.Cube.TupleHashes(p.Segments); tuples && joined && len(args) > 1 {
		return p.countDimensions(args, "the segments hash its columns in two ways, so values would count twice; rebuild all segments in one range")
	}
	p.accuracy.Estimates = append(p.accuracy.Estimates, hll.Name)
	if !preferEstimate {
		p.accuracy.Warnings = append(p.accuracy.Warnings, fmt.Sprintf("%s is a HyperLogLog; write APPROX_COUNT_DISTINCT to accept that, or add an exact measure", hll.Name))
	}
	return p.add("estimate", hllCount(hll.Size), sketches)
}

// hasGlobalIDs reports whether a value is the same member of a bitmap in every segment read.
func (p *Aggregates) hasGlobalIDs(m metadata.Measure) bool {
	d := p.Cube.Dictionary(m.Column)
	// Our builds borrow another cube's dictionary only if it is global. Kylin's borrow any.
	return !p.Cube.CountsIDs(m) || d.Kind == metadata.GlobalDictionary || d.Kind == metadata.HiveDictionary || d.Borrow != nil && p.RecordsNulls()
}

// countDimensions counts distinct values without a measure. Unless the arguments are dimensions, it refuses for the given reason.
func (p *Aggregates) countDimensions(args []*sql.Node, reason string) *sql.Node {
	if !lists.All(args, p.perRow) {
		return p.refuse("%s", reason)
	}
	return p.add("count distinct", group.CountDistinct, args...)
}

func (p *Aggregates) percentile(op string, e, fraction *sql.Node) *sql.Node {
	q, err := strconv.ParseFloat(fraction.Text, 64)
	if err != nil || fraction.Op != sql.OpNumber || q < 0 || q > 1 {
		return p.refuse("the second argument must be a number from 0 to 1")
	}
	m, digests := p.sketch(metadata.Percentile, e)
	if m == nil {
		return p.refuse("no measure holds it; add the measure PERCENTILE_APPROX(%.200s)", e)
	}
	p.accuracy.Estimates = append(p.accuracy.Estimates, m.Name)
	if op != "percentile_approx" {
		p.accuracy.Warnings = append(p.accuracy.Warnings, fmt.Sprintf("%s is a digest of the values; write PERCENTILE_APPROX to accept that", m.Name))
	}
	return p.add("percentile "+fraction.Text, quantile(m.Size, q), digests)
}

func (p *Aggregates) variance(op string, e *sql.Node) *sql.Node {
	name, sample := "var_pop", !strings.HasSuffix(op, "_pop") && op != "stddev_sum"
	if sample {
		name = "var_samp"
	}
	var out *sql.Node
	switch m, moments := p.sketch(metadata.StddevSum, e); {
	case m != nil && p.RecordsNulls():
		out = p.add(name, momentsVariance(sample), moments)
	case m != nil && !p.perRow(e):
		return p.refuse("Kylin built some of the segments, and its STDDEV_SUM values are wrong; refresh them with kylin-go")
	default:
		value := sql.Cast(sql.Call("*", p.needPerRow(e, "STDDEV_SUM"), one), "double")
		out = p.add(name, momentsVariance(sample), value, p.Weight())
	}
	if strings.HasPrefix(op, "stddev") {
		out = sql.Call("sqrt", out)
	}
	return out
}
