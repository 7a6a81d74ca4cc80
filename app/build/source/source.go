// Package source opens a cube's flat table as its settings ask.
package source

import (
	"context"
	"errors"

	"kylin-go/app/home"
	"kylin-go/app/home/settings"
	"kylin-go/dictbuilder/dict"
	"kylin-go/flattable"
	"kylin-go/internal/base/column"
	"kylin-go/metadata"
	"kylin-go/metadata/property"
)

// Options returns the flat table's options for a cube with settings s. Whatever Hive writes goes under stageDir.
func Options(h *home.Home, s *settings.Settings, stageDir string) flattable.Options {
	return flattable.Options{
		Route:         flattable.Route(settings.Route.Get(s)),
		Memory:        h.Memory(),
		Lossy:         func(column string) bool { return dict.IsLossy(settings.LossyColumns.Get(s), column) },
		StageDir:      stageDir,
		StageDatabase: property.StageDatabase.Get(s),
		HiveSettings:  property.HiveSettings(s.Properties()),
	}
}

// Read opens a range of a cube's flat table outside any build. The table and its rows are valid only during
// the call of read. Afterwards it removes what Hive wrote for it.
func Read(ctx context.Context, h *home.Home, cube *metadata.Cube, s *settings.Settings, span metadata.Range, read func(*flattable.Table, column.Source) error) error {
	return readOn(ctx, h, cube, s, span, 0, read)
}

// ReadAlike is Read with the same splits on every machine, which a sample needs if it is to be the same.
func ReadAlike(ctx context.Context, h *home.Home, cube *metadata.Cube, s *settings.Settings, span metadata.Range, read func(*flattable.Table, column.Source) error) error {
	const assumedCores = 8
	return readOn(ctx, h, cube, s, span, assumedCores, read)
}

func readOn(ctx context.Context, h *home.Home, cube *metadata.Cube, s *settings.Settings, span metadata.Range, cores int, read func(*flattable.Table, column.Source) error) error {
	opts := Options(h, s, h.ScratchDir())
	opts.NoSnapshots, opts.Cores = true, cores
	return withTable(ctx, h, cube, span, opts, func(table *flattable.Table) error {
		rows, err := table.Open(ctx)
		if err != nil {
			return err
		}
		return read(table, rows)
	})
}

// WithTable is Read for a caller that opens the table itself, if at all, and that may call its Lookup.
func WithTable(ctx context.Context, h *home.Home, cube *metadata.Cube, s *settings.Settings, span metadata.Range, use func(*flattable.Table) error) error {
	return withTable(ctx, h, cube, span, Options(h, s, h.ScratchDir()), use)
}

// An Opener calls use with the flat table of one range, as WithTable does.
type Opener func(use func(*flattable.Table) error) error

// EachRange is WithTable for many ascending ranges, in a time that grows with their number and not with its square.
func EachRange(ctx context.Context, h *home.Home, cube *metadata.Cube, s *settings.Settings, spans []metadata.Range, visit func(i int, open Opener) error) error {
	h = h.WithPartitionCache()
	catalog, err := h.Catalog(ctx)
	if err != nil {
		return err
	}
	return flattable.EachRange(ctx, cube, catalog, spans, Options(h, s, ""), func(i int, opts flattable.Options) error {
		opts.StageDir = h.ScratchDir()
		return visit(i, func(use func(*flattable.Table) error) error { return withTable(ctx, h, cube, spans[i], opts, use) })
	})
}

func withTable(ctx context.Context, h *home.Home, cube *metadata.Cube, span metadata.Range, opts flattable.Options, use func(*flattable.Table) error) (err error) {
	catalog, err := h.Catalog(ctx)
	if err != nil {
		return err
	}
	table, err := flattable.Plan(ctx, cube, catalog, span, opts)
	if err != nil {
		return err
	}
	defer table.Close()
	if table.Route == flattable.Hive {
		defer func() { err = errors.Join(err, h.FS.RemoveAll(context.WithoutCancel(ctx), opts.StageDir)) }()
	}
	return use(table)
}
