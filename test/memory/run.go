package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"kylin-go/internal/base/setting"
	"kylin-go/test/cost"
	"kylin-go/test/shapes"
)

// A condition is a limit in bytes and a number of workers. The zero condition leaves both to kylin-go.
type condition struct {
	limit   int64
	workers int
}

func (c condition) String() string {
	if c.limit == 0 {
		return "no limit"
	}
	return fmt.Sprintf("%s, %d workers", humanize.IBytes(uint64(c.limit)), c.workers)
}

// A step is one command.
type step struct {
	args  []string
	night int // whose lookups it sees
	// quiet is set where the output has times, names or estimates that differ between runs. Later steps show what it did.
	quiet bool
}

// A result is the worst of the steps that share a command.
type result struct {
	peak  int64 // of those that ran under the condition's own limit
	named int64 // the highest limit that a refusal named
	cpu   float64
}

// A run is one shape in its home.
type run struct {
	*shapes.Shape
	binary, home string
	finishLimit  int64    // if set, no command may refuse this limit or a higher one
	answers      []string // of each step, without a limit
}

// mustFinish lists the shapes that no command may refuse at finishLimit, times the scale.
var mustFinish = []string{"distinct", "month", "row-group", "top-n-skew"}

const finishLimit = 256 << 20

// namedLimit finds the limit in a refusal.
var namedLimit = regexp.MustCompile(`set kylin-go\.memory to (\d+MB) or more`)

// prepare writes the data, and the cube both as metadata and as YAML.
func (r *run) prepare(ctx context.Context, duckdb string) error {
	if err := r.WriteData(ctx, r.home, duckdb, 0); err != nil {
		return err
	}
	if err := r.Reset(ctx, r.home); err != nil {
		return err
	}
	yaml, _, err := cost.Of(r.command(ctx, condition{}, "export", shapes.Database))
	return errors.Join(err, os.WriteFile(filepath.Join(r.home, "cube.yaml"), []byte(yaml), 0o644))
}

func (r *run) command(ctx context.Context, c condition, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, r.binary, append([]string{"--home", r.home}, args...)...)
	if c.limit > 0 {
		cmd.Args = append(cmd.Args, "--set", fmt.Sprint("kylin-go.memory=", c.limit))
		cmd.Env = append(cmd.Environ(), fmt.Sprint("GOMAXPROCS=", c.workers))
	}
	return cmd
}

func (r *run) steps() []step {
	const cube = shapes.Database
	steps := []step{
		{args: []string{"apply", filepath.Join(r.home, "cube.yaml")}},
		{args: []string{"table", "load", cube + ".*"}},
		{args: []string{"plan", cube}},
	}
	first := 0
	if day, err := time.Parse(time.DateOnly, r.Day); err == nil { // The shape's own day, and the next.
		zero, _ := shapes.Night(0)
		start, _ := time.Parse(time.DateOnly, zero)
		first = int(day.Sub(start).Hours() / 24)
	}
	last := cmp.Or(r.Nights, 2) - 1
	start, end := shapes.Night(first)
	for night := range last + 1 {
		var from string
		from, end = shapes.Night(first + night)
		steps = append(steps, step{args: []string{"build", cube, "--from", from, "--to", end}, night: night, quiet: true})
	}
	add := func(quiet bool, args ...string) { steps = append(steps, step{args, last, quiet}) }
	add(true, "merge", cube, "--from", start, "--to", end, "--force")
	if slices.ContainsFunc(r.Tables, func(t shapes.Table) bool { return t.Nightly }) {
		add(true, "verify", cube, "--no-source")
	} else {
		add(true, "verify", cube)
	}
	if slices.ContainsFunc(r.Measures, func(m shapes.Measure) bool { return m.Function == "RAW" }) {
		add(false, "dump", cube) // It sorts RAW lists, which are stored in any order.
	} else {
		add(false, "dump", cube, "--summary")
	}
	for _, query := range append(r.Queries, r.totals()) {
		add(false, "query", query)
	}
	return steps
}

