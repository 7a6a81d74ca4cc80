package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"kylin-go/app/build"
	"kylin-go/app/build/source"
	"kylin-go/app/home"
	"kylin-go/app/segment"
	"kylin-go/app/segment/dump"
	"kylin-go/app/segment/verify"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/base/progress"
	"kylin-go/metadata"
)

func newVerify(a *app) *cobra.Command {
	var from, to timeFlag
	var storedOnly bool
	cmd := &cobra.Command{
		Use:   "verify CUBE",
		Short: "Check stored cuboids against each other and the source",
		Long: `Check a cube's segments, whether Kylin or kylin-go built them: their dictionaries and snapshots,
file checksums, key order and shards, each cuboid against its parent, and the base cuboid against
the source as it is now.

A segment is "ok", "damaged", or sound but its "source changed". Unless all are ok, the exit code is 3.`,
		Example: "  kylin-go verify sales\n  kylin-go verify sales --from 2024-01-01 --to 2024-01-02 --json",
	}
	cmd.Flags().Var(&from, "from", "check only segments that end after this time")
	cmd.Flags().Var(&to, "to", "check only segments that start before this time")
	cmd.Flags().BoolVar(&storedOnly, "no-source", false, "do not read the source, for instance because it has expired")
	cmd.RunE = a.inHome(func(ctx context.Context, h *home.Home, args []string) error {
		span, err := rangeOf(from, to)
		if err != nil {
			return err
		}
		readers, s, err := segment.OpenReady(ctx, h, args[0])
		if err != nil {
			return err
		}
		readers = slices.DeleteFunc(readers, func(r *segment.Reader) bool { return !r.Segment.Range().Overlaps(span) })
		if len(readers) == 0 {
			return fault.Invalid("cube %s has no READY segment in %s: see `kylin-go segments %[1]s`", args[0], span)
		}
		tracker, verifier := a.progress(), verify.Verifier{Home: h, Settings: s}
		results := make([]verify.Result, len(readers))
		check := func(i int, open source.Opener) error {
			r := readers[i]
			readers[i] = nil // So that its dictionaries are freed.
			err := tracker.Run("Verify "+r.Segment.Name, func(step *progress.Step) (err error) {
				results[i], err = verifier.Segment(ctx, r, open, build.SourceFingerprint(r.Segment))
				step.Notef("%s", results[i].Verdict)
				return err
			})
			if err != nil {
				return fmt.Errorf("verify %s: %w", r, err)
			}
			return nil
		}
		if storedOnly {
			for i := 0; i < len(readers) && err == nil; i++ {
				err = check(i, nil)
			}
		} else {
			err = source.EachRange(ctx, h, readers[0].Cube, s, lists.Map(readers, func(r *segment.Reader) metadata.Range { return r.Segment.Range() }), check)
		}
		if err != nil {
			return err
		}
		return cmp.Or(a.print(results, func(w io.Writer) { printVerdicts(w, results) }), verdictError(args[0], results))
	})
	return cmd
}

func printVerdicts(w io.Writer, results []verify.Result) {
	const mostProblems = 20
	for _, r := range results {
		fmt.Fprintf(w, "%s  %s", r.Segment, r.Verdict)
		if r.Verdict == verify.Sound {
			fmt.Fprintf(w, "  (%s, %s)", english.Plural(r.Cuboids, "cuboid", ""), english.Plural(int(r.Rows), "row", ""))
		}
		fmt.Fprintln(w)
		for _, p := range r.Problems[:min(len(r.Problems), mostProblems)] {
			fmt.Fprintf(w, "  %s\n", p)
		}
		if more := len(r.Problems) - mostProblems; more > 0 {
			fmt.Fprintf(w, "  and %d more, which --json lists\n", more)
		}
		for _, note := range r.Unchecked {
			fmt.Fprintf(w, "  not compared: %s\n", note)
		}
	}
}

func verdictError(cube string, results []verify.Result) error {
	var faulty []string
	for _, r := range results {
		if r.Verdict != verify.Sound {
			faulty = append(faulty, fmt.Sprintf("%s (%s)", r.Segment, r.Verdict))
		}
	}
	if len(faulty) == 0 {
		return nil
	}
	return fault.Invalid("cube %s is not right in %s; to build a segment again, run `kylin-go build %[1]s --refresh` with its --from and --to",
		cube, strings.Join(faulty, ", "))
}

func newDump(a *app) *cobra.Command {
	var hex, summary bool
	var name string
	cmd := &cobra.Command{
		Use:   "dump CUBE",
		Short: "Print every stored row, or a checksum per cuboid",
		Long: `Print a cube's rows as tab-separated text, in order of cuboid and key, whether Kylin or kylin-go built them.

A line has the cuboid's id, each row key column and each measure. A column that the cuboid lacks
is *, NULL is \N, and dates and times are milliseconds. If there are several segments, a line that
begins with #segment precedes each. With --json, the result is an array of lines, each an array of fields.`,
		Example: "  kylin-go dump sales | head\n  kylin-go dump sales --summary --segment 20240101000000_20240102000000",
	}
	cmd.Flags().BoolVar(&hex, "hex", false, "print the stored bytes")
	cmd.Flags().BoolVar(&summary, "summary", false, "print each cuboid's row count, and checksums of its keys and of each measure")
	cmd.Flags().StringVar(&name, "segment", "", "print only the segment of this `name`")
	cmd.RunE = a.inHome(func(ctx context.Context, h *home.Home, args []string) error {
		form := dump.Values
		switch {
		case hex && summary:
			return fault.Usage("give --hex or --summary, not both")
		case hex:
			form = dump.Hex
		case summary:
			form = dump.Summary
		}
		readers, _, err := segment.OpenReady(ctx, h, args[0])
		if err != nil {
			return err
		}
		readers = slices.DeleteFunc(readers, func(r *segment.Reader) bool { return name != "" && r.Segment.Name != name })
		if len(readers) == 0 {
			return fault.Invalid("cube %s has no READY segment %s: see `kylin-go segments %[1]s`", args[0], name)
		}
		out := bufio.NewWriter(a.stdout)
		var w io.Writer = out
		a.printed = true
		if a.json {
			w = &jsonLines{out, `[["`}
		}
		for i := 0; i < len(readers) && err == nil; i++ {
			if len(readers) > 1 {
				fmt.Fprintf(w, "#segment\t%s\n", readers[i].Segment.Name)
			}
			err = dump.Write(ctx, w, readers[i], form, h.Workers())
			readers[i] = nil // Frees its dictionaries.
		}
		if a.json {
			fmt.Fprintln(out, "]")
		}
		return cmp.Or(err, out.Flush())
	})
	return cmd
}

// jsonLines turns tab-separated lines into the elements of a JSON array. Each write must end with a whole character.
type jsonLines struct {
	w      io.Writer
	before string // what comes before the next text
}

func (j *jsonLines) Write(text []byte) (int, error) {
	var out []byte
	for rest := text; len(rest) > 0; {
		end := bytes.IndexAny(rest, "\t\n")
		if end < 0 {
			end = len(rest)
		}
		quoted, _ := json.Marshal(string(rest[:end])) // A string cannot fail.
		out, j.before = append(append(out, j.before...), quoted[1:len(quoted)-1]...), ""
		if end < len(rest) && rest[end] == '\t' {
			j.before = `","`
		} else if end < len(rest) {
			out, j.before = append(out, `"]`...), ",\n[\""
		}
		rest = rest[min(end+1, len(rest)):]
	}
	if _, err := j.w.Write(out); err != nil {
		return 0, err
	}
	return len(text), nil
}
