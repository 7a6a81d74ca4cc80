package build

import (
	"context"
	"fmt"
	"slices"

	"kylin-go/app/build/engine"
	"kylin-go/app/segment"
	"kylin-go/cubing"
	"kylin-go/dictbuilder"
	"kylin-go/hbase"
	"kylin-go/internal/base/progress"
	"kylin-go/metadata"
)

// A derivedInput is the input of a Replacement that reads the base cuboid of a live segment.
type derivedInput struct {
	reservation
	live *metadata.Cube
	old  *metadata.Segment
	// source reads the old segment with the return types of the shadow.
	source *segment.Reader
}

// openDerived starts the pipeline of such a job, and checks that the live segment is undamaged.
func (r reservation) openDerived(ctx context.Context, storage hbase.Storage) (pipeline, error) {
	in := derivedInput{reservation: r, live: r.replacement.Live, old: r.replacement.Old[0]}
	widened, stored := *in.live, *in.old
	widened.Measures = slices.Clone(widened.Measures)
	for i, at := range measurePositions(in.live, r.cube) {
		widened.Measures[at].Type, widened.Measures[at].ReturnType = r.cube.Measures[i].Type, r.cube.Measures[i].ReturnType
	}
	stored.KeepReturnTypes(in.live.Measures)
	in.source = segment.Open(&widened, &stored, r.store, storage, r.home.Memory())
	original := segment.Open(in.live, in.old, r.store, storage, r.home.Memory())
	return pipeline{r, in, r.newDictionaryBuilder(nil), storage}, original.Check(ctx, false)
}

func (in derivedInput) scan(ctx context.Context, e engine.Engine) (engine.Scanned, error) {
	scan := func(step *progress.Step) (engine.Scanned, error) {
		return e.ScanSegments(ctx, []*segment.Reader{in.source}, step)
	}
	return in.scanStep(ctx, "Read segment", in.old.InputRecords, scan, func(rows int64) error {
		if rows != in.old.InputRecords {
			cause := fmt.Errorf("it was built from %d rows, but its base cuboid counts %d", in.old.InputRecords, rows)
			return &segment.DamageError{Cube: in.live.Name, Segment: in.old, Cause: cause}
		}
		return nil
	})
}

func (in derivedInput) dictionaries(ctx context.Context, b *dictbuilder.Builder, scanned engine.Scanned) (map[string]*dictbuilder.Dictionary, error) {
	return b.Merge(ctx, scanned.Distinct, []*metadata.Segment{in.old})
}

// snapshots takes over those that the shadow still needs.
func (in derivedInput) snapshots(context.Context, *dictbuilder.Builder) (snapshots, error) {
	kept := snapshots{own: map[string]string{}, global: map[string]string{}, asRead: map[string]string{}}
	for _, need := range in.cube.Snapshots {
		switch path, asRead := in.live.SnapshotPath(in.old, need.Table), in.live.SnapshotAsRead(in.old, need.Table); {
		case path == "":
		case need.Global:
			kept.global[need.Table] = path
		default:
			kept.own[need.Table] = path
			if asRead != path {
				kept.asRead[need.Table] = asRead
			}
		}
	}
	return kept, nil
}

// describe carries over all that the old segment knew of its source.
func (in derivedInput) describe(_ context.Context, s *metadata.Segment, result *cubing.Result, lookups snapshots) {
	s.InputRecordsSize, s.IsMerged = in.old.InputRecordsSize, in.old.IsMerged
	s.TakeSourceRecords(in.old)
	for table, path := range lookups.asRead {
		s.SetSnapshotAsRead(table, path)
	}
	stored := &metadata.Segment{InputRecords: in.old.InputRecords}
	was := storedRecords(in.live, in.cube, in.old)
	stored.SetMeasureRecords(was)
	records := in.cube.MergedMeasureRecords(result.Measures, []*metadata.Segment{stored})
	for i := range records {
		records[i].Tuples = was[i].Tuples
	}
	s.SetMeasureRecords(records)
}

// confirm gives the parts whose source is unchanged the fingerprints that a build of the shadow would record.
// The others keep theirs, and so still count as changed. The source is not needed, so it may be out of reach.
func (in derivedInput) confirm(ctx context.Context, c computed) error {
	live, err := readingEnv(in.home, in.live)
	if err != nil {
		return err
	}
	parts := in.old.Parts()
	for i, p := range parts {
		now, err := in.filesFingerprint(ctx, p.Range) // It comes first, so that a change in between shows.
		if err != nil {
			break
		}
		if same, _ := live.filesUnchanged(ctx, parts[i:i+1]); same && now != "" {
			parts[i].Fingerprint = now
		}
	}
	c.segment.SetParts(parts...)
	return context.Cause(ctx)
}

func (in derivedInput) checkCube(c *metadata.CubeInstance, s *metadata.Segment) error {
	return in.checkHashes(c, s)
}

func (derivedInput) close() {}
