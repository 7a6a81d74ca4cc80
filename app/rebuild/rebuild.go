// Package rebuild gives a cube that has segments a changed definition, while it is queried and built.
//
// The changed definition is stored as a second, disabled cube, the shadow. That keeps every cleanup, Kylin's
// too, away from what is built for it, and is all the state that a rerun needs. Each of the shadow's segments records
// which live segments it stands for. The rebuild goes in rounds, until none is left that the shadow lacks:
//
//	plan     choose for each live segment between its base cuboid and the source     plan.go
//	build    make those segments in the shadow                                       rebuild.go
//	switch   one write gives the live cube the definition and the segments           lifecycle.Switch
//
// That write fails if the live segments have changed meanwhile, and then there is another round.
package rebuild

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"kylin-go/app/build"
	"kylin-go/app/home"
	"kylin-go/app/lifecycle"
	"kylin-go/app/lifecycle/job"
	"kylin-go/app/lifecycle/notify"
	"kylin-go/app/segment"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/parallel"
	"kylin-go/internal/base/progress"
	"kylin-go/internal/base/retry"
	"kylin-go/metadata"
)

// Options adjust Run.
type Options struct {
	DryRun bool // plan, but write nothing
	Force  bool // go on even if the source has lost days
	// SaveTables stores the tables that only the changed definition has. It is called once the rebuild is found possible.
	SaveTables func() error
}

// A Summary counts what became of the live segments, or would.
type Summary struct {
	Derived    int `json:"from_stored_rows"`
	FromSource int `json:"from_source"`
	Resumed    int `json:"done_earlier"` // by a run that was cut short
	// Dropped names those whose source has gone altogether.
	Dropped []string `json:"dropped,omitempty"`
	// Reason names the first of FromSource, and says why it does not follow from its stored rows.
	Reason string `json:"source_needed_for,omitempty"`
}

func (s *Summary) add(t task) {
	switch {
	case t.derive:
		s.Derived++
	case t.drop:
		s.Dropped = append(s.Dropped, t.old[0].Name)
	default:
		s.FromSource++
		s.Reason = cmp.Or(s.Reason, "segment "+t.old[0].Name+", since "+t.reason)
	}
}

// A rebuild is one call of Run.
type rebuild struct {
	Options
	home    *home.Home
	store   metadata.Store
	tracker *progress.Tracker
	changed *metadata.Cube
	summary Summary

	// These are as of the present round.
	live, shadow *metadata.Cube      // the shadow as it is to be stored, with just the segments that are done
	found        []*metadata.Segment // the shadow's READY segments as they were stored
	// derivingHome is for jobs that read stored rows. They only fingerprint the source, and the next sync finds any partition that they miss.
	derivingHome *home.Home
	// These hold the uuids of live segments.
	damaged, dropped map[string]bool
	// redone holds the marks of the shadow's segments that were found damaged once.
	redone map[string]bool
}

// Run rebuilds the cube of the changed one's name.
func Run(ctx context.Context, h *home.Home, changed *metadata.Cube, opts Options, tracker *progress.Tracker) (*Summary, error) {
	h, err := h.WithCubeCache(ctx) // All the jobs share it.
	if err != nil {
		return nil, err
	}
	r := &rebuild{Options: opts, home: h, tracker: tracker, changed: changed, damaged: map[string]bool{}, dropped: map[string]bool{}, redone: map[string]bool{}}
	if r.store, err = h.Store(ctx); err != nil {
		return nil, err
	}
	if err := notify.Check(h); err != nil && !opts.DryRun {
		return nil, err
	}
	for round := 0; ; round++ {
		tasks, done, err := r.plan(ctx, round == 0)
		if err != nil {
			return nil, err
		}
		if opts.DryRun {
			for _, t := range tasks {
				r.summary.add(t)
			}
			return &r.summary, nil
		}
		if err := r.prepareShadow(ctx, done, round == 0); err != nil {
			return nil, err
		}
		if len(tasks) > 0 {
			err = r.runTasks(ctx, tasks)
		} else if err = r.switchOver(ctx, done); err == nil {
			return &r.summary, lifecycle.DropShadow(ctx, h, r.live.Name)
		}
		if errors.Is(err, metadata.ErrNotFound) {
			if _, gone := metadata.ReadCube(ctx, r.store, r.shadow.Name); errors.Is(gone, metadata.ErrNotFound) {
				return nil, r.errRival()
			}
		}
		if err != nil && !errors.Is(err, errReplan) {
			return nil, err
		}
	}
}

