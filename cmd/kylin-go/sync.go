package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"kylin-go/app/build"
	"kylin-go/app/design/cubeyaml"
	"kylin-go/app/lifecycle/job"
	"kylin-go/metadata"
)

func newSync(a *app) *cobra.Command {
	r := &jobRunner{app: a, newJob: build.NewSync}
	cmd := &cobra.Command{
		Use:   "sync CUBE",
		Short: "Build what a cube lacks, and rebuild what has changed in its source",
		Long: `Make a cube match its source: build what is missing, holes included, and rebuild the segments whose facts have
changed. Then apply the cube's retention and automatic merges. With nothing to do, it changes nothing.

Segments whose source has expired are kept as they are. A changed lookup rebuilds nothing without --lookups.
It can be interrupted and run again, and ` + "`cube rollback`" + ` undoes it as one step.`,
		Example: `  kylin-go sync sales
  kylin-go sync sales --dry-run
  kylin-go sync sales --from 2023-01-01 --to 2024-01-01 --step 7d`,
	}
	flags := cmd.Flags()
	flags.Var(&r.from, "from", "the start of the range (default: the cube's start)")
	flags.Var(&r.to, "to", "the end of the range, exclusive (default: the start of today)")
	flags.Var(lengthFlag{&r.request.Step}, "step", "the length of new segments, such as 1h or 7d (default: 1d, or each gap whole if the source is not partitioned by date)")
	flags.BoolVar(&r.request.Lookups, "lookups", false, "also rebuild the segments that were built before a lookup changed")
	flags.BoolVar(&r.request.DryRun, "dry-run", false, "only say what it would do, and why")
	return r.attach(cmd)
}

// A lengthFlag is a length of time, as a cube's YAML writes it.
type lengthFlag struct{ *time.Duration }

func (f lengthFlag) Set(text string) error {
	ms, ok := cubeyaml.ParseLength(text)
	if !ok || ms <= 0 || ms > 36500*metadata.Day {
		return errors.New("write a whole number of w, d, h or min, such as 7d")
	}
	*f.Duration = time.Duration(ms) * time.Millisecond
	return nil
}

func (lengthFlag) String() string { return "" }
func (lengthFlag) Type() string   { return "length" }

func writeSync(w io.Writer, r job.Record, dryRun bool) {
	verbs := map[job.Verb]int{}
	for _, a := range r.Actions {
		verbs[a.Verb]++
	}
	// A sync that does anything has told its plan on stderr.
	if !r.Published {
		for _, a := range job.JoinActions(r.Actions) {
			fmt.Fprintln(w, a)
		}
	}
	switch {
	case r.Published:
		fmt.Fprintf(w, "%s is in sync: built %s and rebuilt %d, from %s source rows, in %.2f s\n",
			r.Cube, english.Plural(verbs[job.Add], "segment", ""), verbs[job.Replace], humanize.Comma(r.InputRows), r.Seconds)
	case dryRun && verbs[job.Add]+verbs[job.Replace] > 0:
		fmt.Fprintf(w, "Nothing was changed. A sync would build %s and rebuild %d.\n", english.Plural(verbs[job.Add], "segment", ""), verbs[job.Replace])
	default:
		fmt.Fprintf(w, "%s has nothing to build\n", r.Cube)
	}
}
