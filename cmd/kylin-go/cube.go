package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"kylin-go/app/build"
	"kylin-go/app/home"
	"kylin-go/app/lifecycle"
	"kylin-go/app/lifecycle/job"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/metadata"
)

func newCube(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cube",
		Short:   "List, show, copy, enable, roll back and delete cubes",
		Example: "  kylin-go cube list\n  kylin-go cube purge sales --yes",
	}
	cmd.AddCommand(
		a.cubeCommand("list", "List the cubes", "", a.listCubes),
		a.cubeCommand("show CUBE", "Show a cube's model, dimensions, measures and segments", "sales", a.showCube),
		a.cubeCommand("clone CUBE NEW_NAME", "Copy a cube's definition, without its segments", "sales sales_v2",
			func(ctx context.Context, h *home.Home, args []string) error {
				return a.printStatus(args[1], metadata.Disabled, lifecycle.Clone(ctx, h, args[0], args[1]))
			}),
		a.cubeCommand("enable CUBE", "Let queries use a cube", "sales",
			func(ctx context.Context, h *home.Home, args []string) error {
				return a.printStatus(args[0], metadata.Ready, lifecycle.Enable(ctx, h, args[0]))
			}),
		a.cubeCommand("disable CUBE", "Stop queries from using a cube, until it is enabled or built", "sales",
			func(ctx context.Context, h *home.Home, args []string) error {
				return a.printStatus(args[0], metadata.Disabled, lifecycle.Disable(ctx, h, args[0]))
			}),
		newCheckJoins(a),
		newRollback(a),
		a.deletion("delete-segment CUBE SEGMENT", "Delete one segment, by its name or uuid", "sales 20240101000000_20240102000000", "this segment of cube",
			func(ctx context.Context, h *home.Home, args []string, yes bool) ([]*metadata.Segment, error) {
				return lifecycle.DeleteSegment(ctx, h, args[0], args[1], yes)
			}),
		a.deletion("purge CUBE", "Delete all of a cube's segments, and disable it", "sales", "all segments of cube",
			func(ctx context.Context, h *home.Home, args []string, yes bool) ([]*metadata.Segment, error) {
				return lifecycle.Purge(ctx, h, args[0], yes)
			}),
		a.deletion("drop CUBE", "Delete a cube and its segments; its model and tables stay", "sales", "the definition and all segments of cube",
			func(ctx context.Context, h *home.Home, args []string, yes bool) ([]*metadata.Segment, error) {
				return lifecycle.Drop(ctx, h, args[0], yes)
			}),
	)
	return cmd
}

func (a *app) cubeCommand(use, short, example string, run func(context.Context, *home.Home, []string) error) *cobra.Command {
	return &cobra.Command{
		Use:     use,
		Short:   short,
		Example: strings.TrimRight("  kylin-go cube "+strings.Fields(use)[0]+" "+example, " "),
		RunE:    a.inHome(run),
	}
}

// printStatus prints the status that a change gave a cube, unless the change failed.
func (a *app) printStatus(name string, status metadata.Status, err error) error {
	if err != nil {
		return err
	}
	return a.print(map[string]any{"name": name, "status": status}, func(w io.Writer) { fmt.Fprintf(w, "cube %s is %s\n", name, status) })
}

// deletion makes a command that says what would go, and deletes only with --yes.
func (a *app) deletion(use, short, example, what string, remove func(context.Context, *home.Home, []string, bool) ([]*metadata.Segment, error)) *cobra.Command {
	var yes bool
	cmd := a.cubeCommand(use, short, example+" --yes", func(ctx context.Context, h *home.Home, args []string) error {
		segments, err := remove(ctx, h, args, yes)
		if err != nil {
			return err
		}
		result := map[string]any{"cube": args[0], "deleted": yes, "segments": append([]*metadata.Segment{}, segments...)}
		return a.print(result, func(w io.Writer) {
			writeSegments(w, segments)
			if yes {
				fmt.Fprintf(w, "Deleted %s %s. `kylin-go cleanup --delete` frees the storage.\n", what, args[0])
			} else {
				fmt.Fprintf(w, "Nothing was deleted. Pass --yes to delete %s %s.\n", what, args[0])
			}
		})
	})
	cmd.Flags().BoolVar(&yes, "yes", false, "delete; without it, only list what would be deleted")
	return cmd
}

func (a *app) listCubes(ctx context.Context, h *home.Home, _ []string) error {
	store, err := h.Store(ctx)
	if err != nil {
		return err
	}
	cubes, err := metadata.Cubes(ctx, store)
	if err != nil && len(cubes) == 0 {
		return err
	}
	return cmp.Or(err, a.print(cubes, func(w io.Writer) {
		if len(cubes) == 0 {
			fmt.Fprintf(w, "No cubes in the home %s. If there should be some, check --home and kylin.metadata.url.\n", h.Dir)
			return
		}
		rows := [][]string{{"CUBE", "STATUS", "SEGMENTS", "RANGE", "SOURCE ROWS", "SIZE"}}
		for _, c := range cubes {
			ready, span := c.ReadySegments(), ""
			var records, bytes int64
			for _, s := range ready {
				records += s.InputRecords
				bytes += s.SizeKB << 10
				span = metadata.Range{Start: ready[0].Start, End: s.End}.String()
			}
			rows = append(rows, []string{c.Name, string(c.Status), fmt.Sprint(len(ready)), span, humanize.Comma(records), size(bytes)})
		}
		writeColumns(w, rows)
	}))
}

