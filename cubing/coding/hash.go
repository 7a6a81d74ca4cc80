package coding

import (
	"math"
	"math/bits"
	"sync/atomic"

	"kylin-go/cubing/rowkey"
	"kylin-go/cubing/stats"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/prefetch"
)

// A hashCache holds, by rank, what each value adds to a row's hash in Kylin's statistics.
// Unless each rank has one value, it is filled on demand, from many goroutines; 0 means not yet.
type hashCache struct {
	byRank   []uint64
	sparse   []hashBucket // In the place of byRank, if there are too many ranks.
	complete bool
	position int
}

// A hashBucket fills one cache line. It keeps the first ranks that come to it.
type hashBucket [4]hashSlot

type hashSlot struct {
	key  atomic.Uint64 // The rank's complement, so that 0 is free.
	hash atomic.Uint64
}

// hashChunk is the number of values in one task of PrepareHashes.
const hashChunk = 1 << 16

// PrepareHashes readies AddHashes for the ranked coder of the row key column at a position, and
// returns tasks that must run first, in any order. An arithmetic encoding's hashes take at most
// limit words, or enough for so many rows.
func (c *Coder) PrepareHashes(position int, limit uint64, rows int64) (tasks []func()) {
	c.hashes.position = position
	if c.set == nil && c.null > limit {
		const wordsPerBucket, mostBuckets = 8, 1 << 18
		buckets := max(min(limit/wordsPerBucket, uint64(rows)/2, mostBuckets), 1)
		c.hashes.sparse = make([]hashBucket, 1<<(bits.Len64(buckets)-1))
		return nil
	}
	c.hashes.byRank = make([]uint64, c.null+1)
	c.hashes.byRank[c.null] = stats.ColumnHash([]byte("0"), position)
	if c.Encoding.Kind != rowkey.Dict && (c.set == nil || int(c.null) != c.values.Len()) {
		return nil
	}
	c.hashes.complete = true
	ranks := make([]uint32, c.values.Len()) // By index, so that the values are read in their order.
	for number, index := range c.indexes {
		if index >= 0 {
			ranks[index] = c.ranks[number+1]
		}
	}
	for lo := 0; lo < len(ranks); lo += hashChunk {
		tasks = append(tasks, func() {
			var text []byte
			var hashes [256]uint64 // Stores that miss the cache would hold up the hashing between them.
			for at, hi := lo, min(lo+hashChunk, len(ranks)); at < hi; at += len(hashes) {
				some := ranks[at:min(at+len(hashes), hi)]
				for i := range some {
					text = c.values.Format(text[:0], at+i)
					hashes[i] = stats.ColumnHash(text, position)
				}
				for i, rank := range some {
					if uint64(rank) != c.null {
						c.hashes.byRank[rank] = hashes[i]
					}
				}
			}
		})
	}
	return tasks
}

// A HashScratch is one goroutine's memory for AddHashes.
type HashScratch struct {
	value column.Vector
	text  []byte
	ranks []uint32
}

// prefetchAbove is how many hashes fit a core's own cache.
const prefetchAbove = 1 << 16

// AddHashes adds to each sum the hash of the value whose rank is in the word.
func (c *Coder) AddHashes(sums, words []uint64, shift uint, h *HashScratch) {
	sums, shift = sums[:len(words)], shift&63
	table, mask := c.hashes.byRank, uint64(1)<<c.Bits-1
	if table == nil {
		c.addSparseHashes(sums, words, shift, h)
		return
	}
	if c.hashes.complete {
		if len(table) > prefetchAbove {
			h.ranks = column.Resize(h.ranks, len(words))
			for i, word := range words {
				h.ranks[i] = uint32(word >> shift & mask)
			}
			for lo := 0; lo < len(words); lo += prefetch.Step {
				hi := prefetch.Ahead(table, h.ranks, lo, 0)
				for i := lo; i < hi; i++ {
					sums[i] += table[h.ranks[i]]
				}
			}
			return
		}
		for i, word := range words {
			sums[i] += table[word>>shift&mask]
		}
		return
	}
	for i, word := range words {
		rank := word >> shift & mask
		hash := atomic.LoadUint64(&table[rank])
		if hash == 0 {
			hash = c.hashCode(rank, h)
			atomic.StoreUint64(&table[rank], hash)
		}
		sums[i] += hash
	}
}

func (c *Coder) addSparseHashes(sums, words []uint64, shift uint, h *HashScratch) {
	buckets, mask := c.hashes.sparse, uint64(1)<<c.Bits-1
	h.ranks = column.Resize(h.ranks, len(words))
	placeRanks(h.ranks, words, shift, mask, len(buckets))
	for lo := 0; lo < len(words); lo += prefetch.Step {
		hi := prefetch.Ahead(buckets, h.ranks, lo, 0)
		for i := lo; ; i++ {
			if i += addCached(sums[i:hi], words[i:hi], h.ranks[i:hi], buckets, shift, mask); i == hi {
				break
			}
			sums[i] += c.hashThrough(&buckets[h.ranks[i]], words[i]>>shift&mask, h)
		}
	}
}

//go:noinline
func placeRanks(places []uint32, words []uint64, shift uint, mask uint64, buckets int) {
	for i, word := range words[:len(places)] {
		places[i] = uint32(word>>(shift&63)&mask*0x9e3779b97f4a7c15>>40) & uint32(buckets-1)
	}
}

// addCached adds the hashes up to the first that its bucket lacks, and returns their number.
// It reads all of a bucket, since the processor cannot guess which slot will match.
//
//go:noinline
func addCached(sums, words []uint64, places []uint32, buckets []hashBucket, shift uint, mask uint64) int {
	for i, word := range words[:len(sums)] {
		b, key := &buckets[places[i]], ^(word >> (shift & 63) & mask)
		hash := b[0].hashIf(key) | b[1].hashIf(key) | b[2].hashIf(key) | b[3].hashIf(key)
		if hash == 0 || key == 0 {
			return i
		}
		sums[i] += hash
	}
	return len(sums)
}

func (s *hashSlot) hashIf(key uint64) uint64 {
	has, hash := s.key.Load(), s.hash.Load()
	if has != key {
		hash = 0
	}
	return hash
}

// hashThrough is hashCode, unless the bucket has the rank.
func (c *Coder) hashThrough(b *hashBucket, rank uint64, h *HashScratch) uint64 {
	for i := 0; i < len(b) && rank != math.MaxUint64; i++ {
		slot := &b[i]
		if key := slot.key.Load(); key != ^rank && (key != 0 || !slot.key.CompareAndSwap(0, ^rank)) {
			continue
		}
		hash := slot.hash.Load()
		if hash == 0 {
			hash = c.hashCode(rank, h)
			slot.hash.Store(hash)
		}
		return hash
	}
	return c.hashCode(rank, h)
}

// hashCode hashes the value that a rank's code decodes to, so values of a lossy column that share a code
// count once. If the code does not decode, its bytes are hashed.
func (c *Coder) hashCode(rank uint64, h *HashScratch) uint64 {
	h.value.Reset(c.Encoding.Type)
	h.text = c.Append(h.text[:0], rank)
	if rank == c.null {
		h.text = append(h.text[:0], '0')
	} else if c.Encoding.Kind != rowkey.Dict && c.Encoding.Decode(&h.value, h.text, c.Width, 1) == nil {
		h.text = h.value.Format(h.text[:0], 0)
	}
	return stats.ColumnHash(h.text, c.hashes.position)
}
