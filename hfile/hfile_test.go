package hfile

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
)

type cell struct{ row, qualifier, value string }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(opts Options, cells []cell) ([]byte, error) {
	var file bytes.Buffer
	w := must(NewWriter(&file, opts))
	e := must(NewEncoder(opts, w.WriteBlock))
	for _, c := range cells {
		if err := e.Add([]byte(c.row), []byte(c.qualifier), []byte(c.value)); err != nil {
			return nil, err
		}
	}
	err := errors.Join(e.Flush(), w.Close())
	return file.Bytes(), err
}

func open(file []byte) (*Reader, error) { return NewReader(bytes.NewReader(file), int64(len(file))) }

func current(s *Scanner) cell { return cell{string(s.Row()), string(s.Qualifier()), string(s.Value())} }

func readAll(r *Reader) (cells []cell, err error) {
	s := r.NewScanner()
	for s.Next() {
		cells = append(cells, current(s))
	}
	return cells, s.Err()
}

func text(random *rand.Rand, size int) string {
	b := make([]byte, size)
	for i := range b {
		b[i] = "\x00M\x7f\x80\xff"[random.IntN(5)]
	}
	return string(b)
}

func randomCells(random *rand.Rand, n int) (cells []cell) {
	rowSize, valueSize := []int{3, 12, 300}[random.IntN(3)], []int{2, 20, 400}[random.IntN(3)]
	for range n {
		row := text(random, 1+random.IntN(rowSize))
		for range 1 + random.IntN(3) {
			cells = append(cells, cell{row, text(random, random.IntN(3)), text(random, random.IntN(valueSize))})
		}
	}
	order := func(a, b cell) int { return cmp.Or(cmp.Compare(a.row, b.row), cmp.Compare(a.qualifier, b.qualifier)) }
	slices.SortFunc(cells, order)
	return slices.CompactFunc(cells, func(a, b cell) bool { return order(a, b) == 0 })
}

func TestRandomFiles(t *testing.T) {
	levels := map[int64]int{}
	for seed := range uint64(48) {
		random := rand.New(rand.NewPCG(seed, 0))
		opts := Options{Family: "F1", Compression: codecs[1+seed%4].name, FastDiff: seed&4 == 0, BlockSize: 1 << (6 + random.IntN(10))}
		cells := randomCells(random, 1+random.IntN(1000))
		r := must(open(must(write(opts, cells))))
		levels[r.trailer.levels]++
		if got, err := readAll(r); err != nil || !slices.Equal(got, cells) {
			t.Fatalf("seed %d: got %d of %d cells, %v", seed, len(got), len(cells), err)
		}
		if first, last := r.Rows(); string(first) != cells[0].row || string(last) != cells[len(cells)-1].row {
			t.Errorf("seed %d: rows %x to %x", seed, first, last)
		}
		if err := r.Verify(t.Context()); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
		s := r.NewScanner()
		for i := range 200 {
			row := cells[i*len(cells)/200].row // ascending, as in a query
			if i%3 == 0 {
				row = text(random, random.IntN(5))
			}
			at, _ := slices.BinarySearchFunc(cells, row, func(c cell, row string) int { return cmp.Compare(c.row, row) })
			for step, ok := 0, s.Seek([]byte(row)); step < 2; step, ok = step+1, s.Next() {
				if ok != (at+step < len(cells)) || ok && current(s) != cells[at+step] {
					t.Fatalf("seed %d: step %d after a seek to %x is wrong (%v)", seed, step, row, s.Err())
				}
			}
		}
	}
	if levels[1] == 0 || levels[2] == 0 {
		t.Errorf("files by index levels: %v", levels)
	}
}

