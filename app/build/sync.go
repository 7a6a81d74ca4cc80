package build

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"kylin-go/app/home"
	"kylin-go/app/lifecycle"
	"kylin-go/app/lifecycle/job"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/progress"
	"kylin-go/metadata"
)

// NewSync plans the builds that make a cube match its source within the request's range. Its Record has the plan.
//
// Run publishes the segments that have changed, and the first that is missing from each gap, in one write.
// So no query adds up days from before and after one change of the source. The other missing segments follow one
// by one, which lets a long backfill be interrupted.
func NewSync(ctx context.Context, h *home.Home, r Request, tracker *progress.Tracker) (*Job, error) {
	if !r.DryRun {
		if err := lifecycle.Settle(ctx, h, r.Cube); err != nil {
			return nil, err
		}
	}
	var plan *syncPlan
	j, err := newJob(ctx, env{request: r, home: h.WithPartitionCache(), tracker: tracker}, job.Sync, func(e env, ctx context.Context) (_ *reservation, err error) {
		if err := e.removeDeadBuilds(ctx); err != nil {
			return nil, err
		}
		if plan, err = e.planSync(ctx); err == nil {
			e.record.update(func(record *job.Record) { record.Actions = plan.actions })
		}
		return nil, err
	})
	if err == nil {
		j.sync = plan
	}
	return j, err
}

func (p *syncPlan) isEmpty() bool { return len(p.rebuilds)+len(p.chains) == 0 }

// run goes on past a segment whose data is at fault, and returns those faults in the end.
func (p *syncPlan) run(ctx context.Context, e env) error {
	if e.request.DryRun {
		return nil
	}
	if !p.isEmpty() {
		for _, a := range job.JoinActions(p.actions) {
			e.tracker.Infof("%s", a)
		}
	}
	s := syncer{env: e}
	err := s.saveNotes(ctx, p.notes)
	if err == nil {
		err = s.runAll(ctx, p)
	}
	if err == nil {
		err = e.followUp(ctx)
	} else if e.record.current().Published && e.home.BesideKylin() { // Kylin must hear of what is published.
		late, cancel := cleanupContext(ctx, 2*time.Second)
		defer cancel()
		if err := e.followUp(late); err != nil {
			e.tracker.Warnf("%v", err)
		}
	}
	if err != nil {
		for _, fault := range s.faults {
			e.tracker.Warnf("%v", fault)
		}
		return err
	}
	return errors.Join(s.faults...)
}

// A syncer is one run of a syncPlan.
type syncer struct {
	env
	faults []error
}

func (s *syncer) saveNotes(ctx context.Context, notes map[string][]metadata.Part) error {
	if len(notes) == 0 {
		return nil
	}
	return lifecycle.Update(ctx, s.store, s.cube.Name, func(c *metadata.CubeInstance) error {
		for _, segment := range c.Segments {
			if parts, ok := notes[segment.UUID]; ok {
				segment.SetParts(parts...)
			}
		}
		return nil
	})
}

func (s *syncer) runAll(ctx context.Context, p *syncPlan) error {
	first := slices.Concat(p.rebuilds, lists.Map(p.chains, func(chain []task) task { return chain[0] }))
	if err := s.runTogether(ctx, first); err != nil {
		return err
	}
	for _, chain := range p.chains {
		// A segment beyond one that failed would open a hole, and queries across that are refused.
		for i := 1; i < len(chain) && s.record.current().Actions[chain[i-1].action].Done; i++ {
			if err := s.runTogether(ctx, chain[i:i+1]); err != nil {
				return err
			}
		}
	}
	return nil
}

// A stagedTask has been built, and holds its range until it is published.
type stagedTask struct {
	task
	computed
}

// runTogether builds some segments, and publishes them in one write. It leaves out any whose data is at fault.
func (s *syncer) runTogether(ctx context.Context, tasks []task) (err error) {
	var staged []stagedTask
	state := reserved
	defer func() {
		for _, t := range staged {
			ended := err
			if err != nil {
				ended = t.abandon(ctx, state, err)
			}
			_ = t.record.end(ctx, job.Finished, ended) // The sync reports its own error.
			t.tracker.Close()
			s.absorb(t.task, t.record.current())
		}
	}()
	for _, t := range tasks {
		c, err := s.stage(ctx, t)
		switch {
		case err == nil:
			staged = append(staged, stagedTask{t, c})
		case errors.Is(err, fault.ErrInvalid) && ctx.Err() == nil:
			s.faults = append(s.faults, fmt.Errorf("%s: %w", t.span, err))
		default:
			return err
		}
	}
	if len(staged) == 0 {
		return nil
	}
	state = maybePublished
	all := lists.Map(staged, func(t stagedTask) computed { return t.computed })
	if len(staged) == 1 {
		return publish(ctx, all...)
	}
	return s.step(ctx, "Publish segments", func(step *progress.Step) error {
		step.Notef("%s", count(len(all), "segment"))
		return publish(ctx, all...)
	})
}

// stage runs a build with a record of its own, up to its publishing, as one step.
func (s *syncer) stage(ctx context.Context, t task) (c computed, err error) {
	request := Request{Cube: s.cube.Name, From: time.UnixMilli(t.span.Start), To: time.UnixMilli(t.span.End), nested: true, act: s.act, facts: t.facts}
	reserve := func(e env, ctx context.Context) (*reservation, error) {
		return e.reserve(ctx, t.span, func(c *metadata.CubeInstance) error {
			there := readyOverlapping(c, t.span)
			if recipe(unplanned(e.cube)) != recipe(unplanned(s.cube)) || !slices.EqualFunc(there, lists.Filter([]*metadata.Segment{t.replaces}, isSegment), sameUUID) {
				return fault.Later("another job has changed cube %s; run the sync again", c.Name)
			}
			return e.checkEnd(c, t.span)
		})
	}
	quiet := progress.New(io.Discard, progress.Plain)
	err = s.step(ctx, "Build", func(step *progress.Step) error {
		step.Notef("%s", t.span)
		j, err := newJob(ctx, env{request: request, home: s.home, tracker: quiet}, job.Build, reserve)
		if err != nil {
			return err
		}
		err = j.reserved.compute(ctx, func(done computed) error {
			// The flat table and the dictionaries must not stay in memory while the next segments are built.
			c = done
			c.input, c.builder = sourceInput{reservation: done.reservation}, nil
			step.Notef("%s, %s", t.span, count(done.segment.InputRecords, "row"))
			return nil
		})
		if err != nil {
			return j.env.record.end(ctx, job.Failed, j.reserved.abandon(ctx, reserved, err))
		}
		return nil
	})
	if err != nil {
		quiet.Close()
	}
	return c, err
}

func isSegment(s *metadata.Segment) bool   { return s != nil }
func sameUUID(a, b *metadata.Segment) bool { return a.UUID == b.UUID }

// absorb adds the figures and warnings of a published build to the sync's.
func (s *syncer) absorb(t task, built job.Record) {
	if !built.Published {
		return
	}
	for _, warning := range built.Warnings {
		if !slices.Contains(s.tracker.Warnings(), warning) {
			s.tracker.Warnf("%s", warning)
		}
	}
	s.record.update(func(r *job.Record) {
		r.Actions[t.action].Done, r.Actions[t.action].InputRows = true, built.InputRows
		r.Published, r.Cuboids = true, built.Cuboids
		r.InputRows += built.InputRows
		r.Rows += built.Rows
		r.Bytes += built.Bytes
		r.Replaced = append(r.Replaced, built.Replaced...)
	})
}
