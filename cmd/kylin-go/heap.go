package main

import (
	"os"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"kylin-go/app/home"
)

const (
	// ballastSize pads a small heap, which would otherwise be collected for every megabyte that it grows.
	ballastSize = 32 << 20
	// The percentages are low because the heap has few pointers, so that collecting is cheap, and fresh memory is not.
	gcPercent, paddedPercent = 50, 35
	// ampleMemory is a limit so large that untouched addresses, which the runtime counts against it, do not matter.
	ampleMemory = 4 << 30
)

var ballast atomic.Pointer[byte]

// limitProcess holds Go's runtime to the home's memory and workers, and tunes the collector unless GOGC does.
// The heap of a brief command is prepared only if that lasts, since the collection which this takes would show.
func limitProcess(h *home.Home, brief bool) {
	h.Memory().LimitRuntime(h.Workers())
	switch limit := h.Memory().Total(); {
	case os.Getenv("GOGC") != "":
	case limit < ampleMemory:
		debug.SetGCPercent(gcPercent)
	case brief:
		debug.SetGCPercent(400) // The first collection then comes at 16 MB.
		time.AfterFunc(8*time.Millisecond, func() {
			padHeap(4*ballastSize, gcPercent)
			useHugePages(limit)
		})
	default:
		padHeap(ballastSize, paddedPercent)
	}
}

func padHeap(size, percent int) {
	if ballast.Load() == nil {
		debug.SetGCPercent(-1) // Or this alone would start a collection.
		ballast.Store(&untouched(size)[0])
	}
	debug.SetGCPercent(percent)
}

// untouched returns addresses in the heap that take no memory: unlike make, a Builder clears nothing.
func untouched(size int) []byte {
	var b strings.Builder
	b.Grow(size)
	b.WriteByte(0)
	return unsafe.Slice(unsafe.StringData(b.String()), size)
}
