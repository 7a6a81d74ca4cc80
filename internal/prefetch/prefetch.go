// Package prefetch brings scattered elements of a large slice into the cache.
//
// A loop that works on each element waits for one cache miss after another. Asking for a few
// hundred elements first lets the misses overlap.
package prefetch

import "unsafe"

// Batch is about how many elements to ask for at once: enough to overlap, and few enough to stay.
const Batch = 512

// At asks for the elements of s at the given places. It is only a hint, so a place may lie outside s.
func At[T any, I int | int32 | uint32 | uint64](s []T, places []I) {
	if len(s) > 0 && len(places) > 0 {
		fetch(unsafe.Pointer(&s[0]), unsafe.Sizeof(s[0]), len(s), unsafe.Pointer(&places[0]), unsafe.Sizeof(places[0]), len(places))
	}
}