func TestLargeValuesGiveTheSameBlocksWithoutStayingInTheEncoder(t *testing.T) {
	large := text(rand.New(rand.NewPCG(1, 0)), 2*largeValue+5)
	cells := []cell{{"a", "M", "small"}, {"b", "M", large}, {"c", "M", large}, {"d", "M", "small"}}
	for seed := range 8 {
		opts := Options{Family: "F", Compression: codecs[1+seed%4].name, FastDiff: seed&4 == 0}
		if got, err := readAll(must(open(must(write(opts, cells))))); err != nil || !slices.Equal(got, cells) {
			t.Errorf("%+v: got %d cells, %v", opts, len(got), err)
		}
		firstBlock := func(blockSize int) (data []byte, kept int) {
			opts.BlockSize = blockSize
			e := must(NewEncoder(opts, func(b Block) error { data = bytes.Clone(b.Data); return nil }))
			must(0, errors.Join(e.Add([]byte("a"), nil, []byte(large)), e.Flush()))
			return data, cap(e.raw) + cap(e.packed)
		}
		got, kept := firstBlock(1000)
		if want, _ := firstBlock(2 * len(large)); !bytes.Equal(got, want) || kept >= len(large) {
			t.Errorf("%+v: the block has %d bytes, want %d; %d are kept", opts, len(got), len(want), kept)
		}
	}
}

func TestFastDiffBytes(t *testing.T) {
	file := must(write(Options{Family: "F", FastDiff: true}, []cell{{"ab", "M", "\x01"}, {"ac", "M", "\x01"}}))
	want := strings.ReplaceAll("0004 00000032 00 10 01 00 0002 6162 01 46 4d 0000000000000000 04 01 7f 03 63 4d 00", " ", "")
	if got := hex.EncodeToString(file[headerSize:]); !strings.HasPrefix(got, want) {
		t.Errorf("got  %s\nwant %s", got[:len(want)], want)
	}
}

func toRows(cells []cell, spare int) Rows {
	r := Rows{Width: len(cells[0].row), Qualifier: []byte(cells[0].qualifier)}
	for _, c := range cells {
		r.Keys, r.Start = append(r.Keys, c.row...), append(r.Start, len(r.Values))
		r.Values = append(r.Values, c.value...)
		r.End = append(r.End, len(r.Values))
	}
	r.Keys = slices.Clip(append(r.Keys, make([]byte, spare)...))[:len(r.Keys)]
	r.Values = slices.Clip(append(r.Values, make([]byte, spare)...))[:len(r.Values)]
	return r
}

// inAssemblyAndGo runs a test with both ways to encode a run.
func inAssemblyAndGo(t *testing.T, test func(*testing.T)) {
	t.Helper()
	chosen := encodeRun
	defer func() { encodeRun = chosen }()
	t.Run("chosen", test)
	encodeRun = (*run).encode
	t.Run("Go", test)
}

func TestAddRowsEqualsAdd(t *testing.T) { inAssemblyAndGo(t, addRowsEqualsAdd) }

func addRowsEqualsAdd(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		width, valueSize := 1+random.IntN([]int{8, 30, 140}[seed%3]), []int{2, 3, 20, 200}[random.IntN(4)]
		prefix, qualifier := text(random, random.IntN(width)), text(random, random.IntN(10))
		cells := make([]cell, 300)
		usual := text(random, 1+random.IntN(valueSize))
		for i := range cells {
			value := text(random, random.IntN(valueSize))
			if at := random.IntN(len(usual)); seed%4 == 0 { // Long values then repeat, or differ in any one byte.
				value = usual[:at] + text(random, 1) + usual[at+1:]
			}
			cells[i] = cell{prefix + text(random, width-len(prefix)), qualifier, value}
		}
		slices.SortFunc(cells, func(a, b cell) int { return cmp.Compare(a.row, b.row) })
		cells = slices.CompactFunc(cells, func(a, b cell) bool { return a.row == b.row })

		opts := Options{Family: "F", FastDiff: seed%10 > 0, BlockSize: 1 << (6 + random.IntN(10))}
		var got, want []string
		batched := must(NewEncoder(opts, func(b Block) error { got = append(got, fmt.Sprint(b)); return nil }))
		single := must(NewEncoder(opts, func(b Block) error { want = append(want, fmt.Sprint(b)); return nil }))
		var err error
		for batch := range slices.Chunk(cells, 1+random.IntN(200)) {
			err = errors.Join(err, batched.AddRows(toRows(batch, stride*random.IntN(2))))
		}
		for _, c := range cells {
			err = errors.Join(err, single.Add([]byte(c.row), []byte(c.qualifier), []byte(c.value)))
		}
		if err = errors.Join(err, batched.Flush(), single.Flush()); err != nil || !slices.Equal(got, want) {
			t.Fatalf("seed %d: the blocks differ (%v)", seed, err)
		}
	}
}

func TestOrder(t *testing.T) { inAssemblyAndGo(t, disorderIsRefused) }

