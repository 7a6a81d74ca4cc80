package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"kylin-go/app/design/tables"
	"kylin-go/app/home"
	"kylin-go/app/lifecycle/notify"
	"kylin-go/internal/base/fault"
	"kylin-go/metadata/property"
)

func newTable(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "table",
		Short:   "Import source tables, and show their columns and cardinalities",
		Example: "  kylin-go table load 'shop.*'\n  kylin-go table show shop.orders",
	}
	project := cmd.PersistentFlags().String("project", "", "the `project` (default: the one that has the table, or the only one)")
	withReporter := func(run func(context.Context, tables.Reporter, []string) error) func(*cobra.Command, []string) error {
		return a.inHome(func(ctx context.Context, h *home.Home, args []string) error {
			store, err := h.Store(ctx)
			if err != nil {
				return err
			}
			return run(ctx, tables.Reporter{Store: store, Project: *project, MaxDictionary: int64(property.MaxCardinality.Get(h.Settings))}, args)
		})
	}
	cmd.AddCommand(newTableLoad(a, project), &cobra.Command{
		Use:     "list",
		Short:   "List the loaded tables",
		Example: "  kylin-go table list",
		Args:    cobra.NoArgs,
		RunE: withReporter(func(ctx context.Context, r tables.Reporter, _ []string) error {
			reports, err := r.List(ctx, "")
			if err != nil {
				return err
			}
			return a.print(reports, func(w io.Writer) { printTableList(w, reports) })
		}),
	}, &cobra.Command{
		Use:     "show DB.TABLE",
		Short:   "Show a loaded table's columns, with their cardinalities",
		Example: "  kylin-go table show shop.orders",
		RunE: withReporter(func(ctx context.Context, r tables.Reporter, args []string) error {
			report, err := r.Find(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(report, func(w io.Writer) { printTableColumns(w, report, r.MaxDictionary) })
		}),
	})
	return cmd
}

func newTableLoad(a *app, project *string) *cobra.Command {
	var noStatistics, force bool
	cmd := &cobra.Command{
		Use:   "load DB.TABLE...",
		Short: "Import tables from Hive or the warehouse folder, and count their rows and values",
		Long: "Import tables from Hive or the warehouse folder, and count their rows and distinct values in one pass.\n" +
			"DB.* is every table of a database. A reload that would break a cube is refused.\n" +
			"If one table is refused the rest are still loaded, and the exit code is 3.",
		Example: "  kylin-go table load shop.orders shop.store\n  kylin-go table load 'shop.*' --project retail",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.inHome(func(ctx context.Context, h *home.Home, args []string) error {
			loader, err := tables.NewLoader(ctx, h, a.progress())
			if err != nil {
				return err
			}
			loader.Project = *project
			loader.NoStatistics, loader.Force = noStatistics, force
			imports, failure := loader.Load(ctx, args)
			if len(imports) == 0 {
				return failure
			}
			if err := notify.All(ctx, h); errors.Is(err, fault.ErrLater) {
				return err
			} else if err != nil {
				loader.Progress.Warnf("the tables are saved, but Kylin was not told to reload them: %v", err)
			}
			r := tables.Reporter{Store: loader.Store, MaxDictionary: int64(property.MaxCardinality.Get(h.Settings))}
			reports := make([]tables.Report, len(imports))
			for i, im := range imports {
				if reports[i], err = r.Read(ctx, im.Project, im.Desc.Identity()); err != nil {
					return err
				}
			}
			err = a.print(reports, func(w io.Writer) {
				for i, report := range reports {
					if i > 0 {
						fmt.Fprintln(w)
					}
					printTableColumns(w, report, r.MaxDictionary)
				}
			})
			return cmp.Or(failure, err)
		}),
	}
	cmd.Flags().BoolVar(&noStatistics, "no-stats", false, "import the columns without counting rows and values")
	cmd.Flags().BoolVar(&force, "force", false, "accept changes that break cubes which have no segments")
	return cmd
}

// countOrDash formats a count that may be unknown.
func countOrDash(n *int64) string {
	if n == nil {
		return "-"
	}
	return humanize.Comma(*n)
}

func printTableList(w io.Writer, reports []tables.Report) {
	if len(reports) == 0 {
		fmt.Fprintln(w, "No table is loaded. Import one with: kylin-go table load DB.TABLE")
		return
	}
	rows := [][]string{{"TABLE", "PROJECT", "COLUMNS", "ROWS"}}
	for _, r := range reports {
		rows = append(rows, []string{r.Table, r.Project, fmt.Sprint(len(r.Columns)), countOrDash(r.Rows)})
	}
	writeColumns(w, rows)
}

func printTableColumns(w io.Writer, r tables.Report, maxDictionary int64) {
	count := "rows not counted"
	if r.Rows != nil {
		count = countOrDash(r.Rows) + " " + english.PluralWord(int(*r.Rows), "row", "")
	}
	fmt.Fprintf(w, "%s in project %s: %s\n", r.Table, r.Project, count)
	rows := [][]string{{"COLUMN", "TYPE", "NULLS", "CARDINALITY", ""}}
	for _, c := range r.Columns {
		note := ""
		if c.TooLarge {
			note = fmt.Sprintf("too large for a dictionary (over %s): as a dimension, encode it as integer or fixed_length", humanize.Comma(maxDictionary))
		}
		rows = append(rows, []string{c.Name, c.Type, countOrDash(c.Nulls), countOrDash(c.Cardinality), note})
	}
	writeColumns(w, rows)
}
