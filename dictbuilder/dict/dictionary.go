package dict

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"sort"
	"sync"
	"time"

	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/hadoop/javaio"
)

// A Dictionary maps ids, from 0, to values and back, without expanding its bytes.
type Dictionary struct {
	Header Header

	width, len int
	trees      []tree
	digits     int // Before the point in a number dictionary; 0 in any other.
	times      *timeScale
	globalDir  string

	measured sync.Once
	textSize int64 // Of all values.
}

type tree struct {
	trie
	firstID int
	least   []byte
}

// A timeScale describes one of the old dictionaries that compute a date or time from its id.
type timeScale struct {
	epochID, seconds int64
	layout           string
}

var errGlobal = errors.New("a global dictionary gives no values back")

// Open reads a stored dictionary of any of Kylin's classes.
func Open(resource []byte) (*Dictionary, error) {
	header, body, err := Split[Header](resource)
	if err != nil {
		return nil, err
	}
	d, in := &Dictionary{Header: header}, javaio.NewDecoder(body)
	switch class := path.Ext(header.Class); class { // Old releases had another package name.
	case ".TrieDictionaryForest":
		d.readForest(in)
	case ".TrieDictionary", ".NumberDictionary", ".NumberDictionary2":
		t, converter := readTrie(in)
		d.trees, d.len, d.width = []tree{{trie: t}}, t.values, bareWidth(t.values)
		d.setConverter(in, converter)
		switch class {
		case ".NumberDictionary":
			d.digits = legacyWholeDigits
		case ".NumberDictionary2":
			d.digits = wholeDigits
		}
	case ".DateStrDictionary":
		const epochID, lastID = 719530, 3652426 // 1970-01-01 and 9999-12-31.
		if pattern := in.JUTF(); pattern != "yyyy-MM-dd" {
			in.Fail("dates have the pattern %q", pattern)
		}
		readBaseID(in, in.Int32())
		d.times, d.len, d.width = &timeScale{epochID, 24 * 60 * 60, time.DateOnly}, lastID+1, 3
	case ".TimeStrDictionary":
		d.times, d.len, d.width = &timeScale{0, 1, time.DateTime}, math.MaxInt32, 4
	case ".AppendTrieDictionary":
		d.globalDir, d.len, d.width = in.JUTF(), header.Cardinality, idWidth
		if d.globalDir == "" {
			in.Fail("a global dictionary names no folder")
		}
	default:
		return nil, fmt.Errorf("unknown dictionary class %q", header.Class)
	}
	if err := in.Done(); err != nil {
		return nil, err
	}
	return d, nil
}

// bareWidth is the size of an id of a trie outside a forest.
func bareWidth(values int) int { return javaio.Width(uint64(values) + 1) }

func (d *Dictionary) setConverter(in *javaio.Decoder, converter string) {
	switch path.Ext(converter) {
	case path.Ext(numberConverter):
		d.digits = wholeDigits
	case path.Ext(stringConverter):
	default:
		in.Fail("unknown converter %q", converter)
	}
}

func (d *Dictionary) readForest(in *javaio.Decoder) {
	in.Int32() // The size of the fields before the trees.
	readBaseID(in, in.Int32())
	d.setConverter(in, in.JUTF())
	const leastTreeSize = 32
	d.trees = make([]tree, in.Count(in.Int32(), leastTreeSize))
	for i := range d.trees {
		d.trees[i].firstID = in.Int32()
	}
	leastCount := in.Int32()
	for i := range d.trees {
		d.trees[i].least = in.Next(in.Int32())
	}
	if trieCount := in.Int32(); leastCount != len(d.trees) || trieCount != len(d.trees) {
		in.Fail("a forest's counts of trees differ")
	}
	for i := range d.trees {
		t := &d.trees[i]
		t.trie, _ = readTrie(in)
		if t.firstID != d.len {
			in.Fail("a tree starts at id %d, not %d", t.firstID, d.len)
		}
		d.len += t.values
	}
	d.width = forestWidth(d.len)
}

// Width is the size of an id in bytes. NULL is 0xff in each of them.
func (d *Dictionary) Width() int { return d.width }

// Len is the number of ids.
func (d *Dictionary) Len() int { return d.len }

// GlobalDir is the folder of a global or segment dictionary's files, and empty for any other.
// Such a dictionary gives no values back.
func (d *Dictionary) GlobalDir() string { return d.globalDir }