func disorderIsRefused(t *testing.T) {
	ascending := []cell{{"\x7f", "M", ""}, {"\x7f", "M\x00", ""}, {"\x7f", "M1", ""}, {"\x7f\x00", "", ""}, {"\x80", "M", ""}, {"\xff", "M", ""}}
	for i, a := range ascending {
		for j, b := range ascending {
			for _, blockSize := range []int{1, 1000} {
				if _, err := write(Options{Family: "F", BlockSize: blockSize}, []cell{a, b}); errors.Is(err, ErrOrder) != (i >= j) {
					t.Errorf("%q then %q: %v", a, b, err)
				}
			}
		}
	}

	opts := Options{Family: "F", FastDiff: true}
	for _, rows := range []string{"0123456780 0123456782 0123456781 0123456789", "0123456780 0123456781 0123456781 0123456789", "a b b c", "a c b d"} {
		var cells []cell
		for row := range strings.FieldsSeq(rows) {
			cells = append(cells, cell{row, "M", "v"})
		}
		if err := must(NewEncoder(opts, nil)).AddRows(toRows(cells, stride)); !errors.Is(err, ErrOrder) {
			t.Errorf("%s: %v", rows, err)
		}
	}

	e := must(NewEncoder(opts, must(NewWriter(new(bytes.Buffer), opts)).WriteBlock))
	if err := errors.Join(e.Add([]byte("b"), nil, nil), e.Flush(), e.Add([]byte("a"), nil, nil)); err != nil {
		t.Fatal(err)
	}
	if err := e.Flush(); !errors.Is(err, ErrOrder) {
		t.Errorf("blocks out of order: %v", err)
	}
}

func TestRefusals(t *testing.T) {
	for name, cells := range map[string][]cell{"no cells": nil, "empty row": {{}}, "long row": {{row: strings.Repeat("r", 1<<15)}}} {
		if _, err := write(Options{Family: "F"}, cells); err == nil {
			t.Errorf("%s passed", name)
		}
	}
	for _, opts := range []Options{{}, {Family: "F", Compression: "LZO"}} {
		if _, err := NewEncoder(opts, nil); err == nil {
			t.Errorf("%+v passed", opts)
		}
	}
}

type fullDisk struct{ room int }

func (d *fullDisk) Write(p []byte) (int, error) {
	if d.room -= len(p); d.room < 0 {
		return 0, syscall.ENOSPC
	}
	return len(p), nil
}

func TestWriteErrorsSurface(t *testing.T) {
	opts, value := Options{Family: "F"}, make([]byte, writeSize)
	for room := range 4 { // the last write is the trailer's
		w := must(NewWriter(&fullDisk{room * (writeSize + 1000)}, opts))
		e := must(NewEncoder(opts, w.WriteBlock))
		_ = errors.Join(e.Add([]byte("a"), nil, value), e.Add([]byte("b"), nil, value), e.Add([]byte("c"), nil, value), e.Flush())
		if err := w.Close(); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("room for %d blocks: %v", room, err)
		}
	}
}

func TestEveryFlippedByteIsNoticed(t *testing.T) {
	cells := randomCells(rand.New(rand.NewPCG(1, 1)), 12)
	for _, compression := range []Compression{None, Snappy} {
		file := must(write(Options{Family: "F", FastDiff: true, Compression: compression, BlockSize: 200}, cells))
		unnoticed := 0
		for i := range file {
			file[i] ^= 0x02
			r, err := open(file)
			if err == nil {
				if got, err := readAll(r); err == nil && !slices.Equal(got, cells) {
					t.Fatalf("byte %d changes the cells", i)
				}
				err = r.Verify(t.Context())
			}
			if err == nil && i < len(file)-trailerSize {
				t.Fatalf("byte %d of %d passed", i, len(file))
			} else if err == nil {
				unnoticed++
			}
			file[i] ^= 0x02
		}
		// The trailer has no checksum, and holds two statistics and a minor version that nothing depends on.
		if unnoticed > 10 {
			t.Errorf("%d bytes of the trailer passed", unnoticed)
		}
		for _, size := range []int{0, 100, len(file) - 1} {
			if _, err := open(file[:size]); !errors.Is(err, ErrCorrupt) {
				t.Errorf("cut to %d bytes: %v", size, err)
			}
		}
	}
}
