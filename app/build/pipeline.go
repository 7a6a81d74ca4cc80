package build

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"kylin-go/app/build/engine"
	"kylin-go/app/home/settings"
	"kylin-go/app/lifecycle"
	"kylin-go/app/lifecycle/job"
	"kylin-go/app/segment"
	"kylin-go/cubing"
	"kylin-go/cubing/shard"
	"kylin-go/cubing/stats"
	"kylin-go/dictbuilder"
	"kylin-go/hbase"
	"kylin-go/hive"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/parallel"
	"kylin-go/internal/base/progress"
	"kylin-go/internal/hadoop/javaio"
	"kylin-go/internal/hadoop/vfs"
	"kylin-go/metadata"
)

// An input is what differs between a build and a merge: source tables, or segments.
type input interface {
	// scan has the engine read the input, as a step, and judges the number of rows.
	scan(context.Context, engine.Engine) (engine.Scanned, error)
	// snapshots stores the lookup tables. It runs at the same time as the other methods.
	snapshots(context.Context, *dictbuilder.Builder) (snapshots, error)
	dictionaries(context.Context, *dictbuilder.Builder, engine.Scanned) (map[string]*dictbuilder.Dictionary, error)
	// describe adds to the finished segment what it records of its input.
	describe(context.Context, *metadata.Segment, *cubing.Result, snapshots)
	// confirm makes the last checks of a segment that is stored and not yet published.
	confirm(context.Context, computed) error
	// checkCube refuses to publish the segment in the cube as other jobs have left it.
	checkCube(*metadata.CubeInstance, *metadata.Segment) error
	// close gives back the input's memory.
	close()
}

// snapshots are the paths of stored lookup tables, by table.
type snapshots struct {
	own, global map[string]string // of the segment, and of the whole cube
	// These are a merge's: see SetSnapshotAsRead, SetSameKeys and SetUnchanged of metadata.Segment.
	asRead              map[string]string
	sameKeys, unchanged []string
}

// A pipeline is a job whose input is listed. Its cube has the cuboids that a first build has chosen.
type pipeline struct {
	reservation
	input   input
	builder *dictbuilder.Builder
	storage hbase.Storage
}

// computed is a segment whose table, files and resources are stored.
type computed struct {
	pipeline
	segment         *metadata.Segment
	globalSnapshots map[string]string
	rereadable      bool           // see engine.Scanned
	loaded          *metadata.Cube // as the job loaded it, before it chose any cuboids
}

// withComputed computes the segment in storage, and calls use while the input is still open.
func (r reservation) withComputed(ctx context.Context, storage hbase.Storage, use func(computed) error) error {
	open := r.openSource
	if r.merge && r.replacement != nil {
		open = r.openDerived
	} else if r.merge {
		open = r.openSegments
	}
	p, err := open(ctx, storage)
	if err != nil {
		return err
	}
	defer p.input.close()
	e, err := p.newEngine(ctx)
	if err != nil {
		return err
	}
	var c computed
	group, steps := parallel.WithContext(ctx)
	group.Go(func() (err error) {
		c, err = p.run(steps, ctx, group, e)
		return err
	})
	if err := errors.Join(group.Wait(), e.Close()); err != nil {
		return err
	}
	c.loaded = r.cube
	return use(c)
}

// inBackground starts f in the group, and returns a function that waits for its result.
func inBackground[T any](group *parallel.Group, f func() (T, error)) (wait func() (T, error)) {
	wait = sync.OnceValues(f)
	group.Go(func() error {
		_, err := wait()
		return err
	})
	return wait
}

// ampleMemory is the least budget at which snapshots and dictionaries are encoded in the background.
// Below it, whether a build fits would depend on which step asked first.
const ampleMemory = 3 << 30

// ifAmple is inBackground, but waits for f at once if memory is short.
func ifAmple[T any](p pipeline, group *parallel.Group, f func() (T, error)) (wait func() (T, error), err error) {
	wait = inBackground(group, f)
	if p.home.Memory().Limit() < ampleMemory {
		_, err = wait()
	}
	return wait, err
}