// AppendText appends the value of an id as Kylin decodes it.
func (d *Dictionary) AppendText(dst []byte, id uint32) ([]byte, error) {
	switch {
	case d.globalDir != "":
		return dst, errGlobal
	case int(id) >= d.len:
		return dst, fmt.Errorf("%w: id %d is not among the %d of the dictionary", javaio.ErrCorrupt, id, d.len)
	case d.times != nil:
		return time.Unix((int64(id)-d.times.epochID)*d.times.seconds, 0).UTC().AppendFormat(dst, d.times.layout), nil
	}
	t := &d.trees[sort.Search(len(d.trees), func(i int) bool { return d.trees[i].firstID > int(id) })-1]
	if d.digits == 0 {
		return t.appendKey(dst, int(id)-t.firstID)
	}
	var buf [64]byte
	key, err := t.appendKey(buf[:0], int(id)-t.firstID)
	return appendNumberText(dst, key), err
}

// AppendTo adds the value of an id to a flat vector, as that vector's type.
func (d *Dictionary) AppendTo(v *column.Vector, id uint32) error {
	var buf [64]byte
	text, err := d.AppendText(buf[:0], id)
	if err != nil {
		return err
	}
	return appendTyped(v, text)
}

// VectorSize is the memory that Vector takes.
func (d *Dictionary) VectorSize(t column.Type) int64 {
	if t.IsBytes() {
		return 8*int64(d.len) + d.textBytes()
	}
	return 8 * int64(d.len)
}

func (d *Dictionary) textBytes() int64 {
	d.measured.Do(func() { d.textSize = lists.Sum(d.trees, func(t tree) int64 { return t.keyBytes() }) })
	return d.textSize
}

// Vector returns all values in the order of their ids. It is much faster than AppendTo for each.
func (d *Dictionary) Vector(t column.Type) (*column.Vector, error) {
	v := column.New(t)
	switch {
	case d.globalDir != "":
		return nil, errGlobal
	case d.times != nil && d.len == math.MaxInt32:
		return nil, errors.New("a dictionary of every second is too large to expand")
	case d.times != nil:
		for id := range uint32(d.len) {
			if d.AppendTo(v, id) != nil { // The first ids are before the year 0.
				v.AppendNull()
			}
		}
	case t.IsBytes():
		v.Grow(d.len, int(d.textBytes()))
	case !t.IsFloat():
		v.Ints = slices.Grow(v.Ints, d.len)
	}
	var text []byte
	for i := range d.trees {
		err := d.trees[i].walk(func(key []byte, _ uint32) error {
			if d.digits > 0 {
				text = appendNumberText(text[:0], key)
				key = text
			}
			return appendTyped(v, key)
		})
		if err != nil {
			return nil, err
		}
	}
	return v, nil
}

// Search returns the least id whose value is not below value i of v, or Len if there is none,
// and whether the two are equal. A number dictionary takes numbers of any type; others compare text.
func (d *Dictionary) Search(v *column.Vector, i int) (id uint32, found bool, err error) {
	var buf [64]byte
	var key []byte
	v, i = v.At(i)
	switch {
	case d.globalDir != "":
		return 0, false, errGlobal
	case v == nil:
		return uint32(d.len), false, nil
	case d.times != nil && v.Type.IsTime():
		id, found := d.times.search(v.Time(i))
		return uint32(min(max(id, 0), int64(d.len))), found && id >= 0 && id < int64(d.len), nil
	case d.digits > 0 && v.Type.IsNumber():
		key = appendNumberKey(buf[:0], v, i, d.digits)
	case d.times != nil || d.digits > 0:
		return 0, false, fmt.Errorf("a dictionary of %s cannot be searched for a %s", d.Header.DataType, v.Type)
	default:
		key = v.Format(buf[:0], i)
		if v.Type.Kind == column.Timestamp { // Kylin does not pad the fraction.
			if id, found, err = d.search(key); found || err != nil {
				return id, found, err
			}
			key = AppendCell(buf[:0], v, i)
		}
	}
	return d.search(key)
}

func (d *Dictionary) search(key []byte) (id uint32, found bool, err error) {
	after := sort.Search(len(d.trees), func(i int) bool { return bytes.Compare(d.trees[i].least, key) > 0 })
	if after == 0 {
		return 0, false, nil
	}
	t := &d.trees[after-1]
	rank, found, err := t.search(key)
	if rank > t.values || found && rank == t.values {
		return 0, false, errTrie
	}
	return uint32(t.firstID + rank), found, err
}

func (c *timeScale) search(t time.Time) (id int64, found bool) {
	floor := t.Truncate(time.Duration(c.seconds) * time.Second)
	id = floor.Unix()/c.seconds + c.epochID
	if floor.Equal(t) {
		return id, true
	}
	return id + 1, false
}

// appendTyped adds a stored text to a flat vector. An empty text is NULL, unless it is a string.
func appendTyped(v *column.Vector, text []byte) error {
	switch {
	case v.Parse(text):
	case len(text) == 0:
		v.AppendNull()
	default:
		return fmt.Errorf("the stored value %.40q is not a %s", string(text), v.Type)
	}
	return nil
}
