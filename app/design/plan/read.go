package plan

import (
	"context"
	"errors"

	"kylin-go/app/build/source"
	"kylin-go/app/home"
	"kylin-go/app/home/settings"
	"kylin-go/flattable"
	"kylin-go/internal/base/column"
	"kylin-go/metadata"
)

// assumedCores is the number of cores for which large row groups and stripes are divided, on any machine.
const assumedCores = 8

// readFixedSplits is like source.Read, but the splits depend only on the files.
// Rows are sampled by their split and their place in it, so other splits would give other estimates.
func readFixedSplits(ctx context.Context, h *home.Home, cube *metadata.Cube, s *settings.Settings, span metadata.Range,
	read func(*flattable.Table, column.Source) error) (err error) {
	catalog, err := h.Catalog(ctx)
	if err != nil {
		return err
	}
	opts := source.Options(h, s, h.ScratchDir())
	opts.NoSnapshots = true
	table, err := flattable.Plan(ctx, cube, catalog, span, opts)
	if err != nil {
		return err
	}
	defer table.Close()
	if table.Route == flattable.Hive {
		defer func() { err = errors.Join(err, h.FS.RemoveAll(context.WithoutCancel(ctx), opts.StageDir)) }()
	}
	files, err := table.Files(ctx)
	if err != nil {
		return err
	}
	files.Fact.FixDivision(assumedCores) // This is the listing that Open divides.
	rows, err := table.Open(ctx)
	if err != nil {
		return err
	}
	return read(table, rows)
}
