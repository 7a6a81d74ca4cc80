package dictbuilder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/google/uuid"

	"kylin-go/dictbuilder/dict"
	"kylin-go/metadata"
)

// Saved is what a segment records of its dictionaries.
type Saved struct {
	Paths map[string]string // For Segment.Dictionaries.
	Stats [][]any           // For Segment.RowKeyStats.
}

// Save stores the dictionaries that Build or Merge returned.
func (b *Builder) Save(ctx context.Context, all map[string]*Dictionary) (Saved, error) {
	paths := make([]string, len(b.cube.Dictionaries))
	err := b.each(ctx, func(ctx context.Context, i int, need *metadata.Dictionary) (err error) {
		switch d := all[need.ID]; {
		case need.Transient:
		case d.path != "":
			paths[i], err = d.path, b.store.Touch(ctx, d.path, time.Now().UnixMilli())
		case d.body != nil:
			paths[i], err = b.saveDictionary(ctx, need.Column, d)
		}
		return err
	})
	saved := Saved{Paths: map[string]string{}, Stats: [][]any{}}
	for i, need := range b.cube.Dictionaries {
		if d := all[need.ID]; paths[i] != "" {
			saved.Paths[need.ID] = paths[i]
			saved.Stats = append(saved.Stats, []any{need.ID, d.Len, d.Width})
		}
	}
	return saved, err
}

func (b *Builder) saveDictionary(ctx context.Context, c *metadata.Column, d *Dictionary) (string, error) {
	body, err := d.body()
	if err != nil {
		return "", err
	}
	header := dict.Header{Table: c.Table.Identity(), Column: c.Name, ColumnIndex: c.Index,
		DataType: c.Type.String(), Class: d.class, Cardinality: d.Len}
	header.Entity = identify(fmt.Sprint(header), body)
	header.Input = signature(header.Entity, int64(len(body)))
	previous := b.previous(func(s *metadata.Segment) string { return b.cube.DictionaryPath(s, c) })
	return save(ctx, b.store, folderOf(c)+"/"+header.UUID+".dict", previous, header, body, func(old dict.Header) bool {
		return old.Class == header.Class && old.Cardinality == header.Cardinality && old.DataType == header.DataType
	})
}

// previous returns the resource that the last built segment has in some role, if Kylin made it.
// One of ours would be found by its name.
func (b *Builder) previous(role func(*metadata.Segment) string) string {
	s := lastBuilt(b.cube.Instance.ReadySegments(), func(s *metadata.Segment) bool { return role(s) != "" })
	if s == nil {
		return ""
	}
	name, _, _ := strings.Cut(path.Base(role(s)), ".")
	if id, err := uuid.Parse(name); err == nil && id.Version() == digestVersion && id.Variant() == uuid.RFC4122 {
		return ""
	}
	return role(s)
}

// save stores a resource at path, unless an equal one is there or at previous. That one's timestamp is
// then refreshed, since a cleanup deletes old resources that no finished segment names.
func save[H dict.Header | dict.SnapshotHeader](ctx context.Context, store metadata.Store, path, previous string, header H, body []byte, alike func(H) bool) (string, error) {
	now := time.Now().UnixMilli()
	for _, candidate := range []string{path, previous} {
		if candidate == "" {
			continue
		}
		resource, _, err := store.Get(ctx, candidate)
		if old, oldBody, damage := dict.Split[H](resource); err == nil && damage == nil && alike(old) && bytes.Equal(oldBody, body) {
			if err = store.Touch(ctx, candidate, now); err == nil {
				return candidate, nil
			}
		}
		if err != nil && !errors.Is(err, metadata.ErrNotFound) {
			return "", err
		}
	}
	resource, err := dict.Join(header, body)
	if err != nil {
		return "", err
	}
	return path, store.Put(ctx, path, resource, now)
}
