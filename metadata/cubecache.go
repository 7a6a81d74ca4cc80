package metadata

import (
	"bytes"
	"reflect"
	"slices"
	"sync/atomic"

	jsonv2 "github.com/go-json-experiment/json"
)

// WithCubeCache returns a view of s for reading and saving one cube many times. Every read and write still
// reaches s, but JSON that was last seen is not decoded again, nor is an unchanged segment encoded again.
//
// The segments that are read through it share their maps and slices. Assign to a segment's fields or call
// its methods, but do not write into those.
func WithCubeCache(s Store) Store {
	if _, cached := s.(*cubeCache); cached {
		return s
	}
	return &cubeCache{Store: s}
}

// A cubeCache goes by content and not by path or timestamp, so no other writer or failed write can make it stale.
type cubeCache struct {
	Store
	last atomic.Pointer[cachedCube]
}

// A cachedCube is some JSON and what Decode makes of it. It never changes.
type cachedCube struct {
	data     []byte
	cube     *CubeInstance
	segments map[string]encodedSegment // by uuid; nil unless the cache has encoded data
}

// An encodedSegment is a segment's JSON, indented as in a cube's, and what that decodes to.
type encodedSegment struct {
	text    []byte
	decoded *Segment
}

// decodeFrom is Decode, through the store's cache if it has one.
func decodeFrom(s Store, data []byte, e Entity) error {
	cache, cached := s.(*cubeCache)
	c, isCube := e.(*CubeInstance)
	if !cached || !isCube {
		return Decode(data, e)
	}
	if last := cache.last.Load(); last != nil && bytes.Equal(last.data, data) {
		*c = *last.cube.Clone()
		return nil
	}
	if err := Decode(data, c); err != nil || slices.Contains(c.Segments, nil) {
		return err
	}
	cache.last.Store(&cachedCube{data: data, cube: c.Clone()})
	return nil
}

// encodeFor returns an entity's JSON as it is stored, through the store's cache if it has one.
func encodeFor(s Store, e Entity) ([]byte, error) {
	cache, cached := s.(*cubeCache)
	c, isCube := e.(*CubeInstance)
	if !cached || !isCube || len(c.Segments) == 0 || c.stored != "" { // Only Encode keeps unknown fields.
		return indent(Encode(e), "")
	}
	var known map[string]encodedSegment
	if last := cache.last.Load(); last != nil {
		known = last.segments
	}
	next, err := encodeCube(c, known)
	if err != nil {
		return nil, err
	}
	cache.last.Store(next)
	return next.data, nil
}

// encodeCube encodes the cube without its segments, and then puts in the text of each.
func encodeCube(c *CubeInstance, known map[string]encodedSegment) (*cachedCube, error) {
	const listStart = "\n  \"segments\": ["
	bare := *c
	bare.Segments = nil
	frame, err := indent(Encode(&bare), "")
	if err != nil {
		return nil, err
	}
	next := &cachedCube{cube: new(CubeInstance), segments: make(map[string]encodedSegment, len(c.Segments))}
	if err := Decode(frame, next.cube); err != nil {
		return nil, err
	}
	before, after, _ := bytes.Cut(frame, []byte(listStart))
	pieces, comma := [][]byte{before, []byte(listStart)}, []byte(",")
	for _, s := range c.Segments {
		encoded := known[s.UUID]
		if !reflect.DeepEqual(s, encoded.decoded) { // This does not look into maps and slices that are shared.
			if encoded, err = encodeSegment(s); err != nil {
				return nil, err
			}
		}
		next.segments[s.UUID] = encoded
		next.cube.Segments = append(next.cube.Segments, encoded.decoded)
		pieces = append(pieces, encoded.text, comma)
	}
	pieces[len(pieces)-1] = []byte("\n  ")
	next.data = bytes.Join(append(pieces, after), nil)
	return next, nil
}

// encodeSegment also decodes its text, to share nothing with the caller and to have just what a reader would get.
func encodeSegment(s *Segment) (encodedSegment, error) {
	const margin = "    "
	text, err := indent(encode(s), margin)
	if err != nil {
		return encodedSegment{}, err
	}
	encoded := encodedSegment{text: slices.Concat([]byte("\n"+margin), text)}
	err = jsonv2.Unmarshal(text, &encoded.decoded, strictly)
	return encoded, err
}
