package hfile

import "golang.org/x/sys/cpu"

func init() {
	if cpu.X86.HasAVX2 && cpu.X86.HasBMI2 {
		encodeRun = encodeRunAVX2
	}
}

// encodeRunAVX2 does what encode does, in a third of the instructions.
//
//go:noescape
func encodeRunAVX2(c *run) (n int)
