//go:build !amd64

package simd

var enabled = false

// Without assembly, none of these is called.

func bitsAVX2([]uint64) (_, _ uint64)                    { return }
func packAVX2(*byte, []uint64, uint64, int, *[16]byte)   {}
func unpackAVX2(*byte, []uint64, uint64, int, *[16]byte) {}
func moveAVX2(*uint64, []uint64, uint64, uint64, int)    {}
func changesAVX2([]uint64) (_, _ uint64)                 { return }
func numberRunsAVX2(*uint32, []uint64, uint64)           {}
func appendBitsAVX2(*uint32, []uint64, uint, uint)       {}
func markBMI2([]uint32, []uint64) (_ bool)               { return }
func rankBMI2([]uint32, *uint64, *uint32)                {}
func countBitsPOPCNT(*uint32, []uint64) (_ int)          { return }
