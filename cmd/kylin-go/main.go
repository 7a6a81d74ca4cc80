// Command kylin-go builds Apache Kylin cubes.
//
// This package holds flags, printing and exit codes, and no logic.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/retry"
)

// The exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInvalid     = 3
	exitLater       = 75
	exitInterrupted = 130
)

// cleanupTime is how long a command may take to end after a signal.
const cleanupTime = 9 * time.Second

func main() {
	// A second signal does not end the process sooner, since timeout(1) and schedulers signal both it and its group.
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, _ := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, func() {
		time.Sleep(cleanupTime)
		os.Exit(exitInterrupted)
	})
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{stdout: stdout, stderr: stderr}
	root := newRoot(a)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(retry.WithReporter(ctx, a.report))
	if err != nil && !a.started {
		err = fault.Usage("%w\nSee '%s --help'", err, cmd.CommandPath())
	}
	if err = errors.Join(err, a.close()); err == nil {
		return 0
	}
	code := exitCode(err)
	if ctx.Err() != nil {
		code = exitInterrupted
		err = errors.New("interrupted")
	}
	if a.logFormat == "json" {
		slog.New(slog.NewJSONHandler(stderr, nil)).Error(err.Error(), "exit_code", code)
	} else {
		_, _ = fmt.Fprintln(stderr, "kylin-go:", err)
	}
	if a.json && !a.printed {
		_ = a.print(map[string]any{"error": err.Error(), "exit_code": code}, nil) // stderr has it too
	}
	return code
}

func exitCode(err error) int {
	switch {
	case errors.Is(err, fault.ErrUsage):
		return exitUsage
	case errors.Is(err, fault.ErrInvalid):
		return exitInvalid
	case errors.Is(err, fault.ErrLater):
		return exitLater
	}
	return exitFailed
}

func newRoot(a *app) *cobra.Command {
	var cpuProfile string
	build := thisBuild()
	root := &cobra.Command{
		Use:   "kylin-go",
		Short: "Build Apache Kylin cubes, from Hive to HBase or in a local folder",
		Long: `kylin-go builds Apache Kylin cubes, from Hive to HBase or in a local folder.

Results go to stdout and progress to stderr. Exit codes: 0 done, or already done; 1 failed;
2 wrong usage; 3 the cube, the data or the SQL must be fixed; 75 try again later; 130 interrupted.`,
		Example: `  kylin-go demo
  kylin-go --home /srv/cubes build sales --from 2024-01-31 --to 2024-02-01`,
		Version:       build.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			// Cobra checks these after this hook, too late to count as wrong usage.
			if err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
				return err
			}
			if a.logFormat != "plain" && a.logFormat != "json" {
				return fmt.Errorf("--log-format %s: use plain or json", a.logFormat)
			}
			a.dir = cmp.Or(a.dir, os.Getenv("KYLIN_GO_HOME"), ".")
			a.started = true
			return a.profile(cpuProfile)
		},
	}
	root.SetVersionTemplate(build.String())
	root.Flags().Bool("version", false, "print the version") // without cobra's -v, which people take for verbose
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	flags.StringVar(&a.dir, "home", "", "the `folder` with kylin.properties and, without a cluster, the data (default $KYLIN_GO_HOME, or .)")
	flags.StringArrayVar(&a.sets, "set", nil, "a setting, as `key=value`, that overrides all others; may be repeated")
	flags.BoolVar(&a.json, "json", false, "print the result as one JSON value")
	flags.StringVar(&a.logFormat, "log-format", "plain", "the `form` of progress and errors on stderr: plain or json")
	flags.StringVar(&cpuProfile, "cpu-profile", "", "write a CPU profile to this file")
	flags.Lookup("cpu-profile").Hidden = true
	root.AddCommand(newDemo(a), newDoctor(a), newTable(a), newApply(a), newExport(a), newPlan(a), newFlatTable(a))
	root.AddCommand(newSync(a), newBuild(a), newMerge(a), newJobs(a), newTask(a), newQuery(a), newServe(a), newVersion(a))
	root.AddCommand(newCube(a), newSegments(a), newStats(a), newVerify(a), newDump(a), newCleanup(a), newMetadata(a))
	a.addUsageHelp(root)
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(kylin-go completion bash)"
		for _, shell := range completion.Commands() {
			shell.Example = "  kylin-go completion " + shell.Name()
		}
	}
	return root
}

func (a *app) profile(path string) error {
	if path == "" {
		return nil
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	a.onExit(func() error {
		pprof.StopCPUProfile()
		return f.Close()
	})
	return pprof.StartCPUProfile(f)
}

// version is set by the release script. Other builds have what Go records from the checkout.
var version string

func newVersion(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  kylin-go version",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return a.print(thisBuild(), func(w io.Writer) { fmt.Fprint(w, thisBuild()) })
		},
	}
}

type buildInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisBuild() buildInfo {
	recorded := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = info.Main.Version
	}
	return buildInfo{cmp.Or(version, recorded, "unknown"), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}

func (b buildInfo) String() string {
	return fmt.Sprintf("kylin-go %s (%s, %s)\n", b.Version, b.Go, b.Platform)
}
