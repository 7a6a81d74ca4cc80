// Package build runs builds and merges.
//
// A job goes through phases, each of which hands the next a value:
//
//	env          the opened services and the cube as it was loaded      job.go
//	reservation  a NEW segment holds the range                          reserve.go
//	pipeline     the input is listed: source tables, or segments        sourceinput.go, mergeinput.go
//	computed     all that the segment names is stored                   pipeline.go
//	(published)  one check-and-put has made the segment READY           publish.go
//
// Until that write, queries see nothing of it. The NEW segment is also the fence: whoever removes it
// has stopped the job from publishing. A panic in any phase is a failure like any other.
package build

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/dustin/go-humanize/english"

	"kylin-go/app/home"
	"kylin-go/app/home/settings"
	"kylin-go/app/lifecycle"
	"kylin-go/app/lifecycle/job"
	"kylin-go/app/lifecycle/notify"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/parallel"
	"kylin-go/internal/base/progress"
	"kylin-go/metadata"
)

// A Request asks for a build, a merge or a sync.
type Request struct {
	Cube     string
	From, To time.Time     // a build has defaults for zero times
	Refresh  bool          // build: whether or not the source has changed, and as with Force
	DryRun   bool          // build: publish nothing, and compare with what is stored; sync: only plan
	Force    bool          // build: even if rows are lost; merge: over gaps and empty segments too
	Step     time.Duration // sync: the length of new segments, or 0 for the default
	Lookups  bool          // sync: rebuild for a changed lookup too

	nested bool          // a step of another build, which does the follow-up
	facts  string        // what a sync found in the source of the range; see metadata.Part
	act    lifecycle.Act // of the command that it is a step of, if any
}

func (r Request) acceptsLoss() bool { return r.Refresh || r.Force }

// A Job is one build, merge or sync. NewBuild and NewMerge refuse a bad request and reserve the range;
// Run must follow, if need be with a cancelled context, to do the work or give the range back.
type Job struct {
	env      env
	reserved *reservation // nil if there is nothing to do
	sync     *syncPlan    // in its place, for a sync
}

// An env is what every phase of a job needs. It is passed by value, and only its record and tracker change.
type env struct {
	request  Request
	merge    bool // the input is stored rows
	id       string
	act      lifecycle.Act
	home     *home.Home
	store    metadata.Store
	cube     *metadata.Cube
	settings *settings.Settings
	tracker  *progress.Tracker
	record   *recorder

	replacement *Replacement // nil unless the job is part of a rebuild

	coprocessor, tempDir string
}

// NewBuild reserves a build of the request's range, unless that is built and its source is known to be unchanged.
func NewBuild(ctx context.Context, h *home.Home, r Request, tracker *progress.Tracker) (*Job, error) {
	return newJob(ctx, env{request: r, home: h, tracker: tracker}, job.Build, env.reserveBuild)
}

// NewMerge reserves a merge of the segments wholly within the request's range.
// It will read their base cuboids, and never the source tables.
func NewMerge(ctx context.Context, h *home.Home, r Request, tracker *progress.Tracker) (*Job, error) {
	return newJob(ctx, env{request: r, home: h, tracker: tracker, merge: true}, job.Merge, env.reserveMerge)
}

func newJob(ctx context.Context, e env, kind job.Kind, reserve func(env, context.Context) (*reservation, error)) (*Job, error) {
	if err := parallel.Recover(func() error { return e.connect(ctx) }); err != nil {
		return nil, err
	}
	e.act = cmp.Or(e.request.act, lifecycle.Act{ID: e.id, Kind: kind})
	e.record = newRecorder(e, kind)
	j := &Job{env: e}
	err := parallel.Recover(func() (err error) {
		j.reserved, err = reserve(e, ctx)
		return err
	})
	if errors.Is(err, errRedefined) {
		return newJob(ctx, e, kind, reserve)
	} else if err != nil {
		return nil, e.record.end(ctx, job.Failed, err)
	}
	return j, nil
}

