package aggregate

import (
	"math"

	"kylin-go/cubing/block"
	"kylin-go/cubing/coding"
	"kylin-go/cubing/measure"
	"kylin-go/internal/base/column"
)

// A percentile's items are centroids: an ordered mean and a count. Short lists are exact. Long
// ones are compressed, but far less than what is stored, so merging cuboid after cuboid adds little error.
type percentile struct {
	base
}

const (
	// A list is compressed when it has longList centroids per unit of compression, to finer times the stored compression.
	longList = 64
	finer    = 4

	signBit = 1 << 63
)

// NewPercentile returns a PERCENTILE_APPROX.
func NewPercentile(spec Spec) Aggregator { return &percentile{base: base{Spec: spec}} }

func addCentroid(c *block.Column, centroid measure.Centroid) {
	addItem(c, orderedFloat(centroid.Mean)^signBit, uint64(centroid.Count))
}

func (m *percentile) Stage(dst *block.Column, rows *column.Batch, s *StageScratch) {
	dst.Reset(2)
	v := m.floats(rows, s)
	for i, x := range v.Floats {
		switch {
		case v.IsNull(i):
		case isFinite(x):
			addCentroid(dst, measure.Centroid{Mean: x, Count: 1})
		default:
			m.refuse(v, i, "has no place in a percentile; filter its row out")
		}
		dst.EndRow()
	}
}

func (m *percentile) Restage(dst *block.Column, values *column.Vector, _ map[string]coding.Stored, s *StageScratch) (err error) {
	dst.Reset(2)
	for row := range values.Len() {
		if s.centroids, err = measure.ReadPercentile(s.centroids[:0], values.Bytes(row)); err != nil {
			return err
		}
		for _, centroid := range s.centroids {
			addCentroid(dst, centroid)
		}
		dst.EndRow()
	}
	return nil
}

func (m *percentile) Merge(dst, src *block.Column, g *block.Groups, s *Scratch) {
	merged := &s.merged
	merged.Reset(0)
	mergeLists(merged, src, g, listKind{combine: add}, s)
	dst.Reset(2)
	for row := range g.N {
		if keys, counts := list(merged, row); len(keys) <= longList*m.Type.Precision {
			dst.Planes[0], dst.Planes[1] = append(dst.Planes[0], keys...), append(dst.Planes[1], counts...)
		} else {
			for _, centroid := range m.digest(merged, row, finer*m.Type.Precision, s) {
				addCentroid(dst, centroid)
			}
		}
		dst.EndRow()
	}
}

func (m *percentile) digest(c *block.Column, row, compression int, s *Scratch) []measure.Centroid {
	keys, counts := list(c, row)
	s.centroids = s.centroids[:0]
	for i, key := range keys {
		s.centroids = append(s.centroids, measure.Centroid{Mean: math.Float64frombits(ordered(key ^ signBit)), Count: int64(counts[i])})
	}
	s.digest = measure.Compress(s.digest[:0], s.centroids, compression)
	return s.digest
}

func (m *percentile) Growth(sample *block.Column, s *Scratch) func(float64) float64 {
	return listGrowth(sample, 0, s, func(values, _ float64) float64 { return 5 * min(values, 6*float64(m.Type.Precision)) })
}

func (m *percentile) appendRow(dst []byte, c *block.Column, row int, _ uint64, s *Scratch) ([]byte, error) {
	return measure.AppendPercentile(dst, m.Type.Precision, m.digest(c, row, m.Type.Precision, s)), nil
}
