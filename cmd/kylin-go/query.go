package main

import (
	"io"

	"github.com/spf13/cobra"

	"kylin-go/app/query"
	"kylin-go/app/query/output"
	"kylin-go/internal/base/column"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/sql"
)

func newQuery(a *app) *cobra.Command {
	var (
		opts              query.Options
		format            string
		explain, verbatim bool
	)
	cmd := &cobra.Command{
		Use:   "query SQL",
		Short: "Answer SQL from the cubes",
		Long: `Answer a query, in Kylin's dialect, from the smallest cuboids that can. FROM names the cube, or source tables.
A query that no cube can answer correctly is refused, with the cause and a remedy. If SQL is -, it is read from stdin.`,
		Example: `  kylin-go query "select day, sum(price) from sales group by day order by day"
  kylin-go query --format csv - < report.sql > report.csv
  kylin-go query --explain "select count(*) from sales where day = date '2024-01-31'"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case format != "table" && format != "csv" && format != "json":
				return fault.Usage("--format %s: use table, csv or json", format)
			case a.json && format != "json" && cmd.Flags().Changed("format"):
				return fault.Usage("--json and --format %s do not go together", format)
			case a.json:
				format = "json"
			}
			sqlText := args[0]
			if sqlText == "-" {
				text, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), sql.MaxBytes+1))
				if err != nil {
					return err
				}
				sqlText = string(text)
			}
			a.brief = true
			h, err := a.open()
			if err != nil {
				return err
			}
			q, err := query.Prepare(cmd.Context(), h, sqlText, opts)
			if err != nil {
				return err
			}
			if warning := q.Warning(); warning != "" {
				a.progress().Warnf("%s", warning)
			}
			if !explain {
				return printRows(cmd, a, q, format, verbatim)
			}
			if err := q.Run(cmd.Context(), func(*column.Batch) error { return nil }); err != nil {
				return err
			}
			a.json = format == "json"
			return a.print(q.Explain(), q.Explain().Print)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&format, "format", "table", "the `form` of the result: table, csv or json")
	flags.BoolVar(&explain, "explain", false, "run the query, and print what it read in place of its rows")
	flags.BoolVar(&verbatim, "verbatim", false, "in CSV, do not put ' before text that a spreadsheet would run as a formula")
	flags.StringVar(&opts.Project, "project", "", "use only the cubes of this `project`")
	flags.StringVar(&opts.Cube, "cube", "", "use only this `cube`")
	return cmd
}

func printRows(cmd *cobra.Command, a *app, q *query.Query, format string, verbatim bool) error {
	var printer output.Printer
	switch format {
	case "json":
		printer = output.NewJSON(a.stdout, q.Columns())
	case "csv":
		csv := output.NewCSV(a.stdout, q.Columns())
		csv.Verbatim = verbatim
		printer = csv
		defer func() {
			if csv.Guarded > 0 {
				a.progress().Warnf("values that a spreadsheet would run as formulas got a ' in front (%d); --verbatim leaves them as they are", csv.Guarded)
			}
		}()
	default:
		printer = output.NewTable(a.stdout, q.Columns())
	}
	err := q.Run(cmd.Context(), func(b *column.Batch) error {
		a.printed = true
		return printer.Print(b)
	})
	if err != nil {
		return err
	}
	a.printed = true
	if err := printer.Finish(); err != nil {
		return err
	}
	if notice := q.EstimateNotice(); notice != "" {
		a.progress().Warnf("%s", notice)
	}
	return nil
}
