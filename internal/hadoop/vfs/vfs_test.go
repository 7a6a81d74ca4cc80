package vfs_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"kylin-go/internal/hadoop/vfs"
	"kylin-go/test/testenv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, mark error, texts ...string) {
	t.Helper()
	if !errors.Is(err, mark) {
		t.Fatalf("got %v, want %v", err, mark)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q lacks %q", err, text)
		}
	}
}

func names(t testing.TB, files vfs.FS, dir string) (all string) {
	t.Helper()
	infos, err := files.List(t.Context(), dir)
	must(t, err)
	for _, info := range infos {
		all += fmt.Sprintf("%s:%t ", info.Name, info.IsDir)
	}
	return strings.TrimSpace(all)
}

func wantFile(t testing.TB, files vfs.FS, location string, want []byte) {
	t.Helper()
	if got, err := files.ReadFile(t.Context(), location); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s has %d bytes (%v), not the %d written", location, len(got), err, len(want))
	}
}

func noise(n int) []byte {
	data := make([]byte, n)
	rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// everywhere runs a test in a local directory and in one on HDFS.
func everywhere(t *testing.T, test func(t *testing.T, files vfs.FS, dir string)) {
	t.Run("local", func(t *testing.T) { test(t, vfs.Local, t.TempDir()) })
	t.Run("hdfs", func(t *testing.T) {
		dir := testenv.Cluster(t).TempDir(t)
		test(t, testenv.FS(), dir)
	})
}

func TestFileAppearsWholeOrNotAtAll(t *testing.T) {
	everywhere(t, func(t *testing.T, files vfs.FS, dir string) {
		file := vfs.Join(dir, "s=a+b%2Fc 北", "f")
		must(t, files.WriteFile(t.Context(), file, nil))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for _, end := range []string{"abort", "finish", "cancel"} {
			before, err := files.ReadFile(t.Context(), file)
			must(t, err)
			w, err := files.Create(ctx, file)
			must(t, err)
			_, err = io.WriteString(w, end)
			must(t, err)
			wantFile(t, files, file, before)
			switch end {
			case "finish":
				must(t, w.Finish())
				before = []byte(end)
			case "cancel":
				cancel()
				w.Write([]byte("more"))
				wantError(t, w.Finish(), context.Canceled)
			}
			w.Abort()
			wantFile(t, files, file, before)
			if got := names(t, files, vfs.Dir(file)); got != "f:false" {
				t.Errorf("after %s: %s", end, got)
			}
		}
	})
}

func TestConcurrentReads(t *testing.T) {
	everywhere(t, func(t *testing.T, files vfs.FS, dir string) {
		data, file := noise(1<<20), vfs.Join(dir, "f")
		must(t, files.WriteFile(t.Context(), file+"0", data))
		must(t, files.Copy(t.Context(), file+"0", file))
		f, err := files.Open(t.Context(), file)
		must(t, err)
		defer f.Close()
		var readers sync.WaitGroup
		for seed := range uint64(4) {
			readers.Go(func() {
				r := rand.New(rand.NewPCG(seed, 0))
				for range 20 {
					offset, got := r.IntN(len(data)), make([]byte, r.IntN(200_000))
					want := data[offset:min(len(data), offset+len(got))]
					n, err := f.ReadAt(got, int64(offset))
					if !bytes.Equal(got[:n], want) || (err != nil) != (n < len(got)) {
						t.Errorf("%d bytes at %d: got %d, %v", len(got), offset, n, err)
					}
				}
			})
		}
		readers.Wait()
	})
}

func TestOneExclusiveCreateWins(t *testing.T) {
	everywhere(t, func(t *testing.T, files vfs.FS, dir string) {
		var wins atomic.Int32
		var rivals sync.WaitGroup
		for range 8 {
			rivals.Go(func() {
				if err := files.CreateExclusive(t.Context(), vfs.Join(dir, "locks/a")); err == nil {
					wins.Add(1)
				} else if !errors.Is(err, fs.ErrExist) {
					t.Error(err)
				}
			})
		}
		rivals.Wait()
		if wins.Load() != 1 {
			t.Fatalf("%d winners", wins.Load())
		}
		wantFile(t, files, vfs.Join(dir, "locks/a"), nil)
	})
}

func TestDirectories(t *testing.T) {
	everywhere(t, func(t *testing.T, files vfs.FS, dir string) {
		ctx, at := t.Context(), func(name string) string { return vfs.Join(dir, name) }
		must(t, files.WriteFile(ctx, at("full/f"), []byte("abc")))
		must(t, files.WriteFile(ctx, at("other/f"), nil))
		must(t, files.MkdirAll(ctx, at("empty")))
		wantError(t, files.Rename(ctx, at("other"), at("full")), fs.ErrExist)
		must(t, files.Rename(ctx, at("other"), at("empty")))
		if got := names(t, files, dir); got != "empty:true full:true" {
			t.Error(got)
		}

		must(t, files.Chmod(ctx, at("full/f"), 0o640))
		if info, err := files.Stat(ctx, at("full/f")); err != nil || info.Size != 3 || info.Mode != 0o640 || time.Since(info.ModTime).Abs() > time.Hour {
			t.Error(info, err)
		}

		wantError(t, files.Remove(ctx, at("full")), fs.ErrExist)
		must(t, files.RemoveAll(ctx, at("full")))
		must(t, files.RemoveAll(ctx, at("full")))
		wantError(t, files.Remove(ctx, at("full")), fs.ErrNotExist)
		wantError(t, files.Rename(ctx, at("full"), at("new")), fs.ErrNotExist)
		_, err := files.List(ctx, at("full"))
		wantError(t, err, fs.ErrNotExist, at("full"))
		_, err = files.Open(ctx, at("full/f"))
		wantError(t, err, fs.ErrNotExist, at("full/f"))
	})
}

// On Linux, writes of whole sectors bypass the page cache, and others do not.
func TestLargeWritesOfAnyAlignmentReadBack(t *testing.T) {
	data := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	location := t.TempDir() + "/large"
	w, err := vfs.FS(nil).Create(t.Context(), location)
	must(t, err)
	defer w.Abort()
	rest := data
	for _, size := range []int{1 << 20, 1 << 20, 100, 1 << 20, 1<<20 - 100, 1 << 20, 4096, 1 << 20, 2<<20 - 4096} {
		_, err = w.Write(rest[:size])
		must(t, err)
		rest = rest[size:]
	}
	must(t, w.Finish())
	if got, err := os.ReadFile(location); err != nil || !bytes.Equal(got, data) {
		t.Errorf("read %d other bytes: %v", len(got), err)
	}
}
