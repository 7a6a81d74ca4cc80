package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugeSize = 512 << 20

// useHugePages prepares the heap for a command that fills it, which saves up to a fifth of a build.
//
// Most kernels give huge pages only where asked, and Go does not ask. The advice stays with the
// addresses, which the heap reuses once they are collected.
func useHugePages(limit int64) {
	if limit >= ampleMemory && !addressesAreLimited() {
		percent := debug.SetGCPercent(-1) // One collection will do.
		defer debug.SetGCPercent(percent)
		heap := untouched(hugeSize)
		_ = unix.Madvise(heap, unix.MADV_HUGEPAGE) // Only a hint.
		go retractIfSlow(uintptr(unsafe.Pointer(&heap[0])))
		runtime.GC()
	}
}

// retractIfSlow takes the advice back once the kernel spends far longer on new memory than small pages would take.
// It may have to compact memory for huge ones, or fetch them from a hypervisor that has reclaimed them.
func retractIfSlow(heap uintptr) {
	const perKB, tolerated = 700 * time.Nanosecond, 25 * time.Millisecond
	var excess time.Duration
	lastKB, lastTime := residentAndKernelTime()
	for range 2000 { // Later, the heap's growth is a small part of the command's time.
		time.Sleep(10 * time.Millisecond)
		kb, kernelTime := residentAndKernelTime()
		if kb > lastKB {
			excess = max(0, excess+kernelTime-lastTime-time.Duration(kb-lastKB)*perKB)
		}
		if excess > tolerated {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, heap, hugeSize, unix.MADV_NOHUGEPAGE)
			return
		}
		lastKB, lastTime = max(lastKB, kb), kernelTime
	}
}

// residentAndKernelTime gives 0 for what it cannot learn. Rusage's own peak memory may be that of the parent process.
func residentAndKernelTime() (kb int, kernelTime time.Duration) {
	var usage unix.Rusage
	var size, pages int
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage)
	statm, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(statm), &size, &pages)
	return pages * os.Getpagesize() >> 10, time.Duration(usage.Stime.Nano())
}

// addressesAreLimited is true under ulimit -v, and in a YARN container, which is killed for virtual memory too.
func addressesAreLimited() bool {
	var limit unix.Rlimit
	return unix.Getrlimit(unix.RLIMIT_AS, &limit) != nil || limit.Cur != unix.RLIM_INFINITY || os.Getenv("CONTAINER_ID") != ""
}
