package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"kylin-go/app/home/settings"
	"kylin-go/test/testenv"
)

var update = flag.Bool("update", false, "rewrite docs/commands.md and docs/settings.md")

const (
	regenerate = "go test ./cmd/kylin-go -run TestManual -update"
	generated  = "<!-- Generated from the code: " + regenerate + " -->\n"
)

func TestManual(t *testing.T) {
	for name, want := range map[string]string{"commands.md": commandsPage(), "settings.md": settingsPage()} {
		path := testenv.Root("docs", name)
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("docs/%s is not what the code says; run: %s", name, regenerate)
		}
	}
}

func visible(cmd *cobra.Command) (all []*cobra.Command) {
	for _, child := range cmd.Commands() {
		if !child.Hidden {
			all = append(append(all, child), visible(child)...)
		}
	}
	return all
}

func quietRoot() *cobra.Command { return newRoot(&app{stdout: io.Discard, stderr: io.Discard}) }

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range visible(quietRoot()) {
		if cmd.Short == "" || !strings.Contains(cmd.Example, "kylin-go ") {
			t.Errorf("%s needs a summary and an example", cmd.CommandPath())
		}
	}
}

func cell(text string) string { return strings.ReplaceAll(text, "|", `\|`) }

func flagTable(flags *pflag.FlagSet) string {
	var rows string
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		if !strings.Contains(" false 0 [] 0s ", " "+f.DefValue+" ") && f.DefValue != "" {
			usage += " (default " + f.DefValue + ")"
		}
		rows += fmt.Sprintf("| `%s` | %s |\n", strings.TrimSpace("--"+f.Name+" "+strings.ToUpper(value)), cell(usage))
	})
	if rows == "" {
		return ""
	}
	return "| Flag | Meaning |\n|---|---|\n" + rows + "\n"
}

// ownFlags returns a command's flags, with those of its group but without the global ones.
func ownFlags(cmd *cobra.Command) *pflag.FlagSet {
	flags := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	flags.AddFlagSet(cmd.LocalFlags())
	if group := cmd.Parent(); group.HasParent() {
		flags.AddFlagSet(group.PersistentFlags())
	}
	return flags
}

func commandsPage() string {
	root := quietRoot()
	var page strings.Builder
	fmt.Fprintf(&page, "%s# Commands\n\n%s\n\n%s| Command | Does |\n|---|---|\n", generated, root.Long, flagTable(root.PersistentFlags()))
	var sections string
	for _, cmd := range visible(root) {
		// One section serves for every shell's completion.
		if cmd.Parent().Name() == "completion" || cmd.HasSubCommands() && cmd.Long == "" && cmd.Name() != "completion" {
			continue
		}
		name := strings.TrimPrefix(cmd.CommandPath(), "kylin-go ")
		fmt.Fprintf(&page, "| [`%s`](#%s) | %s |\n", name, strings.ReplaceAll(name, " ", "-"), cell(cmd.Short))
		about := cmd.Long
		if about == "" {
			about = cmd.Short + "."
		}
		sections += fmt.Sprintf("## %s\n\n`%s`\n\n%s\n\n%s```sh\n%s\n```\n\n", name, strings.TrimSuffix(cmd.UseLine(), " [flags]"),
			about, flagTable(ownFlags(cmd)), strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n")[1:])
	}
	return page.String() + "\n" + strings.TrimSuffix(sections, "\n")
}

func settingsPage() string {
	var ours, kylins string
	for _, d := range settings.All() {
		if d.Default != "" {
			d.Default = "`" + d.Default + "`"
		}
		row := fmt.Sprintf("| `%s` | %s | %s |\n", d.Name, d.Default, cell(d.Help))
		if strings.HasPrefix(d.Name, "kylin-go.") {
			ours += row
		} else {
			kylins += row
		}
	}
	const header = "| Setting | Default | Meaning |\n|---|---|---|\n"
	return generated + strings.ReplaceAll(`# Settings

Settings keep Kylin's names and precedence. From strongest to weakest:

1. ´--set key=value´
2. The cube's ´override_kylin_properties´, then its project's
3. The home's ´kylin.properties.override´, then its ´kylin.properties´
4. The default

A cube or project cannot override the settings that locate services or limit the process, such as ´kylin-go.memory´.
The files are Java properties in UTF-8, where ´${name}´ is another setting or an environment variable.
An empty value is unset. Relative paths start at the home. Units of size are powers of 1024.

An unknown key that begins ´kylin-go.´ is an error, and so is a misspelt one on the command line. Kylin's other settings may stay in the file.
Keys after ´kylin.source.hive.config-override.´ go to Hive, those after ´kylin.engine.mr.config-override.´ to YARN jobs, and those after ´kylin.engine.spark-conf.´ to Spark.

`, "´", "`") + "## kylin-go's\n\n" + header + ours + "\n## Kylin's\n\n" + header + kylins
}