// definition returns the changed one, normalised and signed.
func (r *rebuild) definition() *metadata.Definition {
	def := *r.changed.Definition
	def.Desc = r.changed.Desc
	return &def
}

func (r *rebuild) errRival() error {
	return fault.Later("another rebuild of cube %s is running, or its shadow %s was dropped", r.live.Name, r.shadow.Name)
}

var errReplan = errors.New("the cube is no longer as it was when the round was planned")

// prepareShadow leaves the shadow with just the segments that are done and, at first, stores its definition.
func (r *rebuild) prepareShadow(ctx context.Context, done []*metadata.Segment, first bool) error {
	name, def := r.shadow.Name, r.definition()
	if r.shadow.Instance.LastModified != 0 {
		if err := lifecycle.RemoveDeadBuilds(ctx, r.home, r.store, name, r.tracker); err != nil {
			return err
		}
		_, err := lifecycle.Commit(ctx, r.store, name, lifecycle.Act{}, func(c *metadata.CubeInstance) error {
			if s := unfinished(c); s != nil {
				return lifecycle.Busy(c, s)
			}
			if !sameSegments(c.Segments, r.found) {
				return r.errRival()
			}
			c.Segments, c.CuboidBytes, c.Snapshots = done, r.shadow.Instance.CuboidBytes, r.shadow.Instance.Snapshots
			return nil
		})
		if err != nil || !first {
			return err
		}
	}
	if first {
		if err := r.SaveTables(); err != nil {
			return err
		}
	}
	if err := lifecycle.StoreCopy(ctx, r.store, name, def); err != nil {
		return err
	}
	if r.shadow.Instance.LastModified == 0 {
		if err := metadata.Save(ctx, r.store, metadata.CubePath(name), r.shadow.Instance); errors.Is(err, metadata.ErrConflict) {
			return r.errRival()
		} else if err != nil {
			return err
		}
	}
	if err := metadata.UpdateProject(ctx, r.store, def.Project.Name, func(p *metadata.Project) { p.AddCube(name) }); err != nil {
		return err
	}
	return notify.All(ctx, r.home)
}

func unfinished(c *metadata.CubeInstance) *metadata.Segment {
	return lists.Find(c.Segments, func(s *metadata.Segment) bool { return s.Status != metadata.Ready })
}

func sameSegments(a, b []*metadata.Segment) bool {
	return slices.EqualFunc(a, b, func(x, y *metadata.Segment) bool { return x.UUID == y.UUID })
}

func (r *rebuild) runTasks(ctx context.Context, tasks []task) error {
	r.derivingHome = r.home.WithPartitionCache()
	for _, t := range tasks {
		if t.drop {
			r.dropped[t.old[0].UUID] = true
			r.tracker.Warnf("the source has no rows for %s any more, so the cube loses them", t.old[0].Range())
		} else if err := r.runTask(ctx, t); err != nil {
			return err
		}
		r.summary.add(t)
	}
	return nil
}

func (r *rebuild) runTask(ctx context.Context, t task) error {
	var built []*metadata.Segment
	for _, parts := range t.builds {
		s, err := r.runJob(ctx, build.Replacement{Shadow: r.shadow, Live: r.live, Old: t.old, Parts: parts, Derive: t.derive})
		if _, damaged := errors.AsType[*segment.DamageError](err); damaged && t.derive {
			r.damaged[t.old[0].UUID] = true
			r.tracker.Warnf("%v", err)
			return errReplan
		} else if err != nil {
			return err
		}
		built = append(built, s)
	}
	if t.derive {
		return nil
	}
	// The source may have expired since the round was planned. Until that is ruled out, a rerun does not count these as done.
	before, now := metadata.SourceRows(t.old), metadata.SourceRows(built)
	if !r.Force && now != before {
		if err := r.checkSource(ctx, &t); err != nil {
			return err
		}
		if len(t.lost) > 0 {
			return errReplan
		}
	}
	if now < before && r.live.Model.SameRows(r.changed.Model) {
		r.tracker.Warnf("the source has fewer rows than the cube had for %s (%d, now %d)", t.old[0].Range(), before, now)
	}
	return r.markDone(ctx, t, built)
}

