package measure

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"sync"

	"kylin-go/internal/hadoop/javaio"
)

// A Register is a HyperLogLog register: its index, above a byte of rank.
// Registers therefore sort by index, and of two with one index the greater wins.
type Register uint32

// RankBits is the room for a register's rank.
const RankBits = 8

// Index returns the register's position in its sketch.
func (r Register) Index() int { return int(r >> RankBits) }

// Rank returns the register's value, which is at least 1.
func (r Register) Rank() uint8 { return uint8(r) }

// RegisterOf returns the register that a hash sets in a sketch of precision p.
func RegisterOf(hash uint64, p int) Register {
	mask := uint64(1)<<(p&63) - 1
	return Register(hash&mask)<<RankBits | Register(bits.LeadingZeros64(hash|mask)+1)
}

// Hash is Kylin's hash of a counted value's text.
func Hash(text []byte) uint64 { return uint64(javaio.H(text)) }

func indexWidth(p int) int { return (p + 7) >> 3 }

// sparseHLL reports whether Kylin lists n registers one by one.
func sparseHLL(p, n int) bool { return 5+(indexWidth(p)+1)*n < 1<<p }

// AppendHLL appends a sketch of precision p, given its registers in ascending
// order, one for each index in use.
func AppendHLL[R Register | uint64](dst []byte, p int, registers []R) []byte {
	if !sparseHLL(p, len(registers)) {
		dst = append(dst, 1)
		at := len(dst)
		dst = append(dst, make([]byte, 1<<p)...)
		for _, r := range registers {
			dst[at+Register(r).Index()] = Register(r).Rank()
		}
		return dst
	}
	dst = javaio.AppendVLong(append(dst, 0), int64(len(registers)))
	size, at := indexWidth(p)+1, len(dst)
	dst = slices.Grow(dst, size*len(registers)+4)
	putRegisters(dst[at:cap(dst)], registers, size)
	return dst[:at+size*len(registers)]
}

// putRegisters writes each register's index, low byte first, and then its rank. It may overwrite two more bytes.
//
//go:noinline
func putRegisters[R Register | uint64](dst []byte, registers []R, size int) {
	at, shift := 0, uint(8*size-8)&31
	for _, r := range registers {
		binary.LittleEndian.PutUint32(dst[at:at+4:at+4], uint32(Register(r).Index())|uint32(Register(r).Rank())<<shift)
		at += size
	}
}

// AppendHLLRanks is AppendHLL for a sketch given as the rank of every register.
func AppendHLLRanks(dst []byte, ranks []uint8) []byte {
	p := bits.Len(uint(len(ranks))) - 1
	if n := len(ranks) - bytes.Count(ranks, []byte{0}); sparseHLL(p, n) {
		return AppendHLL(dst, p, appendRegisters(make([]Register, 0, n), ranks))
	}
	return append(append(dst, 1), ranks...)
}

// cutHLL returns a sketch's registers: all its ranks, or its list of (index, rank).
func cutHLL(d *javaio.Decoder, p int) (body []byte, dense bool) {
	switch form := d.Byte(); form {
	case 0:
		size := indexWidth(p) + 1
		return d.Next(d.Count(d.VInt(), size) * size), false
	case 1:
		return d.Next(1 << p), true
	default:
		d.Fail("a HyperLogLog sketch of form %d", form)
		return nil, false
	}
}

// ReadHLL appends the registers of a sketch of precision p to dst, in ascending order.
func ReadHLL(dst []Register, b []byte, p int) ([]Register, error) {
	d := javaio.NewDecoder(b)
	body, dense := cutHLL(d, p)
	if dense {
		return appendRegisters(dst, body), d.Err()
	}
	width, last := indexWidth(p), -1
	for ; len(body) > 0; body = body[width+1:] {
		index := 0
		for i, c := range body[:width] {
			index |= int(c) << (8 * i)
		}
		if index <= last || index >= 1<<p || body[width] == 0 {
			d.Fail("HyperLogLog register %d of rank %d after register %d", index, body[width], last)
			break
		}
		dst = append(dst, Register(index)<<RankBits|Register(body[width]))
		last = index
	}
	return dst, d.Err()
}

func appendRegisters(dst []Register, ranks []uint8) []Register {
	for at := 0; at < len(ranks); at += 8 { // Most of a sparse sketch is passed over a word at a time.
		for word := binary.LittleEndian.Uint64(ranks[at:]); word != 0; {
			shift := bits.TrailingZeros64(word) &^ 7
			dst = append(dst, Register(at+shift/8)<<RankBits|Register(uint8(word>>shift)))
			word &^= 0xff << shift
		}
	}
	return dst
}

// An HLLUnion merges sketches of one precision. A small one takes little memory.
type HLLUnion struct {
	p      int
	list   []Register // Only the first `sorted` are in order.
	sorted int
	ranks  []uint8 // Replaces list once that is long.
}

// Add merges a stored sketch of precision p.
func (u *HLLUnion) Add(b []byte, p int) (err error) {
	u.p = p
	if ranks, dense := cutHLL(javaio.NewDecoder(b), p); dense && ranks != nil {
		u.addRanks(ranks)
		return nil
	}
	u.list, err = ReadHLL(u.list, b, p)
	u.limit()
	return err
}