func (a *app) showCube(ctx context.Context, h *home.Home, args []string) error {
	cube, _, err := h.Cube(ctx, args[0])
	if err != nil {
		return err
	}
	result := map[string]any{"name": cube.Name, "status": cube.Instance.Status, "cuboids": len(cube.Cuboids.IDs),
		"cube": cube.Instance, "cube_desc": cube.Desc, "model_desc": cube.Definition.Model}
	return a.print(result, func(w io.Writer) {
		facts := [][]string{{"cube", cube.Name}, {"status", string(cube.Instance.Status)}, {"model", cube.Model.Name},
			{"tables", strings.Join(cube.Definition.Model.TableNames(), ", ")}, {"cuboids", fmt.Sprint(len(cube.Cuboids.IDs))}}
		if p := cube.Model.Partition; p != nil {
			facts = append(facts, []string{"partition", p.Date.ID + " " + string(p.DateFormat)})
		}
		if filter := cube.Definition.Model.Filter; filter != "" {
			facts = append(facts, []string{"filter", filter})
		}
		dimensions := [][]string{{"DIMENSION", "TYPE", "ENCODING"}}
		for _, k := range cube.RowKey {
			encoding := k.Encoding.String()
			if k.ShardBy {
				encoding += ", shard by"
			}
			dimensions = append(dimensions, []string{k.ID, k.Type.String(), encoding})
		}
		for _, d := range cube.Derived {
			dimensions = append(dimensions, []string{d.ID, d.Type.String(), "derived"})
		}
		measures := [][]string{{"MEASURE", "FUNCTION", "TYPE"}}
		for _, m := range cube.Desc.Measures {
			var parameters []string
			for p := m.Function.Parameter; p != nil; p = p.Next {
				parameters = append(parameters, string(p.Value))
			}
			measures = append(measures, []string{m.Name, m.Function.Expression + "(" + strings.Join(parameters, ", ") + ")", m.Function.ReturnType})
		}
		for _, rows := range [][][]string{facts, dimensions, measures} {
			writeColumns(w, rows)
			fmt.Fprintln(w)
		}
		writeSegments(w, cube.Instance.Segments)
	})
}

func newSegments(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "segments CUBE",
		Short:   "List a cube's segments, and the gaps between them",
		Long:    "List a cube's segments, and the gaps between them or within a forced merge. With --json, the result is an array of Kylin's segment objects.",
		Example: "  kylin-go segments sales",
		RunE: a.inHome(func(ctx context.Context, h *home.Home, args []string) error {
			store, err := h.Store(ctx)
			if err != nil {
				return err
			}
			cube, err := metadata.ReadCube(ctx, store, args[0])
			if err != nil {
				return err
			}
			return a.print(append([]*metadata.Segment{}, cube.Segments...), func(w io.Writer) {
				writeSegments(w, cube.Segments)
				for _, gap := range cube.Holes() {
					fmt.Fprintln(w, "gap:", gap)
				}
			})
		}),
	}
}

func writeSegments(w io.Writer, segments []*metadata.Segment) {
	if len(segments) == 0 {
		fmt.Fprintln(w, "no segments")
		return
	}
	rows := [][]string{{"SEGMENT", "STATUS", "RANGE", "SOURCE ROWS", "SIZE", "REGIONS", "TABLE", "BUILT BY"}}
	for _, s := range segments {
		rows = append(rows, []string{s.Name, string(s.Status), s.Range().String(), humanize.Comma(s.InputRecords),
			size(s.SizeKB << 10), fmt.Sprint(s.TotalShards), s.Table, job.Builder(s)})
	}
	writeColumns(w, rows)
}

func newCheckJoins(a *app) *cobra.Command {
	cmd := a.cubeCommand("check-joins CUBE", "Add the record of dropped and multiplied rows to segments that lack it", "sales", a.checkJoins)
	cmd.Long = `Read the source again for each segment that has no record of the rows that its joins dropped or
multiplied, such as one that Kylin built, and record that. Queries need it to leave a join out.

The exit code is 3 if the source no longer gives what a segment was built from.`
	return cmd
}

func (a *app) checkJoins(ctx context.Context, h *home.Home, args []string) error {
	checks, err := build.CheckJoins(ctx, h, args[0], a.progress())
	if err != nil {
		return err
	}
	var failures []error
	for _, c := range checks {
		if c.Joins == nil {
			failures = append(failures, fault.Invalid("segment %s: %s; run `%s`", c.Segment, c.Problem, c.Refresh))
		}
	}
	err = a.print(append([]build.JoinCheck{}, checks...), func(w io.Writer) {
		if len(checks) == 0 {
			fmt.Fprintf(w, "Every segment of cube %s has a record of its joins.\n", args[0])
		}
		for _, c := range checks {
			fmt.Fprintf(w, "%s  %s\n", c.Segment, describeJoins(c.Joins))
			if c.Assumed != nil {
				fmt.Fprintf(w, "  assumed for %s, which may have gained keys since; `%s` would tell\n", strings.Join(c.Assumed, ", "), c.Refresh)
			}
		}
	})
	return errors.Join(append(failures, err)...)
}

func describeJoins(r *metadata.JoinRecord) string {
	if r == nil {
		return "source changed"
	}
	parts := lists.Map(r.Unmatched, func(set []string) string { return "rows without a partner in " + strings.Join(set, " and ") })
	for _, alias := range r.Multiplied {
		parts = append(parts, "rows with several partners in "+alias)
	}
	return cmp.Or(strings.Join(parts, "; "), "every row has one partner in each table")
}
