package measure

import (
	"encoding/binary"
	"slices"

	"kylin-go/internal/base/column"
)

// A SparseScratch is one goroutine's memory for AppendSparseBitmap.
type SparseScratch struct{ ends []containerEnd }

// A containerEnd counts the members up to a container's last, and those of them that follow their predecessor at once.
type containerEnd struct{ members, following uint32 }

// AppendSparseBitmap is AppendBitmap for ascending members, if every container turns out to be an array.
// Most have few members, and it takes no branch for each, which the processor would guess wrong.
func AppendSparseBitmap(dst []byte, members []uint32, s *SparseScratch) (_ []byte, ok bool) {
	s.ends = column.Resize(s.ends, len(members)+1)
	ends, le := findContainers(s.ends, members), binary.LittleEndian
	header := 8 + 8*len(ends)
	dst = slices.Grow(dst, header+2*len(members))
	out := dst[len(dst):][:header+2*len(members)]
	le.PutUint64(out, cookieNoRuns|uint64(len(ends))<<32)
	keys, offsets, before := out[8:], out[8+4*len(ends):], containerEnd{}
	for i, end := range ends {
		n := end.members - before.members
		// A run across two containers counts in both, which errs towards runs.
		if c := (container{members: int(n), runs: int(n - (end.following - before.following))}); c.members > maxArray || c.asRuns() {
			return dst, false
		}
		le.PutUint32(keys[4*i:], members[before.members]>>16|(n-1)<<16)
		le.PutUint32(offsets[4*i:], uint32(header)+2*before.members)
		before = end
	}
	for i, body := 0, out[header:]; i < len(members); i++ {
		le.PutUint16(body[2*i:2*i+2:2*i+2], uint16(members[i]))
	}
	return dst[:len(dst)+len(out)], true
}

// findContainers returns where the containers end, in ends, which has room for one more than the members.
//
//go:noinline
func findContainers(ends []containerEnd, members []uint32) []containerEnd {
	n, following, last := 0, uint32(0), int64(-2)
	for i, member := range members {
		if (int64(member)^last)>>16 != 0 {
			n++
		}
		if int64(member) == last+1 {
			following++
		}
		ends[n], last = containerEnd{uint32(i + 1), following}, int64(member)
	}
	return ends[1 : n+1]
}
