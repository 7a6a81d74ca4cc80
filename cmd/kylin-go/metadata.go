package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"kylin-go/app/home"
	"kylin-go/app/lifecycle"
	"kylin-go/app/lifecycle/backup"
	"kylin-go/app/lifecycle/notify"
	"kylin-go/internal/base/fault"
	"kylin-go/metadata/dirstore"
)

func newMetadata(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "metadata",
		Short:   "Back up, restore or repair the metadata",
		Example: "  kylin-go metadata backup /backups/2024-01-31",
	}
	cmd.AddCommand(
		newMetadataCopy(a, "backup", "Copy the metadata and the global dictionaries to a folder"),
		newMetadataCopy(a, "restore", "Copy a backup, kylin-go's or Kylin's, into the metadata store"),
		newMetadataRemove(a))
	return cmd
}

func newMetadataRemove(a *app) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:     "remove PATH",
		Short:   "Delete a damaged metadata file, so that it can be written again",
		Example: "  kylin-go metadata remove /model_desc/sales.json --yes",
		RunE: a.inHome(func(ctx context.Context, h *home.Home, args []string) error {
			if err := lifecycle.RemoveDamaged(ctx, h, args[0], yes); err != nil {
				return err
			}
			return a.print(map[string]any{"path": args[0], "deleted": yes}, func(w io.Writer) {
				if yes {
					fmt.Fprintf(w, "Deleted %s.\n", args[0])
				} else {
					fmt.Fprintf(w, "Nothing was deleted. Pass --yes to delete the damaged %s.\n", args[0])
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "delete; without it, only check that the file is damaged")
	return cmd
}

func newMetadataCopy(a *app, verb, short string) *cobra.Command {
	var force, keep, dropLost bool
	cmd := &cobra.Command{
		Use:   verb + " DIR",
		Short: short,
		Long: short + ".\n\nThe folder has Kylin's directory form, and no cube rows. Nothing is deleted. If the target\n" +
			"has anything newer, nothing is copied unless a flag says what to do.",
		Example: "  kylin-go metadata " + verb + " /backups/2024-01-31",
		RunE: a.inHome(func(ctx context.Context, h *home.Home, args []string) error {
			policy := backup.Refuse
			switch {
			case force && keep:
				return fault.Usage("pass --force or --keep-newer, not both")
			case force:
				policy = backup.Overwrite
			case keep:
				policy = backup.Keep
			}
			if info, err := os.Stat(args[0]); err == nil && !info.IsDir() || err != nil && verb == "restore" {
				return fault.Usage("%s is not a folder", args[0])
			}
			store, err := h.Store(ctx)
			if err != nil {
				return err
			}
			from, to := backup.Place{Store: store, WorkDir: h.WorkDir()}, backup.Place{Store: dirstore.New(args[0]), WorkDir: args[0]}
			if verb == "restore" {
				from, to = to, from
				to.Tables = h.Tables
			} else if err := backup.CheckFolder(args[0], h.MetadataDir()); err != nil {
				return err
			}
			report, err := backup.Copy(ctx, from, to, backup.Options{FS: h.FS, Policy: policy, DropLost: dropLost})
			if err != nil {
				return err
			}
			if verb == "restore" { // even if nothing was copied: the last run may have failed here
				if err := notify.All(ctx, h); err != nil {
					return err
				}
			}
			return a.print(report, func(w io.Writer) { printCopy(w, report, force, dropLost) })
		}),
	}
	cmd.Flags().BoolVar(&keep, "keep-newer", false, "leave what is newer in the target, and copy the rest")
	cmd.Flags().BoolVar(&force, "force", false, "overwrite what is newer in the target; a cube loses the segments built since")
	if verb == "restore" {
		cmd.Flags().BoolVar(&dropLost, "without-lost-segments", false, "leave out the segments whose tables have been deleted since the backup")
	}
	return cmd
}

func printCopy(w io.Writer, report backup.Report, forced, dropLost bool) {
	outcome := "kept"
	if forced {
		outcome = "overwrote"
	}
	for _, path := range report.Newer {
		fmt.Fprintf(w, "%s the newer %s\n", outcome, path)
	}
	for _, name := range report.Lost {
		if dropLost {
			fmt.Fprintf(w, "left out %s, whose table is gone\n", name)
		} else {
			fmt.Fprintf(w, "%s has no table here; copy that, or build its range again\n", name)
		}
	}
	fmt.Fprintf(w, "copied %d resources and %d global dictionary versions; %d were the same\n", report.Copied, report.Dictionaries, report.Unchanged)
}