// totals is a query for the measures by the first dimension.
func (r *run) totals() string {
	items := []string{r.Dimensions[0].Column}
	for _, m := range r.Measures {
		switch m.Function {
		case "COUNT", "SUM", "MIN", "MAX":
			items = append(items, fmt.Sprintf("%s(%s)", m.Function, cmp.Or(m.Column, "*")))
		case "COUNT_DISTINCT":
			items = append(items, fmt.Sprintf("count(distinct %s)", m.Column))
		}
	}
	return fmt.Sprintf("select %s from %s group by 1 order by 1", strings.Join(items, ", "), shapes.Database)
}

// all runs the steps in an empty home. It goes on after too much memory or another answer, but not after a failure.
func (r *run) all(ctx context.Context, c condition) (results map[string]result, faults error) {
	results = map[string]result{}
	err := r.Reset(ctx, r.home)
	if err == nil && !r.Text { // Hive text has no header, so its tables cannot be loaded anew.
		err = shapes.Remove(r.home, "metadata")
	}
	if err != nil {
		return results, err
	}
	for i, s := range r.steps() {
		name := s.args[0]
		fail := func(format string, args ...any) {
			faults = errors.Join(faults, fmt.Errorf("%s, %s, %s: %s", r.Name, c, name, fmt.Sprintf(format, args...)))
		}
		res := results[name]
		answer, err := r.step(ctx, c, s, &res, fail)
		results[name] = res
		switch {
		case err != nil:
			fail("%v", err)
			return results, faults
		case c.limit == 0:
			r.answers = append(r.answers, answer)
		case !s.quiet && answer != r.answers[i]:
			fail("printed\n%s\nbut without a limit\n%s", answer, r.answers[i])
		}
	}
	return results, faults
}

// step runs a command, and once more if it is refused, with the limit that it named.
func (r *run) step(ctx context.Context, c condition, s step, res *result, fail func(string, ...any)) (string, error) {
	if err := r.BeginNight(r.home, s.night); err != nil {
		return "", err
	}
	for again := false; ; again = true {
		var stdout output
		var stderr bytes.Buffer
		cmd := r.command(ctx, c, s.args...)
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		err := cmd.Run()
		if cmd.ProcessState == nil {
			return "", err
		}
		used := cost.OfEnded(cmd.ProcessState)
		if res.cpu += used.CPUSeconds; !again {
			res.peak = max(res.peak, used.PeakBytes)
		}
		if c.limit > 0 && used.PeakBytes > c.limit+c.limit/4 {
			fail("held %d MiB under a limit of %d", used.PeakBytes>>20, c.limit>>20)
		}
		if err == nil {
			return stdout.String(), nil
		}
		message := stderr.String()[max(0, strings.LastIndex(stderr.String(), "kylin-go: ")):]
		found := namedLimit.FindStringSubmatch(message)
		if cmd.ProcessState.ExitCode() != 3 || found == nil || c.limit == 0 || again {
			return "", fmt.Errorf("at %s: %w: %.2000s%s", c, err, message, &stdout)
		}
		if r.finishLimit > 0 && c.limit >= r.finishLimit {
			fail("must finish, but said: %s", message)
		}
		if c.limit, err = setting.ParseSize(found[1]); err != nil {
			return "", err
		}
		res.named = max(res.named, c.limit)
	}
}

// An output keeps the start of a text and a checksum of all of it. This process must stay small, since its children's peaks start from its own.
type output struct {
	start []byte
	sum   uint32
}

func (o *output) Write(text []byte) (int, error) {
	o.start = append(o.start, text[:min(len(text), 2000-len(o.start))]...)
	o.sum = crc32.Update(o.sum, crc32.IEEETable, text)
	return len(text), nil
}

func (o *output) String() string { return fmt.Sprintf("%s(checksum %08x)", o.start, o.sum) }