// Merge adds everything in other.
func (u *HLLUnion) Merge(other *HLLUnion) {
	u.p = max(u.p, other.p)
	u.list = append(u.list, other.list...)
	if other.ranks != nil {
		u.addRanks(other.ranks)
	}
	u.limit()
}

// Reset empties the union.
func (u *HLLUnion) Reset() { *u = HLLUnion{list: u.list[:0]} }

func (u *HLLUnion) addRanks(ranks []uint8) {
	u.makeDense()
	for i, rank := range ranks {
		u.ranks[i] = max(u.ranks[i], rank)
	}
}

// limit keeps the list smaller than the array of ranks would be.
func (u *HLLUnion) limit() {
	if u.ranks != nil || u.sorted > 1<<u.p>>5 {
		u.makeDense()
	} else if len(u.list) > 2*u.sorted+16 {
		u.compact()
	}
}

// makeDense moves the list into the array of ranks.
func (u *HLLUnion) makeDense() {
	if u.ranks == nil {
		u.ranks = make([]uint8, 1<<u.p)
	}
	for _, r := range u.list {
		u.ranks[r.Index()] = max(u.ranks[r.Index()], r.Rank())
	}
	u.list, u.sorted = u.list[:0], 0
}

// compact sorts the list, and keeps each index's greatest rank.
func (u *HLLUnion) compact() {
	slices.Sort(u.list)
	kept := u.list[:0]
	for i, r := range u.list {
		if i+1 == len(u.list) || u.list[i+1].Index() != r.Index() {
			kept = append(kept, r)
		}
	}
	u.list, u.sorted = kept, len(kept)
}

// Registers appends the union's registers to dst, in ascending order.
func (u *HLLUnion) Registers(dst []Register) []Register {
	if u.ranks != nil {
		return appendRegisters(dst, u.ranks)
	}
	u.compact()
	return append(dst, u.list...)
}

// Estimate returns Kylin's estimate of the number of distinct values.
func (u *HLLUnion) Estimate() int64 {
	if u.ranks != nil {
		return EstimateRanks(u.ranks)
	}
	u.compact()
	var counts rankCounts
	counts[0] = 1<<u.p - len(u.list)
	for _, r := range u.list {
		counts[r.Rank()]++
	}
	return counts.estimate(u.p)
}

// Size is the memory that the union holds, in bytes.
func (u *HLLUnion) Size() int { return 4*cap(u.list) + cap(u.ranks) }

// EstimateRanks returns Kylin's estimate for a sketch given as the rank of every register.
func EstimateRanks(ranks []uint8) int64 {
	var counts rankCounts
	for _, rank := range ranks {
		counts[rank]++
	}
	return counts.estimate(bits.Len(uint(len(ranks))) - 1)
}

// rankCounts holds how many registers have each rank.
type rankCounts [256]int

func (c *rankCounts) estimate(p int) int64 {
	m, zeros := float64(int(1)<<p), float64(c[0])
	if zeros >= m*0.07 {
		return int64(math.Round(m * math.Log(m/zeros)))
	}
	sum := 0.0
	for rank, n := range c[1:] {
		sum += math.Ldexp(float64(n), -1-rank)
	}
	estimate := 0.7213 / (1 + 1.079/m) * m * m / (sum + zeros)
	if estimate <= 5*m {
		estimate -= bias(p, estimate)
	}
	return int64(math.Round(estimate))
}

// bias returns the mean bias of the six measured points nearest to a raw estimate.
func bias(p int, estimate float64) float64 {
	const neighbours = 6
	points := biasPoints()[p]
	if len(points) == 0 {
		return 0
	}
	at, _ := slices.BinarySearchFunc(points, estimate, func(point biasPoint, e float64) int { return cmp.Compare(point.estimate, e) })
	lo, hi, sum := at, at, 0.0
	for range neighbours {
		if hi == len(points) || lo > 0 && estimate-points[lo-1].estimate < points[hi].estimate-estimate {
			lo--
			sum += points[lo].bias
		} else {
			sum += points[hi].bias
			hi++
		}
	}
	return sum / neighbours
}

type biasPoint struct{ estimate, bias float64 }

//go:embed hllbias.txt
var biasText string

var biasPoints = sync.OnceValue(func() map[int][]biasPoint {
	points := map[int][]biasPoint{}
	for line := range strings.Lines(biasText) {
		fields := strings.Fields(line)
		p, err := strconv.Atoi(fields[0])
		if err != nil {
			continue // A comment.
		}
		for pair := range slices.Chunk(fields[1:], 2) {
			estimate, _ := strconv.ParseFloat(pair[0], 64)
			bias, _ := strconv.ParseFloat(pair[1], 64)
			points[p] = append(points[p], biasPoint{estimate, bias})
		}
		slices.SortFunc(points[p], func(a, b biasPoint) int { return cmp.Compare(a.estimate, b.estimate) })
	}
	return points
})
