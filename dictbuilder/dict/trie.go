package dict

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"kylin-go/internal/hadoop/javaio"
)

var errTrie = fmt.Errorf("%w: the nodes of a trie do not fit together", javaio.ErrCorrupt)

// A trie is read in place, and checked as far as it is read.
type trie struct {
	body                           []byte
	linkWidth, countWidth, idWidth int
	values                         int
}

type node struct {
	label       []byte
	child, next int // Offsets of the first child and the next sibling; 0 for none.
	count       int
	id          uint32
	isValue     bool
	size        int
}

// readTrie reads a TrieDictionary, and returns its converter's name too.
func readTrie(d *javaio.Decoder) (t trie, converter string) {
	start := d.Offset()
	d.Expect(trieMagic)
	headSize, bodySize := d.Int16(), d.Int32()
	t.linkWidth, t.countWidth = int(d.Byte()), int(d.Byte())
	readBaseID(d, d.Int16())
	d.Int16() // The longest value.
	converter = d.JUTF()
	d.Next(start + headSize - d.Offset())
	t.body = d.Next(bodySize)
	var root node
	if !t.widthsFit() || !t.node(0, &root) || root.count > len(t.body)/2 {
		d.Fail("the root of a trie is malformed")
		return trie{}, ""
	}
	t.values = root.count
	return t, converter
}

func readBaseID(d *javaio.Decoder, id int) {
	if id != 0 {
		d.Fail("ids start at %d, where Kylin starts them at 0", id)
	}
}

func (t *trie) widthsFit() bool { return t.linkWidth >= 1 && t.linkWidth <= 5 && t.countWidth <= 4 }

// node reads the node at an offset, and reports whether it is sound. Links only lead forward, so every walk ends.
func (t *trie) node(at int, n *node) bool {
	label := at + t.linkWidth + t.countWidth + 1
	if label > len(t.body) {
		return false
	}
	flags, end := t.body[at], label+int(t.body[label-1])
	n.isValue, n.size = flags&valueBit != 0, end-at
	if n.isValue {
		n.size += t.idWidth
	}
	if at+n.size > len(t.body) {
		return false
	}
	if n.isValue && t.idWidth > 0 {
		n.id = binary.BigEndian.Uint32(t.body[end:])
	}
	n.label = t.body[label:end]
	n.child = int(t.number(at, t.linkWidth) & (1<<(8*t.linkWidth-2) - 1))
	n.count = int(t.number(at+t.linkWidth, t.countWidth))
	n.next = 0
	if flags&lastBit == 0 {
		n.next = at + n.size
	}
	return (n.child == 0 || n.child > at) && (at == 0 || end > label)
}

// number reads a field of a node, with one load unless it is at the very end.
func (t *trie) number(at, width int) uint64 {
	if at+8 > len(t.body) {
		return javaio.Uint(t.body[at : at+width])
	}
	return binary.BigEndian.Uint64(t.body[at:]) >> uint(64-8*width)
}

// keyBytes is the size of all keys, in a trie whose nodes have counts and no ids.
func (t *trie) keyBytes() (size int64) {
	head := t.linkWidth + t.countWidth + 1
	for at := 0; at+head <= len(t.body); {
		label := int(t.body[at+head-1])
		size += int64(label) * int64(t.number(at+t.linkWidth, t.countWidth))
		at += head + label
	}
	return min(size, int64(t.values)*maxValueBytes) // The counts may be damaged.
}

// appendKey appends the key of the given rank.
func (t *trie) appendKey(dst []byte, rank int) ([]byte, error) {
	var n node
	for at := 0; t.node(at, &n); {
		if rank >= n.count {
			at = n.next
			rank -= n.count
		} else {
			dst, at = append(dst, n.label...), n.child
			if n.isValue {
				if rank == 0 {
					return dst, nil
				}
				rank--
			}
		}
		if at == 0 {
			break
		}
	}
	return dst, errTrie
}

// search returns the number of keys below key, and whether the next one equals it.
func (t *trie) search(key []byte) (rank int, found bool, err error) {
	var n node
	for at := 0; t.node(at, &n); {
		rest, within := bytes.CutPrefix(key, n.label)
		switch {
		case within && len(rest) == 0:
			return rank, n.isValue, nil
		case within:
			key, at = rest, n.child
			if n.isValue {
				rank++
			}
		case bytes.Compare(key, n.label) < 0:
			return rank, false, nil
		default:
			rank, at = rank+n.count, n.next
		}
		if at == 0 {
			return rank, false, nil
		}
	}
	return 0, false, errTrie
}

// walk calls visit with each key in order, and with its id in a slice.
func (t *trie) walk(visit func(key []byte, id uint32) error) error {
	type sibling struct{ at, prefix int }
	var (
		n       node
		key     []byte
		pending []sibling
	)
	unread, left := len(t.body), t.values
	for at := 0; ; {
		if !t.node(at, &n) || n.size > unread || n.isValue && left == 0 {
			return errTrie
		}
		unread -= n.size
		if n.next != 0 {
			pending = append(pending, sibling{n.next, len(key)})
		}
		key = append(key, n.label...)
		if n.isValue {
			if err := visit(key, n.id); err != nil {
				return err
			}
			left--
		}
		if n.child != 0 {
			at = n.child
			continue
		}
		if len(pending) == 0 {
			break
		}
		next := pending[len(pending)-1]
		at, key, pending = next.at, key[:next.prefix], pending[:len(pending)-1]
	}
	if left != 0 || unread != 0 {
		return errTrie
	}
	return nil
}
