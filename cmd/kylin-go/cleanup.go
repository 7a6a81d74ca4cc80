package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"kylin-go/app/home"
	"kylin-go/app/lifecycle"
)

func newCleanup(a *app) *cobra.Command {
	var remove bool
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "List, or delete, storage that no segment uses any more",
		Long: `List the tables, job folders, dictionaries, snapshots, statistics and old job records that no segment uses.

It leaves alone whatever a running build uses, and whatever kylin-go did not make for this metadata.
What was replaced stays for kylin-go.cleanup.grace, since a query may still be reading it, and a rollback needs it.`,
		Example: "  kylin-go cleanup\n  kylin-go cleanup --delete",
		Args:    cobra.NoArgs,
		RunE: a.inHome(func(ctx context.Context, h *home.Home, _ []string) error {
			garbage, err := lifecycle.Cleanup(ctx, h, remove, a.progress())
			if garbage == nil {
				return err
			}
			return cmp.Or(err, a.print(garbage, func(w io.Writer) { writeGarbage(w, garbage, remove) }))
		}),
	}
	cmd.Flags().BoolVar(&remove, "delete", false, "delete; without it, only list")
	return cmd
}

func writeGarbage(w io.Writer, garbage []lifecycle.Garbage, removed bool) {
	if len(garbage) == 0 {
		fmt.Fprintln(w, "Nothing to clean up.")
		return
	}
	rows := [][]string{{"STATE", "KIND", "NAME"}}
	for _, g := range garbage {
		state := "unused"
		if g.Deleted {
			state = "deleted"
		} else if !g.KeptUntil.IsZero() {
			state = "kept until " + g.KeptUntil.Format(time.RFC3339)
		}
		rows = append(rows, []string{state, g.Kind, g.Name})
	}
	writeColumns(w, rows)
	if !removed {
		fmt.Fprintln(w, "Nothing was deleted. Pass --delete to delete what is unused.")
	}
}
