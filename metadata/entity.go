package metadata

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/google/uuid"

	"kylin-go/internal/base/fault"
)

// Version is what Kylin 3.1.3 writes in the version field of its entities.
const Version = "3.0.0.20500"

// A Header starts every entity.
type Header struct {
	UUID string `json:"uuid,omitempty"`
	// LastModified is the store's timestamp as of the last Read or Save, and 0 for a new entity.
	LastModified int64  `json:"last_modified"`
	Version      string `json:"version,omitempty"`

	stored string // the JSON that was read, if it has fields that this package lacks
}

// NewHeader returns the header of an entity that is not stored yet.
func NewHeader() Header { return Header{UUID: uuid.NewString(), Version: Version} }

// Renew makes an entity that was read into a copy, which is not stored yet.
func (h *Header) Renew() { h.UUID, h.LastModified, h.Version = uuid.NewString(), 0, Version }

func (h *Header) header() *Header { return h }

// An Entity is a pointer to one of this package's structs that embed Header.
type Entity interface{ header() *Header }

// Read fills e from the JSON at path. A missing resource gives ErrNotFound.
func Read(ctx context.Context, s Store, path string, e Entity) error {
	data, timestamp, err := s.Get(ctx, path)
	if err != nil {
		return err
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if err := decodeFrom(s, data, e); err != nil {
		return fault.Invalid("%s: %s; %s", path, describeJSONError(data, err), Remedy(path))
	}
	e.header().LastModified = timestamp
	return nil
}

func describeJSONError(data []byte, err error) string {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:min(syntax.Offset, int64(len(data)))], []byte("\n"))
		return fmt.Sprintf("line %d: not valid JSON: %v", line, err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fmt.Sprintf("%s: expected %s, found %s", wrong.Field, wrong.Type.Kind(), wrong.Value)
	}
	return err.Error()
}

// Save writes e at path, provided that the resource is still as e was read, or absent if e is new.
// Otherwise it returns ErrConflict.
func Save(ctx context.Context, s Store, path string, e Entity) error {
	return SaveAfter(ctx, s, path, e, 0)
}

// SaveAfter is Save with a timestamp that is later than the given one, whatever the clock says.
func SaveAfter(ctx context.Context, s Store, path string, e Entity, after int64) error {
	h := e.header()
	old := h.LastModified
	h.LastModified = NextTimestamp(max(old, after))
	data, err := encodeFor(s, e)
	if err == nil {
		err = s.CheckAndPut(ctx, path, data, old, h.LastModified)
	}
	if err != nil {
		h.LastModified = old
	}
	return err
}

// Names lists the entities in a folder such as "/cube" or "/project".
func Names(ctx context.Context, s Store, folder string) ([]string, error) {
	entries, err := s.List(ctx, folder)
	var names []string
	for _, e := range entries {
		if name, ok := strings.CutSuffix(path.Base(e.Path), ".json"); ok && path.Dir(e.Path) == folder {
			names = append(names, name)
		}
	}
	return names, err
}

// IsDamaged reports whether a resource that should be JSON cannot be read.
func IsDamaged(resource string, data []byte) bool {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	entities := map[string]Entity{
		"/project": new(Project), "/table": new(TableDesc), "/table_exd": new(TableExt),
		"/model_desc": new(ModelDesc), "/cube_desc": new(CubeDesc), "/cube": new(CubeInstance),
	}
	isJSON := path.Ext(resource) == ".json"
	if e, ok := entities[path.Dir(resource)]; ok && isJSON {
		return Decode(data, e) != nil
	}
	return (isJSON || strings.HasPrefix(resource, "/ext_table_snapshot/")) && !json.Valid(data)
}

// Remedy says what to do about a resource that IsDamaged.
func Remedy(resource string) string {
	last := "`kylin-go metadata remove " + resource + "`"
	switch path.Dir(resource) {
	case "/cube":
		last = "`kylin-go cube purge " + strings.TrimSuffix(path.Base(resource), ".json") + "` and build again"
	case "/cube_desc", "/model_desc":
		last += " and `apply` again"
	case "/project", "/table":
		last += ", then `table load` and `apply` again"
	}
	return "mend it, or run `kylin-go metadata restore BACKUP --keep-newer`, or " + last
}
