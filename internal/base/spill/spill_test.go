package spill

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kylin-go/internal/base/memory"
)

func TestRecyclingLeavesOtherBlobsAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := NewStore(memory.New(20_000), t.TempDir())
	defer s.Close()
	var blobs [16]*Blob
	var want [16][]byte
	for round := range 2000 {
		i := random.IntN(len(blobs))
		if b := blobs[i]; b != nil {
			if got, err := b.Read(0, b.Size, new([]byte)); err != nil || !bytes.Equal(got, want[i]) {
				t.Fatalf("round %d: a blob of %d bytes has changed: %v", round, b.Size, err)
			}
			b.Recycle()
			b.Recycle()
		}
		var err error
		want[i] = bytes.Repeat([]byte{byte(round)}, 1+random.IntN(3000))
		if blobs[i], err = s.Put(want[i]); err != nil {
			t.Fatal(err)
		}
	}
}

func TestBlobsReadBackWithinTheLimit(t *testing.T) {
	const limit = 2000
	r, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	s := NewStore(memory.New(limit), dir)
	defer s.Close()
	var blobs []*Blob
	var want [][]byte
	var buf []byte
	for round := 0; round < 500 || len(blobs) > 0; round++ {
		if round < 500 && r.IntN(3) > 0 {
			data := make([]byte, r.IntN(300))
			for i := range data {
				data[i] = byte(r.Uint32())
			}
			b, err := s.Put(data)
			if err != nil || s.budget.Used() > limit {
				t.Fatalf("%d bytes are in memory: %v", s.budget.Used(), err)
			}
			blobs, want = append(blobs, b), append(want, bytes.Clone(data))
			clear(data)
		} else if len(blobs) > 0 {
			i := r.IntN(len(blobs))
			lo := r.IntN(blobs[i].Size + 1)
			if got, err := blobs[i].Read(lo, blobs[i].Size, &buf); err != nil || !bytes.Equal(got, want[i][lo:]) {
				t.Fatalf("read %x, %v; want %x", got, err, want[i][lo:])
			}
			blobs[i].Free()
			blobs[i].Free()
			blobs, want = slices.Delete(blobs, i, i+1), slices.Delete(want, i, i+1)
		}
		if names, _ := os.ReadDir(dir); len(names) > 0 {
			t.Fatalf("a crash would leave %v", names)
		}
	}
	if s.Spilled() == 0 || s.budget.Used() != 0 || len(s.files) != 0 {
		t.Errorf("spilled %d bytes, and ended with %d in memory and %d files", s.Spilled(), s.budget.Used(), len(s.files))
	}
}

func TestBlobsMoveToDiskForAReservation(t *testing.T) {
	budget := memory.New(10)
	s := NewStore(budget, t.TempDir())
	defer s.Close()
	b, err := s.Put([]byte("kylin-go"))
	if err != nil || s.Spilled() != 0 || !budget.Open().Reserve(10) || s.Spilled() != 8 {
		t.Fatalf("spilled %d bytes: %v", s.Spilled(), err)
	}
	got := make([]byte, 3)
	if _, err := b.ReadAt(got, 2); err != nil || string(got) != "lin" {
		t.Errorf("read %q, %v", got, err)
	}
}

func TestAMissingFolderNamesTheSetting(t *testing.T) {
	_, err := NewStore(memory.New(0), filepath.Join(t.TempDir(), "missing")).Put([]byte("x"))
	if err == nil || !strings.Contains(err.Error(), "kylin-go.temp-dir") {
		t.Errorf("got %v", err)
	}
}
