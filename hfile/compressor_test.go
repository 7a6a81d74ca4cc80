package hfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"kylin-go/internal/base/lists"
)

// Add gives no hints, so it shows what a full search makes of the same cells.
func TestHintsCostLittleSpace(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	phrases := []string{text(random, 13), text(random, 13), text(random, 13)}
	noise := func() string { return string(binary.BigEndian.AppendUint16(nil, uint16(random.Uint32()))) }
	for name, c := range map[string]struct {
		value     func() string
		hintsSuit bool
	}{
		"a count and a sum":         {func() string { return "\x01\x8e" + noise() }, true},
		"three equal doubles":       {func() string { x := "\x40" + noise() + "\x3d\x70\xa3\xd7\x0a"; return "\x01" + x + x + x }, true},
		"repeats far from the hint": {func() string { return noise() + phrases[random.IntN(3)] }, false},
	} {
		cells := make([]cell, 50_000)
		for i := range cells {
			cells[i] = cell{string(binary.BigEndian.AppendUint64(nil, uint64(3*i))), "M", c.value()}
		}
		opts := Options{Family: "F", FastDiff: true, Compression: Snappy}
		var file bytes.Buffer
		w := must(NewWriter(&file, opts))
		e := must(NewEncoder(opts, w.WriteBlock))
		rows := toRows(cells, stride)
		if strings.Contains(name, "doubles") {
			rows.LongNumbers = [][]int{lists.Map(rows.End, func(end int) int { return end - 16 }), lists.Map(rows.End, func(end int) int { return end - 8 })}
		}
		must(0, errors.Join(e.AddRows(rows), e.Flush(), w.Close()))
		if full := len(must(write(opts, cells))); e.excess <= 0 != c.hintsSuit || 100*file.Len() > hintedPercent*full {
			t.Errorf("%s: %d bytes, and %d by a full search; hints suit: %t", name, file.Len(), full, e.excess <= 0)
		}
		if got, err := readAll(must(open(file.Bytes()))); err != nil || !slices.Equal(got, cells) {
			t.Errorf("%s: read %d cells, %v", name, len(got), err)
		}
	}
}
