package simd

import "golang.org/x/sys/cpu"

var enabled = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT

// Each slice has a positive multiple of eight elements, and each pointer is to as many.

//go:noescape
func bitsAVX2(words []uint64) (inSome, inAll uint64)

//go:noescape
func packAVX2(dst *byte, words []uint64, least uint64, width int, shuffle *[16]byte)

//go:noescape
func unpackAVX2(src *byte, words []uint64, least uint64, width int, shuffle *[16]byte)

//go:noescape
func moveAVX2(dst *uint64, words []uint64, keep, mask uint64, turn int)

// changesAVX2 and numberRunsAVX2 also read the word before the first.
//
//go:noescape
func changesAVX2(words []uint64) (falls, varies uint64)

//go:noescape
func numberRunsAVX2(runs *uint32, words []uint64, mask uint64)

//go:noescape
func appendBitsAVX2(numbers *uint32, words []uint64, shift, count uint)

//go:noescape
func markBMI2(numbers []uint32, bitmap []uint64) (ok bool)

//go:noescape
func rankBMI2(numbers []uint32, bitmap *uint64, counts *uint32)

//go:noescape
func countBitsPOPCNT(counts *uint32, words []uint64) (total int)
