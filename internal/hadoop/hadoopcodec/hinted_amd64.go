package hadoopcodec

import "golang.org/x/sys/cpu"

func init() {
	if cpu.X86.HasAVX2 {
		encodeBatch = encodeAVX2
	}
}

// encodeAVX2 gives the same bytes as encode. It compares a window at once, and guesses no branch wrong.
//
//go:noescape
func encodeAVX2(h *HintedSnappy, hints []uint16)
