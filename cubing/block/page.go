package block

import (
	"encoding/binary"
	"math/bits"
	"sort"

	"kylin-go/internal/base/simd"
)

// A Page is rows of a block, packed so that any of them can be read alone.
//
//	page   = u32 rows, u32 key words, u32 columns, a plane per key word, the columns, 16 spare bytes
//	column = u8 1 for lists, u8 planes, the plane of list ends if any, the planes
//	plane  = u32 words, u8 width, u64 least word, then each word minus the least in width bytes
//
// Numbers are little-endian. Pages never outlive a build, so they are trusted when read.
type Page []byte

const (
	pageHead  = 12
	planeHead = 13
)

var le = binary.LittleEndian

// PageEnd returns the end of a page that starts at row lo and holds about size bytes of b.
func (b *Block) PageEnd(lo, size int) int {
	limit := b.sizeTo(lo) + size
	return lo + 1 + sort.Search(b.Len-lo-1, func(i int) bool { return b.sizeTo(lo+1+i) >= limit })
}

// AppendPage adds a page with rows lo to hi of b.
func (b *Block) AppendPage(dst []byte, lo, hi int) []byte {
	for _, n := range [...]int{hi - lo, len(b.Keys), len(b.Columns)} {
		dst = le.AppendUint32(dst, uint32(n))
	}
	for _, plane := range b.Keys {
		dst = appendPlane(dst, plane[lo:hi], 0)
	}
	for i := range b.Columns {
		c := &b.Columns[i]
		from, to := c.Start(lo), c.Start(hi)
		if len(c.Ends) == 0 {
			dst = append(dst, 0, byte(len(c.Planes)))
		} else {
			dst = appendPlane(append(dst, 1, byte(len(c.Planes))), c.Ends[lo:hi], uint64(from))
		}
		for _, plane := range c.Planes {
			dst = appendPlane(dst, plane[from:to], 0)
		}
	}
	return append(dst, make([]byte, simd.Spare)...)
}

// appendPlane packs words, each minus origin.
func appendPlane(dst []byte, words []uint64, origin uint64) []byte {
	least, width := extent(words)
	dst = le.AppendUint64(append(le.AppendUint32(dst, uint32(len(words))), byte(width)), least-origin)
	if width == 0 {
		return dst
	}
	simd.Pack(Extend(&dst, len(words)*width+simd.Spare), words, least, width)
	return dst[:len(dst)-simd.Spare]
}

// extent returns a lower bound of the words, and the number of bytes that a difference from it needs.
// Words count as signed, which keeps small negative sums narrow.
func extent(words []uint64) (least uint64, width int) {
	some, all := simd.Bits(words)
	varying := bits.Len64(some &^ all)
	if varying < 64 {
		return all >> varying << varying, (varying + 7) / 8
	}
	var magnitudes uint64
	for i := 0; i < len(words) && magnitudes < 1<<55; i++ {
		magnitudes |= words[i] ^ uint64(int64(words[i])>>63)
	}
	if magnitudes >= 1<<55 {
		return 0, 8
	}
	varying = bits.Len64(magnitudes)
	return ^uint64(0) << varying, varying/8 + 1
}

// A packed is one plane of a page.
type packed struct {
	data  []byte // Runs on to the end of the page.
	width int
	least uint64
	mask  uint64
}

// cutPlane splits the first plane off the rest of a page.
func cutPlane(data []byte) (packed, []byte) {
	width := int(data[4])
	p := packed{data: data[planeHead:], width: width, least: le.Uint64(data[5:]), mask: 1<<(8*width) - 1}
	return p, p.data[int(le.Uint32(data))*width:]
}

func (p *packed) at(i int) uint64 { return p.least + le.Uint64(p.data[i*p.width:])&p.mask }

// unpack fills dst with the words from lo on, each plus shift.
func (p *packed) unpack(dst []uint64, lo int, shift uint64) {
	simd.Unpack(dst, p.data[lo*p.width:], p.least+shift, p.width)
}

// Len is the number of rows.
func (p Page) Len() int { return int(le.Uint32(p)) }

// Search returns the first row of a sorted page whose key is not below key.
func (p Page) Search(key Key) int {
	return sort.Search(p.Len(), func(i int) bool {
		rest := []byte(p[pageHead:])
		for _, want := range key {
			var plane packed
			plane, rest = cutPlane(rest)
			if word := plane.at(i); word != want {
				return word > want
			}
		}
		return true
	})
}

// AppendRows adds rows lo to hi of a page to b. If b has no rows it takes the page's shape;
// otherwise the two must have the same.
func (b *Block) AppendRows(p Page, lo, hi int) { b.appendRows(p, lo, hi, int(le.Uint32(p[8:]))) }

// AppendKeys is AppendRows without the columns.
func (b *Block) AppendKeys(p Page, lo, hi int) { b.appendRows(p, lo, hi, 0) }

func (b *Block) appendRows(p Page, lo, hi, columns int) {
	if b.Len == 0 {
		b.Reset(int(le.Uint32(p[4:])), columns)
	}
	if lo == hi {
		return
	}
	b.Len += hi - lo
	var plane packed
	rest := []byte(p[pageHead:])
	for w := range b.Keys {
		plane, rest = cutPlane(rest)
		plane.unpack(Extend(&b.Keys[w], hi-lo), lo, 0)
	}
	for i := range b.Columns {
		c, from, to := &b.Columns[i], lo, hi
		lists, planes := rest[0] == 1, int(rest[1])
		rest = rest[2:]
		if lists {
			plane, rest = cutPlane(rest)
			to = int(plane.at(hi - 1))
			if lo > 0 {
				from = int(plane.at(lo - 1))
			}
			shift := uint64(c.Start(len(c.Ends)) - from)
			plane.unpack(Extend(&c.Ends, hi-lo), lo, shift)
		}
		for n := range planes {
			plane, rest = cutPlane(rest)
			plane.unpack(c.Extend(n, to-from), from, 0)
		}
	}
}
