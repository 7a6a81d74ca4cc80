package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/magiconair/properties"
	"github.com/spf13/cobra"

	"kylin-go/app/build"
	"kylin-go/app/home"
	"kylin-go/app/lifecycle/job"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/progress"
)

// A jobRunner runs a build, a merge or a sync, and prints its summary.
type jobRunner struct {
	*app
	newJob              func(context.Context, *home.Home, build.Request, *progress.Tracker) (*build.Job, error)
	request             build.Request
	from, to            timeFlag
	output, metricsFile string
}

// attach makes cmd run the job, and adds the flags that all jobs share.
func (r *jobRunner) attach(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&r.output, "output", "text", "the `form` of the summary: text, json, or properties for Oozie's capture-output")
	cmd.Flags().StringVar(&r.metricsFile, "metrics-file", "", "write the job's figures to this `file`, in Prometheus's text format")
	cmd.RunE = r.run
	return cmd
}

func (r *jobRunner) run(cmd *cobra.Command, args []string) error {
	ctx, request := cmd.Context(), r.request
	request.Cube = args[0]
	request.From, request.To = r.from.Time, r.to.Time
	text := writeSummary
	if cmd.Name() == "sync" {
		text = func(w io.Writer, r job.Record) { writeSync(w, r, request.DryRun) }
	}
	switch {
	case r.output == "json":
		r.json = true
	case r.output == "properties" && !r.json:
		text = writeProperties
	case r.output != "text":
		return fault.Usage("--output %s: use text, json or properties, and the last without --json", r.output)
	}
	h, err := r.open()
	if err != nil {
		return err
	}
	useHugePages(h.Memory().Total())
	tracker := r.progress()
	record := job.Record{Cube: request.Cube, Status: job.Failed, Started: time.Now()}
	j, err := r.newJob(ctx, h, request, tracker)
	if err == nil {
		err = j.Run(ctx)
		record = j.Record()
	}
	if r.metricsFile != "" && !request.DryRun {
		if err := h.FS.WriteFile(context.WithoutCancel(ctx), r.metricsFile, metrics(record)); err != nil {
			tracker.Warnf("--metrics-file: %v", err)
		}
	}
	if j == nil || err != nil && !r.json {
		return err
	}
	record.CuboidRows, record.CuboidBytes = nil, nil // `stats` shows them
	err = cmp.Or(err, r.print(record, func(w io.Writer) { text(w, record) }))
	if c := record.DryRun; err == nil && c != nil && c.Segment != "" && !c.Equal {
		return fault.Invalid("the dry run differs from segment %s; if the source is right, --refresh replaces the segment", c.Segment)
	}
	return err
}

func writeSummary(w io.Writer, r job.Record) {
	name := r.Cube + "[" + r.Segment + "]"
	if r.Status == job.Skipped {
		fmt.Fprintf(w, "%s is READY already\n", name)
		return
	}
	figures := fmt.Sprintf("%s, %s, %s, %s, in %.2f s",
		english.Plural(int(r.InputRows), "source row", ""), english.Plural(r.Cuboids, "cuboid", ""), english.Plural(int(r.Rows), "cube row", ""), size(r.Bytes), r.Seconds)
	if r.DryRun == nil {
		fmt.Fprintf(w, "%s is READY: %s\n", name, figures)
		return
	}
	fmt.Fprintf(w, "Dry run of %s, not published: %s\n", name, figures)
	switch {
	case r.DryRun.Segment == "":
		fmt.Fprintln(w, "No stored segment has exactly this range, so nothing was compared.")
	case r.DryRun.Equal:
		fmt.Fprintln(w, "The result equals the stored segment.")
	default:
		fmt.Fprintf(w, "The result differs from the stored segment:\n  %s\n", strings.Join(r.DryRun.Differences, "\n  "))
	}
	for _, note := range r.DryRun.Unchecked {
		fmt.Fprintln(w, "Not compared:", note)
	}
}

// writeProperties keeps to single figures, since Oozie captures at most 2 KB.
func writeProperties(w io.Writer, r job.Record) {
	p := properties.NewProperties()
	p.DisableExpansion = true
	p.WriteSeparator = "="
	set := func(key string, value any) { _ = p.SetValue(key, value) } // only expansion can fail
	set("job_id", r.ID)
	set("kind", r.Kind)
	set("cube", r.Cube)
	set("status", r.Status)
	set("published", r.Published)
	set("segment", r.Segment)
	set("segment_uuid", r.SegmentUUID)
	set("table", r.Table)
	if !r.To.IsZero() {
		set("from", r.From.Format(time.RFC3339))
		set("to", r.To.Format(time.RFC3339))
	}
	set("input_rows", r.InputRows)
	set("cuboids", r.Cuboids)
	set("rows", r.Rows)
	set("bytes", r.Bytes)
	set("seconds", r.Seconds)
	set("warnings", len(r.Warnings))
	_, _ = p.Write(w, properties.ISO_8859_1)
}

// metrics renders a job in Prometheus's text format, for node_exporter's textfile collector.
func metrics(r job.Record) []byte {
	var out bytes.Buffer
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	header := func(name, help string) {
		fmt.Fprintf(&out, "# HELP kylin_go_job_%s %s\n# TYPE kylin_go_job_%[1]s gauge\n", name, help)
	}
	sample := func(name, labels string, value float64) {
		fmt.Fprintf(&out, "kylin_go_job_%s{cube=\"%s\"%s} %s\n", name, escape(r.Cube), labels, strconv.FormatFloat(value, 'f', -1, 64))
	}
	gauge := func(name, help string, value float64) {
		header(name, help)
		sample(name, "", value)
	}
	truth := map[bool]float64{true: 1}
	gauge("success", "Whether the job succeeded or had nothing to do.", truth[r.Status == job.Finished || r.Status == job.Skipped])
	gauge("published", "Whether the job published a segment.", truth[r.Published])
	gauge("start_time_seconds", "When the job began.", float64(r.Started.Unix()))
	gauge("duration_seconds", "How long the job took.", r.Seconds)
	gauge("input_rows", "Rows of the flat table.", float64(r.InputRows))
	gauge("cube_rows", "Rows written, in all cuboids.", float64(r.Rows))
	gauge("stored_bytes", "Bytes of HFiles written.", float64(r.Bytes))
	gauge("warnings", "Warnings given.", float64(len(r.Warnings)))
	seconds := map[string]float64{}
	for _, step := range r.Steps {
		seconds[step.Name] += step.Seconds
	}
	header("step_duration_seconds", "How long each step took. Some overlap.")
	for _, name := range slices.Sorted(maps.Keys(seconds)) {
		sample("step_duration_seconds", `,step="`+escape(name)+`"`, seconds[name])
	}
	return out.Bytes()
}
