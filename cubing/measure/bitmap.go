package measure

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"kylin-go/internal/base/lists"
	"kylin-go/internal/hadoop/javaio"
)

// A Word holds the members of a bitmap from 64×Index on, one for each bit of Mask.
type Word struct {
	Index uint32
	Mask  uint64
}

// WordOf returns the word that holds just one member.
func WordOf(member uint32) Word { return Word{member >> 6, 1 << (member & 63)} }

// Roaring's portable format: a header, then a container for each value of the members' top 16 bits.
const (
	cookieNoRuns   = 12346
	cookieRuns     = 12347
	minForOffsets  = 4 // With runs, fewer containers than this have no offset table.
	maxArray       = 4096
	containerWords = 1024
	containerBytes = 8 * containerWords
)

type container struct {
	key                  uint32
	words, members, runs int
}

// appendContainers counts the words, members and runs of each container.
func appendContainers(dst []container, words []Word) []container {
	for len(words) > 0 {
		var n, members, runs int
		var carry uint64
		end, next := (words[0].Index/containerWords+1)*containerWords, words[0].Index
		for ; n < len(words) && words[n].Index < end; n++ {
			w := words[n]
			if w.Index != next {
				carry = 0
			}
			members += bits.OnesCount64(w.Mask)
			runs += bits.OnesCount64(w.Mask &^ (w.Mask<<1 | carry))
			carry, next = w.Mask>>63, w.Index+1
		}
		dst, words = append(dst, container{words[0].Index / containerWords, n, members, runs}), words[n:]
	}
	return dst
}

func (c container) asRuns() bool { return 2+4*c.runs < min(2*c.members, containerBytes) }

func (c container) size() int { return min(2+4*c.runs, 2*c.members, containerBytes) }

// AppendBitmap appends a bitmap, given its words in ascending order, none of
// them empty. Each container takes its smallest form, as in Kylin.
func AppendBitmap(dst []byte, words []Word) []byte {
	containers := appendContainers(make([]container, 0, 32), words)
	dst = appendHeader(dst, containers)
	for _, c := range containers {
		dst, words = c.append(dst, words[:c.words]), words[c.words:]
	}
	return dst
}

// A BitmapPlan writes a bitmap that is too large to be held as words. Those pass twice, in ascending order
// and a container (the members with the same top 16 bits) at a time: through Add, and then through [AppendContainer].
type BitmapPlan struct{ containers []container }

// Add takes note of the next container.
func (p *BitmapPlan) Add(words []Word) { p.containers = appendContainers(p.containers, words) }

// Header returns what precedes the containers, and the size of the whole bitmap.
func (p *BitmapPlan) Header() (header []byte, size int) {
	header = appendHeader(nil, p.containers)
	return header, len(header) + lists.Sum(p.containers, container.size)
}

// AppendContainer appends one container of a planned bitmap.
func AppendContainer(dst []byte, words []Word) []byte {
	return appendContainers(make([]container, 0, 1), words)[0].append(dst, words)
}

func appendHeader(dst []byte, containers []container) []byte {
	le := binary.LittleEndian
	n, anyRuns := len(containers), slices.ContainsFunc(containers, container.asRuns)
	start, hasOffsets := len(dst), !anyRuns || n >= minForOffsets
	if anyRuns {
		dst = le.AppendUint32(dst, cookieRuns|uint32(n-1)<<16)
		dst = append(dst, make([]byte, (n+7)/8)...)
	} else {
		dst = le.AppendUint64(dst, cookieNoRuns|uint64(n)<<32)
	}
	keys := len(dst)
	dst = append(dst, make([]byte, 4*n)...)
	if hasOffsets {
		dst = append(dst, make([]byte, 4*n)...)
	}
	offset := len(dst) - start
	for i, c := range containers {
		le.PutUint32(dst[keys+4*i:], c.key|uint32(c.members-1)<<16)
		if hasOffsets {
			le.PutUint32(dst[keys+4*(n+i):], uint32(offset))
		}
		if c.asRuns() {
			dst[start+4+i/8] |= 1 << (i % 8)
		}
		offset += c.size()
	}
	return dst
}

// HasRuns reports whether a stored bitmap has runs, and so may hold far more members than bytes.
func HasRuns(b []byte) bool { return len(b) >= 2 && binary.LittleEndian.Uint16(b) == cookieRuns }

func (c container) append(dst []byte, words []Word) []byte {
	le := binary.LittleEndian
	switch {
	case c.asRuns():
		dst = le.AppendUint16(dst, uint16(c.runs))
		first, end := 0, -1
		for _, w := range words {
			for mask := w.Mask; mask != 0; mask &= mask + mask&-mask {
				low := bits.TrailingZeros64(mask)
				if at := int(w.Index%containerWords)<<6 + low; at != end {
					dst = le.AppendUint32(dst, uint32(at))
					first, end = at, at
				}
				end += bits.TrailingZeros64(^(mask >> low))
				le.PutUint16(dst[len(dst)-2:], uint16(end-first-1))
			}
		}
	case c.members <= maxArray:
		for _, w := range words {
			for mask := w.Mask; mask != 0; mask &= mask - 1 {
				dst = le.AppendUint16(dst, uint16(w.Index<<6)|uint16(bits.TrailingZeros64(mask)))
			}
		}
	default:
		at := len(dst)
		dst = append(dst, make([]byte, containerBytes)...)
		for _, w := range words {
			le.PutUint64(dst[at+8*int(w.Index%containerWords):], w.Mask)
		}
	}
	return dst
}

