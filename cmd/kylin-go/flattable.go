package main

import (
	"context"
	"fmt"
	"io"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"kylin-go/app/build/source"
	"kylin-go/app/home"
	"kylin-go/app/home/settings"
	"kylin-go/flattable"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/progress"
	"kylin-go/metadata"
)

// flatTableResult is what flat-table prints under --json.
type flatTableResult struct {
	Cube   string          `json:"cube"`
	Route  flattable.Route `json:"route"`
	Reason string          `json:"reason"`
	Rows   int64           `json:"rows"`
	Files  []string        `json:"files"`
}

func newFlatTable(a *app) *cobra.Command {
	var from, to timeFlag
	var span metadata.Range
	var out string
	cmd := &cobra.Command{
		Use:   "flat-table CUBE --out DIR",
		Short: "Write a cube's flat table as Parquet",
		Long: "Joins the model's tables, applies its filter and the range, and writes the columns that the cube reads.\n" +
			"They are named ALIAS_COLUMN, as in Kylin. Without --from and --to, every row is written.",
		Example: "  kylin-go flat-table sales --from 2024-01-01 --to 2024-01-02 --out flat",
		PreRunE: func(*cobra.Command, []string) (err error) {
			if span, err = rangeOf(from, to); err == nil && out == "" {
				return fault.Usage("say where the files go, with --out DIR")
			}
			return err
		},
		RunE: a.onCube(func(ctx context.Context, h *home.Home, cube *metadata.Cube, s *settings.Settings) error {
			return a.flatTable(ctx, h, cube, s, span, out)
		}),
	}
	cmd.Flags().Var(&from, "from", "the start of the range")
	cmd.Flags().Var(&to, "to", "the end of the range, exclusive")
	cmd.Flags().StringVar(&out, "out", "", "a new or empty `folder`, local or hdfs://")
	return cmd
}

func (a *app) flatTable(ctx context.Context, h *home.Home, cube *metadata.Cube, s *settings.Settings, span metadata.Range, out string) error {
	switch p := cube.Model.Partition; {
	case span.IsFull():
	case p == nil:
		return fault.Usage("cube %s is not partitioned: leave out --from and --to", cube.Name)
	case p.Floor(span.Start) != span.Start || span.End != metadata.FullRange().End && p.Floor(span.End) != span.End:
		return fault.Usage("the range %s is finer than the partition format of cube %s (%s); times are in GMT", span, cube.Name, p.DateFormat)
	}
	cube.Desc.NullStrings = nil // Kylin's flat table has them as they are.
	result := flatTableResult{Cube: cube.Name}
	budget := h.Memory().Open()
	defer budget.Close()
	writers := min(max(budget.Available()/4/flattable.WriterMemory, 1), int64(h.Workers())) // The rest is for readers and joins.
	if err := budget.Need("writing Parquet", writers*flattable.WriterMemory); err != nil {
		return err
	}
	tracker := a.progress()
	err := tracker.Run("Flat table", func(*progress.Step) error {
		return source.Read(ctx, h, cube, s, span, func(table *flattable.Table, rows column.Source) (err error) {
			result.Route, result.Reason = table.Route, table.Reason
			result.Files, result.Rows, err = flattable.WriteParquet(ctx, rows, h.FS, out, int(writers))
			for _, warning := range append(table.Warnings, table.Counts().WithLines(ctx, h.FS).String()) {
				if warning != "" {
					tracker.Warnf("%s", warning)
				}
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	return a.print(result, func(w io.Writer) {
		fmt.Fprintf(w, "Wrote %s to %s. Route: %s, since %s.\n", english.Plural(int(result.Rows), "row", ""), out, result.Route, result.Reason)
	})
}