// run runs every step from scanning the input to loading the table, some of them in the background.
// A failing step ends ctx, but not jobCtx.
func (p pipeline) run(ctx, jobCtx context.Context, group *parallel.Group, e engine.Engine) (c computed, err error) {
	waitSnapshots, err := ifAmple(p, group, func() (snapshots, error) { return p.input.snapshots(ctx, p.builder) })
	if err != nil {
		return c, err
	}
	scanned, err := p.input.scan(ctx, e)
	if err != nil {
		return c, err
	}
	dictionaries, err := runStep(ctx, p.env, "Dictionaries", func(step *progress.Step) (map[string]*dictbuilder.Dictionary, error) {
		all, err := p.input.dictionaries(ctx, p.builder, scanned)
		step.Notef("%s", count(len(all), "column"))
		return all, err
	})
	if err != nil {
		return c, err
	}
	scanned.Distinct = nil // They can be large.
	waitDictionaries, err := ifAmple(p, group, func() (dictbuilder.Saved, error) {
		return runStep(ctx, p.env, "Store dictionaries", func(*progress.Step) (dictbuilder.Saved, error) { return p.builder.Save(ctx, dictionaries) })
	})
	if err != nil {
		return c, err
	}
	base, err := runStep(ctx, p.env, "Base cuboid", func(step *progress.Step) (engine.Base, error) {
		base, err := scanned.Base(ctx, dictbuilder.Assignments(dictionaries))
		step.Notef("%s", count(base.Estimates[p.cube.Cuboids.Base].Rows, "row"))
		return base, err
	})
	if err != nil {
		return c, err
	}
	out, err := runStep(ctx, p.env, "Plan regions", func(step *progress.Step) (engine.Output, error) { return p.planRegions(base, step) })
	if err != nil {
		return c, err
	}
	// HBase goes on creating a table when its client gives up, so wait for it, to be able to drop it.
	waitTable := inBackground(group, func() (string, error) {
		return out.Table.Name, p.step(jobCtx, "Create table", func(step *progress.Step) error {
			step.Notef("%s", out.Table.Name)
			return p.storage.Create(jobCtx, out.Table)
		})
	})
	cube, err := runStep(ctx, p.env, "Cube layers", func(step *progress.Step) (engine.Cube, error) { return p.cubeLayers(ctx, base, out, step) })
	if err != nil {
		return c, err
	}
	waitStatistics := inBackground(group, func() (uint32, error) {
		return runStep(ctx, p.env, "Store statistics", func(*progress.Step) (uint32, error) { return p.storeStatistics(ctx, cube.Statistics) })
	})
	files, stored, err := p.writeFiles(ctx, cube, out)
	if err != nil {
		return c, err
	}
	table, err := waitTable()
	if err != nil {
		return c, err
	}
	if err := p.step(ctx, "Load HFiles", func(*progress.Step) error { return p.storage.Load(ctx, table, files) }); err != nil {
		return c, err
	}
	lookups, err := waitSnapshots()
	if err != nil {
		return c, err
	}
	saved, err := waitDictionaries()
	if err != nil {
		return c, err
	}
	if stored.StatisticsCRC, err = waitStatistics(); err != nil {
		return c, err
	}

	s := *p.segment
	s.InputRecords, s.InputRecordsSize = scanned.Rows, scanned.TextBytes
	s.Dictionaries, s.RowKeyStats = nonNil(saved.Paths), saved.Stats
	s.TotalShards, s.CuboidShards = out.Plan.Regions, nonNil(out.Plan.Shards)
	s.Snapshots = nonNil(lookups.own)
	s.SizeKB = totalSize(files) / 1024
	s.DimensionRanges = map[string]metadata.DimensionRange{}
	for name, r := range cube.Ranges {
		s.DimensionRanges[name] = metadata.DimensionRange(r)
	}
	p.input.describe(ctx, &s, cube.Result, lookups)
	s.SetStored(stored)
	return computed{pipeline: p, segment: &s, globalSnapshots: lookups.global, rereadable: scanned.Rereadable}, nil
}

// nonNil returns a copy of m that is stored as {}, and never as null.
func nonNil[K comparable, V any](m map[K]V) map[K]V { return maps.Collect(maps.All(m)) }

// scanStep runs an input's scan as a step, and has check judge the number of rows.
func (e env) scanStep(ctx context.Context, name string, expected int64,
	scan func(*progress.Step) (engine.Scanned, error), check func(rows int64) error) (engine.Scanned, error) {
	return runStep(ctx, e, name, func(step *progress.Step) (engine.Scanned, error) {
		step.Expect(expected, "rows")
		scanned, err := scan(step)
		if err != nil {
			return scanned, err
		}
		step.Notef("%s", count(scanned.Rows, "row"))
		e.record.update(func(r *job.Record) { r.InputRows = scanned.Rows })
		return scanned, check(scanned.Rows)
	})
}

// newDictionaryBuilder takes a nil catalog for a merge.
func (r reservation) newDictionaryBuilder(catalog hive.Catalog) *dictbuilder.Builder {
	return dictbuilder.New(r.cube, r.store, dictbuilder.Options{
		Catalog: catalog, FS: r.home.FS, Site: r.home.Hadoop.Site, WorkDir: r.home.WorkDir(), Range: r.segment.Range(), Lookups: lookupTables{r.home, r.id},
		BesideKylin: r.home.BesideKylin(), Lossy: settings.LossyColumns.Get(r.settings), DryRun: r.request.DryRun,
		Memory: r.home.Memory(), Timeout: settings.Timeout.Get(r.settings),
		BeforeFirstIDs: func(ctx context.Context, folder string) error { return lifecycle.ForgetIDs(ctx, r.store, folder) },
	})
}

