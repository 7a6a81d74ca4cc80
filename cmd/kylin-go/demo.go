package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"kylin-go/app/build"
	"kylin-go/app/demo"
	"kylin-go/app/design/cubeyaml"
	"kylin-go/app/design/plan"
	"kylin-go/app/design/report"
	"kylin-go/app/home"
	"kylin-go/app/lifecycle/job"
	"kylin-go/app/query"
	"kylin-go/app/query/output"
	"kylin-go/app/segment"
	"kylin-go/metadata"
)

func newDemo(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "demo [DIR]",
		Short: "Make a sample warehouse and cube, build it, and query it",
		Long: `Write three months of made-up orders and a cube's YAML into a new home, build two of the months,
show the cuboid tree and answer a query. DIR defaults to --home, or else ./demo. It needs no other software.`,
		Example:    "  kylin-go demo\n  kylin-go demo /tmp/shop",
		Args:       cobra.MaximumNArgs(1),
		SuggestFor: []string{"init", "new", "start"},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				a.dir = args[0]
			} else if !cmd.Flags().Changed("home") {
				a.dir = "demo" // never $KYLIN_GO_HOME, which is somebody's real home
			}
			if err := demo.Write(a.dir); err != nil {
				return err
			}
			h, err := a.open()
			if err != nil {
				return err
			}
			record, err := a.buildDemo(cmd.Context(), h)
			if err != nil {
				return err
			}
			return a.showDemo(cmd.Context(), h, record)
		},
	}
}

// buildDemo returns the record of the build, even if an earlier demo ran it.
func (a *app) buildDemo(ctx context.Context, h *home.Home) (job.Record, error) {
	file := filepath.Join(a.dir, demo.CubeFile)
	tracker := a.progress()
	definition, err := os.ReadFile(file)
	if err != nil {
		return job.Record{}, err
	}
	applied, err := cubeyaml.Apply(ctx, h, tracker, file, definition, cubeyaml.Options{})
	if err != nil {
		return job.Record{}, err
	}
	j, err := build.NewBuild(ctx, h, build.Request{Cube: applied.Cube, To: demo.BuildTo()}, tracker)
	if err != nil {
		return job.Record{}, err
	}
	if err := j.Run(ctx); err != nil || j.Record().Status != job.Skipped {
		return j.Record(), err
	}
	readers, _, err := segment.OpenReady(ctx, h, applied.Cube)
	if err != nil {
		return job.Record{}, err
	}
	return job.RecordOf(ctx, readers[0].Store, applied.Cube, readers[0].Segment)
}

func (a *app) showDemo(ctx context.Context, h *home.Home, record job.Record) error {
	cube, _, err := h.Cube(ctx, record.Cube)
	if err != nil {
		return err
	}
	tree := plan.Tree(cube, cube.Cuboids, func(id metadata.CuboidID) (int64, int64) { return record.CuboidRows[id], record.CuboidBytes[id] })
	q, err := query.Prepare(ctx, h, demo.Query, query.Options{Cube: cube.Name})
	if err != nil {
		return err
	}
	var answer bytes.Buffer
	printer := output.NewTable(&answer, q.Columns())
	if a.json {
		printer = output.NewJSON(&answer, q.Columns())
	}
	if err := cmp.Or(q.Run(ctx, printer.Print), printer.Finish()); err != nil {
		return err
	}
	record.CuboidRows, record.CuboidBytes = nil, nil
	result := map[string]any{"home": h.Dir, "build": record, "cuboids": tree, "query": demo.Query, "rows": json.RawMessage(answer.Bytes())}
	return a.print(result, func(w io.Writer) {
		writeSummary(w, record)
		fmt.Fprint(w, "\nEach cuboid holds the totals for one set of dimensions:\n\n")
		report.WriteTree(w, tree)
		fmt.Fprintf(w, "\n%s\n\n%s\nThe cube is defined in %s. Next, in that folder:\n\n", demo.Query, &answer, filepath.Join(a.dir, demo.CubeFile))
		writeColumns(w, [][]string{
			{"  kylin-go build sales --to 2024-04-01", "# add March"},
			{"  kylin-go merge sales --from 2024-01-01 --to 2024-04-01", "# make one segment of both"},
			{"  kylin-go verify sales", "# check it against the source"},
		})
	})
}
