package build

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"kylin-go/app/build/source"
	"kylin-go/app/home"
	"kylin-go/app/home/settings"
	"kylin-go/app/lifecycle"
	"kylin-go/app/lifecycle/notify"
	"kylin-go/app/segment"
	"kylin-go/flattable"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/progress"
	"kylin-go/metadata"
)

// A JoinCheck is what CheckJoins found for a segment that had no join record.
type JoinCheck struct {
	Segment string `json:"segment"`
	// Joins is nil if the source is no longer what the segment was built from, and Problem then says how.
	Joins   *metadata.JoinRecord `json:"joins,omitempty"`
	Problem string               `json:"problem,omitempty"`
	// Assumed are the left joins that are recorded as having missed rows because the source cannot show otherwise.
	Assumed []string `json:"assumed,omitempty"`
	// Refresh is the command that would give the segment an exact record, if this one is not.
	Refresh string `json:"refresh,omitempty"`

	uuid string
}

// CheckJoins gives the READY segments that lack a join record one from the source. It saves those that it has
// finished even if it then fails.
func CheckJoins(ctx context.Context, h *home.Home, name string, tracker *progress.Tracker) (checks []JoinCheck, err error) {
	if err := notify.Check(h); err != nil {
		return nil, err
	}
	readers, s, err := segment.OpenReady(ctx, h, name)
	if err != nil {
		return nil, err
	}
	h = h.WithPartitionCache()
	for i := 0; i < len(readers) && err == nil; i++ {
		r := readers[i]
		if _, known := r.Segment.Joins(); known {
			continue
		}
		err = tracker.Run("Check "+r.Segment.Name, func(*progress.Step) error {
			checker := joinChecker{env: env{home: h, settings: s, cube: r.Cube}, Reader: r, joins: new(metadata.JoinRecord)}
			check, err := checker.check(ctx)
			if err != nil {
				return fmt.Errorf("check the joins of %s: %w", r, err)
			}
			checks = append(checks, check)
			return nil
		})
		readers[i] = nil // This frees its snapshots.
	}
	ctx, cancel := cleanupContext(ctx, settings.NotifyTimeout.Get(h.Settings))
	defer cancel()
	return checks, errors.Join(err, saveJoins(ctx, h, name, checks))
}

// saveJoins passes over segments that have been replaced since they were checked.
func saveJoins(ctx context.Context, h *home.Home, cube string, checks []JoinCheck) error {
	return lifecycle.Change(ctx, h, cube, true, func(_ metadata.Store, c *metadata.CubeInstance) error {
		outcome := lifecycle.ErrUnchanged
		for _, s := range c.ReadySegments() {
			if check := lists.Find(checks, func(check JoinCheck) bool { return check.uuid == s.UUID }); check.Joins != nil {
				s.SetJoins(*check.Joins)
				outcome = nil
			}
		}
		return outcome
	})
}

// A joinChecker repeats the joins of one segment.
type joinChecker struct {
	env
	*segment.Reader

	rows  int64
	joins *metadata.JoinRecord
	// changed tells that a fact or a lookup may have changed. What a left join missed then shows in no row count.
	changed bool
}

func (c *joinChecker) check(ctx context.Context) (JoinCheck, error) {
	s := c.Segment
	check := JoinCheck{Segment: s.Name, Joins: c.joins, uuid: s.UUID}
	if len(c.Cube.Model.Tables) == 1 {
		return check, nil
	}
	for _, p := range s.Parts() {
		if err := c.repeat(ctx, p); err != nil {
			return check, err
		}
	}
	if c.rows != s.InputRecords {
		check.Joins = nil
		check.Problem = fmt.Sprintf("the source has %s, but the segment was built from %d", count(c.rows, "row"), s.InputRecords)
	}
	for _, table := range c.Cube.Model.Tables[1:] {
		if check.Joins != nil && c.changed && table.Join.Left {
			*c.joins = c.joins.Union(metadata.JoinRecord{Unmatched: [][]string{c.Cube.Model.Subtree(table)}})
			check.Assumed = append(check.Assumed, table.Alias)
		}
	}
	if check.Joins == nil || check.Assumed != nil {
		check.Refresh = refreshCommand(c.Cube, s.Range())
	}
	return check, nil
}

func refreshCommand(cube *metadata.Cube, r metadata.Range) string {
	command := "kylin-go build " + cube.Name + " --refresh"
	if r.IsFull() {
		return command
	}
	return command + " --from " + metadata.FormatTime(r.Start) + " --to " + metadata.FormatTime(r.End)
}

// repeat adds what the source gives for one part.
func (c *joinChecker) repeat(ctx context.Context, p metadata.Part) error {
	return source.WithTable(ctx, c.home, c.cube, c.settings, p.Range, func(flat *flattable.Table) (err error) {
		now := flat.Fingerprint
		if flat.Route == flattable.Hive && hasRowChecksum(p) {
			if now, err = c.rowChecksum(ctx, flat); err != nil {
				return err
			}
		}
		if built, _, _ := strings.Cut(p.Fingerprint, "/"); !flattable.SameSource(built, now) {
			c.changed = true
			if err := c.restoreLookups(ctx, flat); err != nil {
				return err
			}
		}
		rows, err := flat.Open(ctx)
		if err != nil {
			return err
		}
		n, err := c.countRows(ctx, rows)
		c.rows += n
		*c.joins = c.joins.Union(flat.Joins())
		return err
	})
}

// restoreLookups has the flat table join the snapshots that were taken when the segment was built, since the lookups
// may have changed. A merge's snapshots and the cube's own are newer than that, and so of no use.
func (c *joinChecker) restoreLookups(ctx context.Context, flat *flattable.Table) error {
	for _, need := range c.Cube.Snapshots {
		if need.Global || c.Segment.IsMerged || c.Segment.Snapshots[need.Table] == "" {
			continue
		}
		err := flat.ReplaceLookup(need.Table, func(col *metadata.Column) (*column.Vector, error) { return c.Snapshot(ctx, col) })
		if err != nil {
			return err
		}
	}
	return nil
}