// connect loads the cube and opens the services.
func (e *env) connect(ctx context.Context) (err error) {
	dryRun := e.request.DryRun
	if err := checkBesideKylin(e.home, dryRun); err != nil {
		return err
	}
	if e.home, err = e.home.WithCubeCache(ctx); err != nil { // A nested job gets the cache that the home has.
		return err
	}
	h := e.home
	if e.cube, e.settings, err = h.Cube(ctx, e.request.Cube); err != nil {
		return err
	}
	if err := e.cube.CheckBuildable(); err != nil {
		return err
	}
	if metadata.IsShadow(e.cube.Name) && e.replacement == nil {
		return fault.Invalid("cube %s holds an unfinished rebuild; run `kylin-go apply --rebuild` again, or drop it", e.cube.Name)
	}
	// Even a job with nothing to do asks for it, which removes the folders of crashed runs.
	if e.tempDir, err = h.TempDir(); err != nil {
		return err
	}
	if e.store, err = h.Store(ctx); err != nil {
		return err
	}
	if dryRun {
		e.store = lifecycle.NewOverlay(e.store)
	}
	storeID, err := job.StoreIDOf(ctx, h, e.store)
	if err != nil {
		return err
	}
	e.id = storeID.NewJobID()
	if !dryRun {
		e.coprocessor, err = h.Coprocessor(ctx)
	}
	return err
}

// checkBesideKylin refuses a home whose segments a Kylin server would serve wrongly, or not at all.
func checkBesideKylin(h *home.Home, dryRun bool) error {
	switch {
	case !h.BesideKylin():
		return nil
	case !h.Settings.HasFile():
		return fault.Usage("a Kylin server shares this metadata, and its settings shape the cube: copy its %s into %s, or set %s=true",
			settings.FileName, h.Dir, settings.Standalone.Name)
	case dryRun:
		return nil
	case !h.UsesHBase():
		return fault.Usage("a Kylin server shares this metadata, and could not read embedded storage: unset %s, or set %s=true",
			settings.Storage.Name, settings.Standalone.Name)
	}
	return notify.Check(h)
}

// Record returns the job as it is now. It may be called while the job runs.
func (j *Job) Record() job.Record { return j.env.record.current() }

// Reserved reports whether the job has a range to work on, which its Record then gives. If not, Run will skip it.
func (j *Job) Reserved() bool { return j.reserved != nil }

// Run does the job. If it fails or ctx ends before the segment is published, the cube is left as it was.
func (j *Job) Run(ctx context.Context) error {
	status := job.Skipped
	err := parallel.Recover(func() error {
		if j.sync != nil {
			if !j.sync.isEmpty() && !j.env.request.DryRun {
				status = job.Finished
			}
			return j.sync.run(ctx, j.env)
		}
		if j.Reserved() {
			status = job.Finished
			if err := j.reserved.run(ctx); err != nil {
				return err
			}
		}
		return j.env.followUp(ctx)
	})
	return j.env.record.end(ctx, status, err)
}

// step runs work as a step of the job, unless ctx has ended.
func (e env) step(ctx context.Context, name string, work func(*progress.Step) error) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return e.tracker.Run(name, work)
}

// runStep is env.step for work that has a result.
func runStep[T any](ctx context.Context, e env, name string, work func(*progress.Step) (T, error)) (result T, err error) {
	err = e.step(ctx, name, func(step *progress.Step) (err error) {
		result, err = work(step)
		return err
	})
	return result, err
}

// skip records that a segment holds the range already.
func (e env) skip(holder *metadata.Segment, format string, args ...any) {
	e.record.update(func(r *job.Record) {
		r.SetSegment(holder)
		r.InputRows = holder.InputRecords
	})
	e.tracker.Infof("nothing to do: "+format, args...)
}

// cleanupContext returns a context for tidying up, which outlives ctx by at most the given time.
func cleanupContext(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	late, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(limit, cancel) })
	return late, func() {
		stop()
		cancel()
	}
}

// count words a number of things: "1 row", "1,200 rows".
func count[N int | int64](n N, noun string) string { return english.Plural(int(n), noun, "") }