// ReadBitmap appends the words of a bitmap to dst, in ascending order.
func ReadBitmap(dst []Word, b []byte) ([]Word, error) {
	err := EachWord(b, func(w Word) { dst = append(dst, w) })
	return dst, err
}

// EachWord calls visit with the words of a bitmap, in ascending order.
func EachWord(b []byte, visit func(Word)) error {
	d := javaio.NewDecoder(b)
	var last Word
	walkBitmap(d, func(w Word) {
		switch {
		case last.Mask == 0:
			last = w
		case last.Index < w.Index:
			visit(last)
			last = w
		case last.Index == w.Index && last.Mask < w.Mask&-w.Mask:
			last.Mask |= w.Mask
		default:
			d.Fail("a bitmap's members are out of order")
		}
	})
	if last.Mask != 0 {
		visit(last)
	}
	return d.Err()
}

// walkBitmap passes over a bitmap, and gives its members to visit unless that is nil.
func walkBitmap(d *javaio.Decoder, visit func(Word)) {
	var n int
	var runFlags []byte
	switch cookie := bits.ReverseBytes32(uint32(d.Uint(4))); {
	case cookie == cookieNoRuns:
		n = int(bits.ReverseBytes32(uint32(d.Uint(4))))
	case cookie&0xffff == cookieRuns:
		n = int(cookie>>16) + 1
		runFlags = d.Next((n + 7) / 8)
	default:
		d.Fail("not a Roaring bitmap")
	}
	keys := d.Next(4 * d.Count(n, 4))
	if runFlags == nil || n >= minForOffsets {
		d.Next(len(keys))
	}
	le := binary.LittleEndian
	for i := 0; i < n && d.Err() == nil; i++ {
		base, members := uint32(le.Uint16(keys[4*i:]))<<16, int(le.Uint16(keys[4*i+2:]))+1
		switch {
		case runFlags != nil && runFlags[i/8]>>(i%8)&1 != 0:
			runs := d.Next(4 * int(bits.ReverseBytes16(uint16(d.Uint16()))))
			for ; visit != nil && len(runs) > 0 && d.Err() == nil; runs = runs[4:] {
				first := uint32(le.Uint16(runs))
				end := first + uint32(le.Uint16(runs[2:])) + 1
				if end > 1<<16 {
					d.Fail("a bitmap's run leaves its container")
					return
				}
				for ; first < end; first = (first | 63) + 1 {
					visit(Word{(base + first) >> 6, (1<<(end-first) - 1) << (first & 63)})
				}
			}
		case members <= maxArray:
			for body := d.Next(2 * members); visit != nil && len(body) > 0; body = body[2:] {
				visit(WordOf(base + uint32(le.Uint16(body))))
			}
		default:
			body := d.Next(containerBytes)
			for at := 0; visit != nil && at < len(body); at += 8 {
				if mask := le.Uint64(body[at:]); mask != 0 {
					visit(Word{base>>6 + uint32(at/8), mask})
				}
			}
		}
	}
}

// A KeyedBitmap is an entry of a bitmap_map. Its key names the segment whose ids it holds.
type KeyedBitmap struct {
	Key   int64
	Bytes []byte // A stored bitmap.
}

// AppendBitmapMap begins a bitmap_map of n entries, each to follow by AppendKeyedBitmap.
func AppendBitmapMap(dst []byte, n int) []byte { return javaio.AppendVLong(dst, int64(n)) }

// AppendKeyedBitmap appends an entry of a bitmap_map.
func AppendKeyedBitmap(dst []byte, key int64, words []Word) []byte {
	return AppendBitmap(AppendBitmapKey(dst, key), words)
}

// AppendBitmapKey begins an entry of a bitmap_map, whose bitmap is to follow.
func AppendBitmapKey(dst []byte, key int64) []byte { return javaio.AppendVLong(dst, key) }

// ReadBitmapMap appends the entries of a bitmap_map to dst, in no order. They share b.
func ReadBitmapMap(dst []KeyedBitmap, b []byte) ([]KeyedBitmap, error) {
	d := javaio.NewDecoder(b)
	for range d.Count(d.VInt(), 1) {
		key, start := d.VLong(), d.Offset()
		walkBitmap(d, nil)
		if d.Err() != nil {
			break
		}
		dst = append(dst, KeyedBitmap{key, b[start:d.Offset()]})
	}
	return dst, d.Err()
}
