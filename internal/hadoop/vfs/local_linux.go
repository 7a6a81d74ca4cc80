package vfs

import (
	"errors"
	"io"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	largeWrite    = 64 << 10
	writebackStep = 1 << 20
	// cachedSize is how much of any file goes through the page cache, so that small ones are quick to read back.
	cachedSize = 1 << 20
	sectorSize = 4 << 10
)

// Write sends a large file to the disk as it grows, so that its final sync is short.
// Whole sectors bypass the page cache, which would cost several times the CPU, and as much memory as the file.
func (f localFile) Write(p []byte) (int, error) {
	if len(p) < largeWrite {
		return f.File.Write(p)
	}
	start, err := f.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, err
	}
	if start >= cachedSize && (uintptr(start)|uintptr(len(p))|uintptr(unsafe.Pointer(&p[0])))%sectorSize == 0 {
		if n, err := f.writeDirect(p); n > 0 || !errors.Is(err, unix.EINVAL) { // Not every file system can.
			return n, err
		}
	}
	n, err := f.File.Write(p)
	if end := start + int64(n); end%writebackStep < int64(n) {
		// This is only a hint: the sync reports any failure.
		_ = unix.SyncFileRange(int(f.Fd()), 0, end-end%writebackStep, unix.SYNC_FILE_RANGE_WRITE)
	}
	return n, err
}

func (f localFile) writeDirect(p []byte) (n int, err error) {
	if _, err = unix.FcntlInt(f.Fd(), unix.F_SETFL, unix.O_DIRECT); err == nil {
		n, err = f.File.Write(p)
	}
	_, restoreErr := unix.FcntlInt(f.Fd(), unix.F_SETFL, 0)
	return n, errors.Join(err, restoreErr)
}
