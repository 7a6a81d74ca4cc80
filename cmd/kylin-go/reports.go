package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"kylin-go/app/design/plan"
	"kylin-go/app/design/report"
	"kylin-go/app/home"
	"kylin-go/app/home/settings"
	"kylin-go/app/lifecycle/notify"
	"kylin-go/app/query/querylog"
	"kylin-go/app/segment"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/progress"
	"kylin-go/internal/base/setting"
	"kylin-go/metadata"
)

type planCommand struct {
	*app
	request               plan.Request
	from, to              timeFlag
	budget, queries, page string
	store                 bool
}

func newPlan(a *app) *cobra.Command {
	f := &planCommand{app: a}
	cmd := &cobra.Command{
		Use:   "plan CUBE",
		Short: "Show cuboids, sizes, regions and advice, before building",
		Long: `Read the source once, and tell what a build of it would store: each cuboid's rows and bytes, and
the regions. Then advise on what would make the cube smaller, with the YAML for each change.
With --queries, the first advice is the groups that give just the cuboids which those need.

Up to about 65,000 source rows the counts are exact. Beyond that they come from samples.`,
		Example: "  kylin-go plan sales\n  kylin-go plan sales --from 2024-01-01 --to 2024-02-01 --queries dashboards.sql\n  kylin-go plan sales --budget 10GB --store",
		PreRunE: f.parseFlags,
		RunE:    a.onCube(f.run),
	}
	cmd.Flags().Var(&f.from, "from", "plan a segment that starts at this time (default: all of the source)")
	cmd.Flags().Var(&f.to, "to", "plan a segment that ends before this time")
	cmd.Flags().StringVar(&f.queries, "queries", "", "propose cuboids for the queries in this `file`: SQL with semicolons between, or the log of serve")
	cmd.Flags().StringVar(&f.budget, "budget", "", "choose the most useful cuboids within this `size`, such as 10GB")
	cmd.Flags().BoolVar(&f.store, "store", false, "save the choice of --budget in the cube, which must have no segments")
	cmd.Flags().StringVar(&f.page, "html", "", "also write a self-contained web page to this `file`")
	return cmd
}

func (f *planCommand) parseFlags(*cobra.Command, []string) (err error) {
	if f.budget != "" {
		if f.request.Budget, err = setting.ParseSize(f.budget); err != nil || f.request.Budget <= 0 {
			return fault.Usage("--budget %s: use a size such as 500MB or 10GB", f.budget)
		}
	} else if f.store {
		return fault.Usage("--store needs a --budget")
	}
	f.request.Range, err = rangeOf(f.from, f.to)
	return err
}

func (f *planCommand) run(ctx context.Context, h *home.Home, cube *metadata.Cube, s *settings.Settings) error {
	if f.store {
		if err := plan.CheckStorable(cube.Instance); err != nil {
			return err
		}
	}
	if f.queries != "" {
		var err error
		if f.request.Queries, err = querylog.Read(f.queries, cube.Definition.Project.Name); err != nil {
			return err
		}
	}
	var p *plan.Plan
	tracker := f.progress()
	err := tracker.Run("Read source", func(step *progress.Step) (err error) {
		p, err = plan.Make(ctx, h, cube, s, f.request, step)
		return err
	})
	if err != nil {
		return err
	}
	if err := writePage(f.page, func() ([]byte, error) { return report.PlanPage(cube, p) }); err != nil {
		return err
	}
	if err := f.print(p, func(w io.Writer) { report.WritePlan(w, p) }); err != nil || !f.store {
		return err
	}
	store, err := h.Store(ctx)
	if err == nil {
		err = p.Store(ctx, store)
	}
	if err != nil {
		return err
	}
	tracker.Infof("Cube %s now has these %d cuboids.", cube.Name, len(p.Cuboids))
	return notify.Cube(ctx, h, cube.Name)
}

func newStats(a *app) *cobra.Command {
	var page string
	var kylins bool
	cmd := &cobra.Command{
		Use:   "stats CUBE",
		Short: "Show the cuboid tree, sizes and expansion rate",
		Long: `Show what a cube stores: in all, in each segment and region, and in each cuboid. The expansion rate
is the stored size as a percentage of the flat table's. If Kylin built any segment, the cuboids'
figures are its estimates.`,
		Example: "  kylin-go stats sales\n  kylin-go stats sales --html sales.html",
	}
	cmd.Flags().StringVar(&page, "html", "", "also write a self-contained web page to this `file`")
	cmd.Flags().BoolVar(&kylins, "kylin", false, "print the report of Kylin's CubeStatsReader for each segment instead")
	cmd.RunE = a.inHome(func(ctx context.Context, h *home.Home, args []string) error {
		readers, s, err := segment.OpenReady(ctx, h, args[0])
		if err != nil {
			return err
		}
		tracker := a.progress()
		var segments []*report.Segment
		for i, r := range readers {
			switch described, err := report.Describe(ctx, r, s); {
			case errors.Is(err, metadata.ErrNotFound):
				tracker.Warnf("segment %s is left out: %v", r, err)
			case err != nil:
				return err
			default:
				segments = append(segments, described)
			}
			readers[i] = nil // Frees its sketches.
		}
		if len(segments) == 0 {
			return fault.Invalid("no segment of cube %s has statistics: build one again with --refresh", args[0])
		}
		if err := writePage(page, func() ([]byte, error) { return report.StatsPage(segments) }); err != nil {
			return err
		}
		return a.print(segments, func(w io.Writer) {
			if !kylins {
				report.WriteStats(w, segments)
				return
			}
			for _, described := range segments {
				described.WriteKylins(w)
			}
		})
	})
	return cmd
}

// writePage saves a page, unless no file was named.
func writePage(file string, draw func() ([]byte, error)) error {
	if file == "" {
		return nil
	}
	page, err := draw()
	if err != nil {
		return err
	}
	return os.WriteFile(file, page, 0o666)
}