// planRegions fixes the table's regions from the cuboids' estimated sizes.
func (p pipeline) planRegions(base engine.Base, step *progress.Step) (out engine.Output, err error) {
	out.Dir = p.storage.Staging(p.segment.Table)
	if p.writesCuboidFiles() {
		out.CuboidDir = segment.CuboidDirIn(job.Folder(p.home, p.id), p.cube.Name)
	}
	if out.Table, err = hbase.SegmentTable(p.cube, p.segment, 1, p.home.TableHost(), p.coprocessor); err != nil {
		return out, err
	}
	sizes := map[metadata.CuboidID]int64{}
	for id, e := range base.Estimates {
		sizes[id] = int64(float64(e.Bytes) * engine.CompressionRatio(out.Table))
	}
	out.Plan = shard.NewPlan(sizes, settings.Regions(p.settings, p.cube))
	out.Table.Regions = out.Plan.Regions
	out.Table.Attributes[job.TableAttribute] = p.id
	step.Notef("%s", count(out.Plan.Regions, "region"))
	return out, nil
}

func (e env) writesCuboidFiles() bool {
	switch {
	case e.request.DryRun:
		return false
	case e.home.BesideKylin():
		return true // Kylin's merge drops the rows of a segment without them.
	case settings.CuboidFiles.IsSet(e.settings):
		return settings.CuboidFiles.Get(e.settings)
	}
	return !vfs.IsLocal(e.home.WorkDir())
}

func (p pipeline) cubeLayers(ctx context.Context, base engine.Base, out engine.Output, step *progress.Step) (cube engine.Cube, err error) {
	var expected, rows int64
	for _, e := range base.Estimates {
		expected += e.Rows
	}
	step.Expect(expected, "rows")
	if cube, err = base.Cube(ctx, out, step); err != nil {
		return cube, err
	}
	for _, n := range cube.Rows {
		rows += n
	}
	cuboids := len(p.cube.Cuboids.IDs)
	p.record.update(func(r *job.Record) {
		r.Cuboids, r.Rows, r.CuboidRows = cuboids, rows, cube.Rows
		r.ChangedValues = cube.Changed
		r.SpilledBytes = cube.Spilled
	})
	step.Notef("%s in %s", count(rows, "row"), count(cuboids, "cuboid"))
	for _, name := range slices.Sorted(maps.Keys(cube.Changed)) {
		p.tracker.Warnf("%s of %s did not fit, and changed as in Kylin (%s)", count(cube.Changed[name], "value"), name, settings.LossyColumns.Name)
	}
	return cube, nil
}

// storeStatistics returns their checksum.
func (p pipeline) storeStatistics(ctx context.Context, statistics *stats.File) (uint32, error) {
	data, err := statistics.Bytes()
	if err != nil {
		return 0, err
	}
	return javaio.CRC32C(data), p.store.Put(ctx, metadata.StatisticsPath(p.cube.Name, p.segment.UUID), data, time.Now().UnixMilli())
}

// writeFiles returns the HFiles, and what the segment records of them and of its cuboid files.
func (p pipeline) writeFiles(ctx context.Context, cube engine.Cube, out engine.Output) (hfiles []hbase.File, stored metadata.StoredRecord, err error) {
	err = p.step(ctx, "Write HFiles", func(step *progress.Step) error {
		files, err := cube.Finish(ctx)
		if err != nil {
			return err
		}
		hfiles = files.HFiles
		total := totalSize(hfiles)
		regions := make([]int64, out.Plan.Regions)
		for _, f := range hfiles {
			regions[f.Region] += f.Size
		}
		p.record.update(func(r *job.Record) { r.Bytes, r.RegionBytes, r.CuboidBytes = total, regions, files.CuboidBytes })
		step.Notef("%s in %s", humanize.IBytes(uint64(total)), count(len(hfiles), "file"))
		p.warnOfSkew(total, regions)
		stored.FileStarts = hbase.FileStarts(hfiles)
		if out.CuboidDir != "" {
			_, stored.CuboidFileBytes, err = segment.ListCuboidFiles(ctx, p.home.FS, out.CuboidDir)
		}
		return err
	})
	return hfiles, stored, err
}

func totalSize(files []hbase.File) int64 {
	return lists.Sum(files, func(f hbase.File) int64 { return f.Size })
}

// warnOfSkew warns if the largest region is over three times the mean of the others.
func (e env) warnOfSkew(total int64, regions []int64) {
	const minSizeToWarn = 256 << 10
	largest := slices.Max(regions)
	if largest < minSizeToWarn || 3*(total-largest) >= largest*int64(len(regions)-1) {
		return
	}
	cause := ""
	if i := e.cube.ShardBy(); i >= 0 {
		cause = fmt.Sprintf("; many rows share a value of the shard-by column %s", e.cube.RowKey[i].ID)
	}
	e.tracker.Warnf("the shards are uneven: one of %d regions holds %d%% of the bytes%s", len(regions), 100*largest/total, cause)
}
