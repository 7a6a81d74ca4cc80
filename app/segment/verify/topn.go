package verify

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"kylin-go/app/segment"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
	"kylin-go/metadata"
)

// A topNChecker checks that each list of a TOP_N has distinct keys, whose ids are in their dictionaries.
// Other codes are not decoded, since a value that was cut to fit need not be one of its column's type.
type topNChecker struct {
	index     int // Among the cube's measures.
	name      string
	codecs    []*segment.Codec
	keyLength int

	weights []int64
	values  column.Vector
	sorted  [][]byte
}

func topNCheckers(ctx context.Context, r *segment.Reader) (checkers []*topNChecker, _ error) {
	for i, m := range r.Cube.Measures {
		if m.Kind != metadata.TopN {
			continue
		}
		codecs, err := r.Codecs(ctx, m.Keys)
		if err != nil {
			return nil, err
		}
		checkers = append(checkers, &topNChecker{index: i, name: m.Name, codecs: codecs,
			keyLength: lists.Sum(codecs, func(c *segment.Codec) int { return c.Width })})
	}
	return checkers, nil
}

// check looks at a batch that has every measure.
func (t *topNChecker) check(b *segment.Batch) error {
	for row := range b.Len {
		if err := t.checkList(b.Measures[t.index].Bytes(row)); err != nil {
			return fmt.Errorf("row %x, measure %s: %w", b.Key(row), t.name, err)
		}
	}
	return nil
}

func (t *topNChecker) checkList(stored []byte) (err error) {
	var keys []byte
	if t.weights, keys, err = segment.ReadTopN(t.weights[:0], stored, t.keyLength); err != nil || len(keys) == 0 {
		return err
	}
	t.sorted = slices.AppendSeq(t.sorted[:0], slices.Chunk(keys, t.keyLength))
	slices.SortFunc(t.sorted, bytes.Compare)
	for i := 1; i < len(t.sorted); i++ {
		if bytes.Equal(t.sorted[i-1], t.sorted[i]) {
			return fmt.Errorf("key %x appears twice", t.sorted[i])
		}
	}
	for _, c := range t.codecs {
		if c.Dictionary != nil {
			if err := c.Decode(&t.values, keys, t.keyLength, len(t.weights)); err != nil {
				return err
			}
		}
		keys = keys[c.Width:]
	}
	return nil
}