func (r *rebuild) markDone(ctx context.Context, t task, built []*metadata.Segment) error {
	mark := build.Mark(r.shadow, t.old)
	return lifecycle.Update(ctx, r.store, r.shadow.Name, func(c *metadata.CubeInstance) error {
		for _, s := range built {
			if s = c.Segment(s.UUID); s == nil {
				return r.errRival()
			}
			s.SetReplaces(mark)
		}
		return nil
	})
}

// runJob runs a job as one step, and returns the uuid and source rows of its segment.
func (r *rebuild) runJob(ctx context.Context, request build.Replacement) (built *metadata.Segment, err error) {
	name, h := "Build from source", r.home
	if request.Derive {
		name, h = "Build from stored rows", r.derivingHome
	}
	err = r.tracker.Run(name, func(step *progress.Step) error {
		quiet := progress.New(io.Discard, progress.Plain)
		defer quiet.Close()
		j, err := build.NewReplacement(ctx, h, request, quiet)
		if err != nil {
			return err
		}
		err = j.Run(ctx)
		record := j.Record()
		for _, warning := range record.Warnings {
			if !slices.Contains(r.tracker.Warnings(), warning) {
				r.tracker.Warnf("%s", warning)
			}
		}
		if err != nil {
			return fmt.Errorf("rebuild segment %s; the cube is as it was, and a rerun goes on from here: %w", record.Segment, err)
		}
		step.Notef("%s, %s", record.Segment, english.Plural(int(record.InputRows), "row", ""))
		built = &metadata.Segment{UUID: record.SegmentUUID, InputRecords: record.InputRows}
		return nil
	})
	return built, err
}

// switchOver gives the live cube the shadow's segments, once no other job is at work on it.
func (r *rebuild) switchOver(ctx context.Context, done []*metadata.Segment) error {
	if unfinished(r.live.Instance) != nil {
		return cmp.Or(r.awaitJobs(ctx), errReplan)
	}
	return r.tracker.Run("Switch", func(step *progress.Step) error {
		step.Notef("%s", english.Plural(len(done), "segment", ""))
		err := parallel.Over(ctx, done, 8, func(ctx context.Context, s *metadata.Segment) error {
			data, _, err := r.store.Get(ctx, metadata.StatisticsPath(r.shadow.Name, s.UUID))
			if err != nil {
				return err
			}
			return r.store.Put(ctx, metadata.StatisticsPath(r.live.Name, s.UUID), data, time.Now().UnixMilli())
		})
		if err != nil {
			return err
		}
		act := lifecycle.NewAct(job.Rebuild)
		act.Old = r.live.Definition
		def := r.definition()
		return lifecycle.Switch(ctx, r.home, r.live.Name, def, act, func(c *metadata.CubeInstance) error {
			if !sameSegments(c.Segments, r.live.Instance.Segments) {
				return errReplan
			}
			c.Owner, c.Segments, c.Snapshots = def.Instance.Owner, done, r.shadow.Instance.Snapshots
			c.CuboidBytes, c.CuboidBytesRecommend = r.shadow.Instance.CuboidBytes, nil
			if len(done) == 0 {
				c.Status = metadata.Disabled
			}
			return nil
		})
	})
}

// awaitJobs waits until the live cube has no unfinished segment. It does not wait for Kylin, whose failed jobs leave theirs.
func (r *rebuild) awaitJobs(ctx context.Context) error {
	return r.tracker.Run("Wait for other jobs", func(*progress.Step) error {
		return retry.Do(ctx, retry.Backoff(50*time.Millisecond, 2*time.Second), func(retry.Attempt) error {
			if err := lifecycle.RemoveDeadBuilds(ctx, r.home, r.store, r.live.Name, r.tracker); err != nil {
				return err
			}
			c, err := metadata.ReadCube(ctx, r.store, r.live.Name)
			if err != nil {
				return err
			}
			switch s := unfinished(c); {
			case s == nil:
				return nil
			case s.IsOurs():
				return retry.Again(lifecycle.Busy(c, s))
			default:
				return fmt.Errorf("all is built, and a rerun will switch: %w", lifecycle.Busy(c, s))
			}
		})
	})
}
