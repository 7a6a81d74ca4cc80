package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"kylin-go/app/lifecycle/job"
	"kylin-go/dictbuilder"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/parallel"
	"kylin-go/metadata"
)

// historyFolder has a folder for each cube, with a record of each write that changed its READY segments.
const historyFolder = "/kylin_go/history"

// An Act is one command's change to a cube. All its writes together are one step of Rollback.
// The zero Act leaves no record.
type Act struct {
	ID   string
	Kind job.Kind
	// Old is the definition that the act replaces, if it does.
	Old *metadata.Definition
}

// NewAct returns an act with a fresh id.
func NewAct(kind job.Kind) Act { return Act{ID: uuid.NewString(), Kind: kind} }

// A revision is what it takes to undo one write to a cube. It is stored before that write, which may then
// fail, so only the cube's segments tell whether it took effect. Its resource's timestamp starts the grace period.
type revision struct {
	Act      string   `json:"act"`
	Kind     job.Kind `json:"kind"`
	CubeUUID string   `json:"cube_uuid"`
	// At orders a cube's revisions even if clocks differ, as it is later than the write before.
	At      int64               `json:"at"`
	Added   []addedSegment      `json:"added,omitempty"`
	Removed []*metadata.Segment `json:"removed,omitempty"`

	// These are as they were before. All but CuboidBytes are left out unless the write changed them.
	CuboidBytes []byte             `json:"cuboid_bytes,omitempty"`
	Status      metadata.Status    `json:"status,omitempty"`
	Snapshots   *map[string]string `json:"snapshots,omitempty"`
	Definition  *storedDefinition  `json:"definition,omitempty"`

	// Undoing is set by a rollback and Expired by a cleanup, each by check-and-put, so only one of them gets the segments.
	Undoing bool `json:"undoing,omitempty"`
	Expired bool `json:"expired,omitempty"`

	entry metadata.Entry
}

type addedSegment struct {
	UUID string `json:"uuid"`
	metadata.Range
}

// A storedDefinition has entities as JSON, which keeps the fields that only Kylin knows.
type storedDefinition struct {
	Desc  json.RawMessage `json:"cube_desc"`
	Model json.RawMessage `json:"model_desc"`
}

// Commit is metadata.UpdateCube for a change that may add or remove segments. It retires what leaves the cube,
// and records how to undo the change. Segments are told apart by their uuids.
func Commit(ctx context.Context, store metadata.Store, cube string, act Act, change func(*metadata.CubeInstance) error) (*metadata.CubeInstance, error) {
	return metadata.UpdateCube(ctx, store, cube, func(c *metadata.CubeInstance) error {
		before := c.Clone()
		if err := change(c); err != nil {
			return err
		}
		var oldSnapshots []string
		for table, path := range before.Snapshots {
			if c.Snapshots[table] != path {
				oldSnapshots = append(oldSnapshots, path)
			}
		}
		if err := retire(ctx, store, c.Name, without(before.Segments, c.Segments), oldSnapshots); err != nil {
			return err
		}
		return act.record(ctx, store, before, c)
	})
}

// without returns the segments that are not among others.
func without(segments, others []*metadata.Segment) []*metadata.Segment {
	rest := metadata.CubeInstance{Segments: slices.Clone(segments)}
	rest.RemoveSegments(others...)
	return rest.Segments
}

