package hfile

import (
	"bytes"
	"encoding/binary"

	"kylin-go/internal/hadoop/javaio"
)

// A FAST_DIFF payload is the encoding's id (2 B), the cells' plain size (4 B), then per cell:
//
//	flags, [key length], [value length], shared key prefix, rest of the row,
//	rest of the qualifier, rest of the timestamp, [type], [value]
const (
	fastDiffID         = 4
	fastDiffHeaderSize = 2 + 4

	timestampMask = 0x07 // the number of leading timestamp bytes shared
	sameKeySize   = 0x08
	sameValueSize = 0x10
	sameType      = 0x20
	sameValue     = 0x40

	// Every cell that we write has the timestamp and type of the one before. The last
	// byte of the timestamp is stored regardless.
	sameTail = timestampMask | sameType
)

// appendDiff appends a cell up to its value, and reports whether that must follow.
func (e *Encoder) appendDiff(k key, value []byte) bool {
	out, flags := e.raw, byte(sameTail)
	if e.cells == 0 {
		out = append(out, 0, fastDiffID, 0, 0, 0, 0, 0)
		out = binary.AppendUvarint(binary.AppendUvarint(out, uint64(len(k))), uint64(len(value)))
		out = append(append(out, 0), k...)
	} else {
		at := len(out)
		out = append(out, 0)
		if len(k) == len(e.last) {
			flags |= sameKeySize
		} else {
			out = binary.AppendUvarint(out, uint64(len(k)))
		}
		switch {
		case bytes.Equal(value, e.lastValue):
			flags |= sameValueSize | sameValue
		case len(value) == len(e.lastValue):
			flags |= sameValueSize
		default:
			out = binary.AppendUvarint(out, uint64(len(value)))
		}
		out[at] = flags
		shared := javaio.CommonPrefix(k[:len(k)-keyTailSize], e.last[:len(e.last)-keyTailSize])
		out = binary.AppendUvarint(out, uint64(shared))
		if shared < k.rowEnd() {
			out = append(append(out, k[shared:k.rowEnd()]...), k.qualifier()...)
		} else {
			out = append(out, k[shared:len(k)-keyTailSize]...)
		}
		out = append(out, 0)
	}
	e.raw = out
	return flags&sameValue == 0
}
