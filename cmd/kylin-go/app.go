package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"kylin-go/app/home"
	"kylin-go/app/home/settings"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/progress"
	"kylin-go/metadata"
)

// app is what every command shares: the global flags, the streams and the home.
type app struct {
	stdout, stderr io.Writer
	dir            string
	sets           []string
	json           bool
	logFormat      string

	brief   bool // the command often takes only milliseconds
	started bool // the command line was understood
	printed bool // stdout has its JSON value
	closers []func() error
	tracker atomic.Pointer[progress.Tracker] // the latest
}

// open opens the home. It is closed when the command ends.
func (a *app) open() (*home.Home, error) {
	h, err := home.Open(a.dir, a.sets)
	if err != nil {
		return nil, err
	}
	a.onExit(h.Close)
	limitProcess(h, a.brief)
	return h, nil
}

// inHome returns a cobra RunE that opens the home for run.
func (a *app) inHome(run func(ctx context.Context, h *home.Home, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		h, err := a.open()
		if err != nil {
			return err
		}
		return run(cmd.Context(), h, args)
	}
}

// progress returns a tracker that writes to stderr. It is closed when the command ends.
func (a *app) progress() *progress.Tracker {
	t := a.newTracker()
	a.tracker.Store(t)
	a.onExit(func() error {
		t.Close()
		return nil
	})
	return t
}

func (a *app) newTracker() *progress.Tracker {
	format := progress.Plain
	if a.logFormat == "json" {
		format = progress.JSON
	} else if f, ok := a.stderr.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" {
		format = progress.Bars
	}
	return progress.New(a.stderr, format)
}

// report prints a line of progress, between the steps if the command has any. It is safe for concurrent use.
func (a *app) report(line string) {
	t := a.tracker.Load()
	if t == nil {
		t = a.newTracker()
		defer t.Close()
	}
	t.Infof("%s", line)
}

// onCube returns a cobra RunE that loads the cube that the first argument names, with its settings.
func (a *app) onCube(run func(context.Context, *home.Home, *metadata.Cube, *settings.Settings) error) func(*cobra.Command, []string) error {
	return a.inHome(func(ctx context.Context, h *home.Home, args []string) error {
		cube, s, err := h.Cube(ctx, args[0])
		if err != nil {
			return err
		}
		return run(ctx, h, cube, s)
	})
}

// print writes a command's result: value under --json, and otherwise whatever text writes.
// Its writer keeps the first error, so text need not check each write.
func (a *app) print(value any, text func(w io.Writer)) error {
	a.printed = true
	w := bufio.NewWriter(a.stdout)
	if a.json {
		enc := json.NewEncoder(w)
		enc.SetEscapeHTML(false)
		enc.SetIndent("", "  ")
		if err := enc.Encode(value); err != nil {
			return err
		}
	} else {
		text(w)
	}
	return w.Flush()
}

func (a *app) onExit(f func() error) { a.closers = append(a.closers, f) }

func (a *app) close() error {
	var errs []error
	for _, f := range slices.Backward(a.closers) {
		errs = append(errs, f())
	}
	return errors.Join(errs...)
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// writeColumns aligns rows of short texts.
func writeColumns(w io.Writer, rows [][]string) {
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(aligned, strings.Join(row, "\t"))
	}
	aligned.Flush()
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

// timeFlag is the value of --from or --to. Its time is zero until the flag is given.
type timeFlag struct{ time.Time }

func (f *timeFlag) Set(text string) (err error) {
	f.Time, err = metadata.ParseTime(text)
	return err
}

func (f *timeFlag) String() string {
	if f.IsZero() {
		return ""
	}
	return f.Format(time.RFC3339)
}

func (*timeFlag) Type() string { return "time" }

// rangeOf returns the range between two optional bounds.
func rangeOf(from, to timeFlag) (metadata.Range, error) {
	span := metadata.FullRange()
	if !from.IsZero() {
		span.Start = from.UnixMilli()
	}
	if !to.IsZero() {
		span.End = to.UnixMilli()
	}
	if span.Start >= span.End {
		return span, fault.Usage("the range %s is empty: --to is not part of it, so one day is --from that day --to the next", span)
	}
	return span, nil
}
