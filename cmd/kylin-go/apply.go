package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"kylin-go/app/design/cubeyaml"
	"kylin-go/app/home"
	"kylin-go/app/home/settings"
	"kylin-go/app/lifecycle/notify"
	"kylin-go/app/rebuild"
	"kylin-go/flattable"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/suggest"
	"kylin-go/metadata"
)

func newApply(a *app) *cobra.Command {
	var opts cubeyaml.Options
	var schema bool
	cmd := &cobra.Command{
		Use:   "apply FILE.yaml",
		Short: "Create or change a cube from a YAML file",
		Long: "Loads the tables that the file names, and writes Kylin's project, model and cube. A FILE of - is standard input.\n" +
			"Applying twice changes nothing. A change that would invalidate the built segments is shown and refused.\n\n" +
			"With --rebuild, the changed cube is built alongside the live one, for the same time range, and then replaces it in one step.\n" +
			"Segments are computed from their stored rows where possible, and otherwise from the source. If interrupted, run it again.",
		Example: "  kylin-go apply sales.yaml\n  kylin-go apply sales.yaml --rebuild\n  kylin-go apply --schema > cube.schema.json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if schema {
				a.json = true
				return a.print(cubeyaml.Schema(), nil)
			} else if len(args) == 0 {
				return fault.Usage("name the cube's YAML file: kylin-go apply FILE.yaml")
			} else if opts.Force && !opts.Rebuild {
				return fault.Usage("--force needs --rebuild")
			}
			return a.apply(cmd.Context(), args[0], opts)
		},
	}
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "check the file and show what would change, but write nothing")
	cmd.Flags().BoolVar(&opts.Rebuild, "rebuild", false, "rebuild the segments if the change needs that, while the cube keeps answering queries")
	cmd.Flags().BoolVar(&opts.Force, "force", false, "with --rebuild, go on even if the source has lost days")
	cmd.Flags().BoolVar(&opts.NoStatistics, "no-stats", false, "load new tables without counting their rows and values")
	cmd.Flags().BoolVar(&schema, "schema", false, "print the file format's JSON Schema, for editors")
	return cmd
}

func (a *app) apply(ctx context.Context, file string, opts cubeyaml.Options) (err error) {
	in := os.Stdin
	if file != "-" {
		if in, err = os.Open(file); err != nil {
			near, _ := filepath.Glob(filepath.Join(filepath.Dir(file), "*.y*ml")) // a malformed pattern matches nothing
			return fault.Usage("%w%s", err, cmp.Or(suggest.Hint(file, near), suggest.Hint(file+".yaml", near)))
		}
		defer in.Close()
	}
	data, err := io.ReadAll(io.LimitReader(in, cubeyaml.MaxBytes+1))
	if err != nil {
		return fault.Usage("%w", err)
	}
	h, err := a.open()
	if err != nil {
		return err
	}
	if opts.Rebuild {
		useHugePages(h.Memory().Total())
	}
	result, err := cubeyaml.Apply(ctx, h, a.progress(), in.Name(), data, opts)
	if err != nil {
		return err
	}
	verb := "is"
	if opts.DryRun {
		verb = "would be"
	} else if err := notify.All(ctx, h); err != nil { // Also if unchanged, since the last run may have failed here.
		return err
	}
	return a.print(result, func(w io.Writer) {
		fmt.Fprintf(w, "Cube %s %s %s in project %s: %s in the row key, %s, %s.\n%s",
			result.Cube, verb, result.Action, result.Project, english.Plural(result.Dimensions, "dimension", ""),
			english.Plural(result.Measures, "measure", ""), english.Plural(result.Cuboids, "cuboid", ""), result.Difference)
		if result.Rebuild != nil {
			writeRebuild(w, result.Rebuild)
		}
	})
}

func writeRebuild(w io.Writer, s *rebuild.Summary) {
	fmt.Fprintf(w, "Segments: %d from their stored rows, %d from the source", s.Derived, s.FromSource)
	if s.Resumed > 0 {
		fmt.Fprintf(w, ", %d done by an earlier run", s.Resumed)
	}
	fmt.Fprintln(w, ".")
	if s.Reason != "" {
		fmt.Fprintf(w, "The source is needed for %s.\n", s.Reason)
	}
	if len(s.Dropped) > 0 {
		fmt.Fprintf(w, "Left out, since their source has gone: %s.\n", suggest.List(s.Dropped))
	}
}

func newExport(a *app) *cobra.Command {
	var view bool
	cmd := &cobra.Command{
		Use:     "export CUBE",
		Short:   "Print a cube as the YAML that apply takes",
		Long:    "Print a cube as the YAML that apply takes, even if it was designed in Kylin. Keys that have their default are left out.",
		Example: "  kylin-go export sales > sales.yaml",
		RunE: a.onCube(func(_ context.Context, _ *home.Home, cube *metadata.Cube, _ *settings.Settings) error {
			key, export := "yaml", cubeyaml.Export
			if view {
				key, export = "sql", flattable.HiveView
			}
			text, err := export(cube)
			if err != nil {
				return err
			}
			return a.print(map[string]string{"cube": cube.Name, key: string(text)}, func(w io.Writer) { _, _ = w.Write(text) })
		}),
	}
	cmd.Flags().BoolVar(&view, "hive-view", false, "print the Hive view that has the computed columns, which Kylin needs to build the cube")
	return cmd
}
