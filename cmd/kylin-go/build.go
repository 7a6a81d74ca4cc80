package main

import (
	"github.com/spf13/cobra"

	"kylin-go/app/build"
	"kylin-go/app/build/distributed"
)

func newBuild(a *app) *cobra.Command {
	r := &jobRunner{app: a, newJob: build.NewBuild}
	cmd := &cobra.Command{
		Use:   "build CUBE",
		Short: "Build a segment of a cube from the source tables",
		Long: `Build a segment of a cube from the source tables, then apply the cube's retention and automatic merges.

The range includes --from and excludes --to. Times are in GMT, as 2024-01-31, 20240131 or an ISO
date-time. A cube without a partition column is built whole.

Repeating a build is harmless. A range that is built is skipped if its source is known to be
unchanged, and otherwise built again. Queries see the old segment until the new one is complete.
A range that covers only part of a segment is widened to all of it. A rebuild that would lose over half of a
day's rows is refused. For nightly runs and backfills, ` + "`sync`" + ` finds the ranges by itself.`,
		Example: `  kylin-go build sales
  kylin-go build sales --from 2024-01-31 --to 2024-02-01 --json
  kylin-go build sales --from 2024-01-01 --to 2024-02-01 --dry-run`,
	}
	flags := cmd.Flags()
	flags.Var(&r.from, "from", "the start of the range (default: where the cube ends)")
	flags.Var(&r.to, "to", "the end of the range, exclusive (default: the start of today)")
	flags.BoolVar(&r.request.Refresh, "refresh", false, "build even if the source is unchanged; implies --force")
	flags.BoolVar(&r.request.Force, "force", false, "build even if a day loses most of its rows, or the range ends far in the future")
	flags.BoolVar(&r.request.DryRun, "dry-run", false, "publish nothing, and exit with 3 if the result differs from the stored segment")
	return r.attach(cmd)
}

func newMerge(a *app) *cobra.Command {
	r := &jobRunner{app: a, newJob: build.NewMerge}
	cmd := &cobra.Command{
		Use:   "merge CUBE --from TIME --to TIME",
		Short: "Merge the segments within a range into one",
		Long: `Merge the segments that lie wholly within a range into one, whether Kylin or kylin-go built them.
A merge reads their base cuboids, and never the source tables.`,
		Example: "  kylin-go merge sales --from 2024-01-01 --to 2024-02-01",
	}
	flags := cmd.Flags()
	flags.Var(&r.from, "from", "the start of the range")
	flags.Var(&r.to, "to", "the end of the range, exclusive")
	flags.BoolVar(&r.request.Force, "force", false, "merge over gaps and empty segments too")
	_, _ = cmd.MarkFlagRequired("from"), cmd.MarkFlagRequired("to")
	return r.attach(cmd)
}

func newTask(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "task SPEC",
		Short:   "Run as a task of a build on YARN or Spark",
		Long:    "Run as a task of a build on YARN or Spark. The cluster starts this command; there is no need to.",
		Example: "  kylin-go build sales --set kylin-go.engine=spark",
		Hidden:  true,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return distributed.RunTask(cmd.Context(), args[0], cmd.InOrStdin(), a.stderr)
		},
	}
}