func (a Act) record(ctx context.Context, store metadata.Store, before, after *metadata.CubeInstance) error {
	was, now := before.ReadySegments(), after.ReadySegments()
	r := &revision{Act: a.ID, Kind: a.Kind, CubeUUID: after.UUID, At: metadata.NextTimestamp(before.LastModified),
		Removed: without(was, now), CuboidBytes: before.CuboidBytes}
	r.Added = lists.Map(without(now, was), func(s *metadata.Segment) addedSegment { return addedSegment{s.UUID, s.Range()} })
	if a.ID == "" || metadata.IsShadow(after.Name) || len(r.Added)+len(r.Removed) == 0 {
		return nil
	}
	if before.Status != after.Status {
		r.Status = before.Status
	}
	if !maps.Equal(before.Snapshots, after.Snapshots) {
		r.Snapshots = new(maps.Collect(maps.All(before.Snapshots))) // null would be read back as unchanged
	}
	if a.Old == nil && len(now) == 0 { // Anything may be applied to an empty cube.
		var err error
		if a.Old, err = metadata.ReadDefinition(ctx, store, before.Name); err != nil {
			return fault.Ignore(err, fault.ErrInvalid) // Purging is the way out of a broken definition.
		}
	}
	if a.Old != nil {
		r.Definition = &storedDefinition{metadata.Encode(a.Old.Desc), metadata.Encode(a.Old.Model)}
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return store.Put(ctx, fmt.Sprintf("%s/%s/%015d-%s.json", historyFolder, after.Name, r.At, a.ID), data, time.Now().UnixMilli())
}

// readRevisions returns the revisions of a cube, oldest first, or those of all cubes for "".
func readRevisions(ctx context.Context, store metadata.Store, cube string) ([]*revision, error) {
	entries, err := store.List(ctx, path.Join(historyFolder, cube))
	if err != nil {
		return nil, err
	}
	revisions := lists.Map(entries, func(e metadata.Entry) *revision { return &revision{entry: e} })
	err = parallel.Over(ctx, revisions, atOnce, func(ctx context.Context, r *revision) error {
		err := readJSON(ctx, store, r.entry.Path, r)
		if err == nil && slices.Contains(r.Removed, nil) {
			return fault.Invalid("%s is damaged: a segment is null", r.entry.Path)
		}
		return err
	})
	return lists.Filter(revisions, func(r *revision) bool { return r.Act != "" }), err
}

// save stores a revision again, or returns metadata.ErrConflict if someone else has since it was listed.
func (r *revision) save(ctx context.Context, store metadata.Store) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return store.CheckAndPut(ctx, r.entry.Path, data, r.entry.Timestamp, metadata.NextTimestamp(r.entry.Timestamp))
}

// needs returns the tables, job ids and resources that undoing the revision would name again.
func (r *revision) needs() (names []string) {
	for _, s := range r.Removed {
		names = append(append(names, s.Table, s.LastBuildJobID), Resources(path.Base(path.Dir(r.entry.Path)), s)...)
	}
	if r.Snapshots != nil {
		names = slices.AppendSeq(names, maps.Values(*r.Snapshots))
	}
	return names
}

func deleteRevisions(ctx context.Context, store metadata.Store, revisions []*revision) error {
	return parallel.Over(ctx, revisions, atOnce, func(ctx context.Context, r *revision) error { return store.Delete(ctx, r.entry.Path) })
}

// IsHistory reports whether a resource is part of a cube's history, which means nothing in another store.
func IsHistory(resource string) bool { return strings.HasPrefix(resource, historyFolder+"/") }

// ForgetHistory keeps Rollback from going back beyond now, for a change under which older segments would be misread.
func ForgetHistory(ctx context.Context, store metadata.Store, cube string) error {
	entries, err := store.List(ctx, path.Join(historyFolder, cube))
	if err != nil {
		return err
	}
	return parallel.Over(ctx, entries, atOnce, func(ctx context.Context, e metadata.Entry) error { return store.Delete(ctx, e.Path) })
}

// ForgetIDs keeps Rollback from bringing back any segment with a global dictionary in the given folder, /dict/TABLE/COLUMN.
// Call it before the column's global dictionary starts anew, and so gives the same ids to other values.
func ForgetIDs(ctx context.Context, store metadata.Store, folder string) error {
	mayBeGlobal := func(name string) bool {
		if !strings.HasPrefix(name, folder+"/") {
			return false
		}
		resource, _, err := store.Get(ctx, name)
		if err != nil {
			return true
		}
		d, err := dictbuilder.OpenDictionary(name, resource)
		return err != nil || d.GlobalDir() != ""
	}
	revisions, err := readRevisions(ctx, store, "")
	for _, r := range revisions {
		if err == nil && !r.Expired && slices.ContainsFunc(r.needs(), mayBeGlobal) {
			r.Expired = true
			err = r.save(ctx, store)
		}
	}
	if errors.Is(err, metadata.ErrConflict) {
		return fault.Later("%w; run the command again", err)
	}
	return err
}
