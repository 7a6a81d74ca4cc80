package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"kylin-go/internal/base/lists"
	"kylin-go/metadata"
)

const (
	// minRepeats is how many rows of a sample must repeat a column's values before it counts as determining another.
	minRepeats = 20
	// Columns of at most tinyColumn values are worth joining while they have at most tinyJoint keys together.
	tinyColumn = 10
	tinyJoint  = 50
)

// adviseGroups proposes joints and hierarchies among each group's free columns. No column is in two proposals.
func (a *adviser) adviseGroups() {
	together, before := a.Cube.Rules, len(a.advice)
	var yaml strings.Builder
	for index, group := range a.Cube.Rules.Groups {
		free := a.freeColumns(group)
		joints := a.oneToOne(&free)
		hierarchies := a.hierarchies(&free)
		hierarchies = append(hierarchies, calendars(&free)...)
		tiny := a.tinyJoints(&free)

		propose := func(kind, reason string, joints, hierarchies [][]*metadata.Column) {
			a.addRules(Advice{Kind: kind, Reason: reason, YAML: "groups:\n" + a.groupYAML(index, joints, hierarchies)},
				slices.Concat(slices.Concat(joints, hierarchies)...), a.withRules(a.Cube.Rules, index, joints, hierarchies))
		}
		for i, levels := range hierarchies {
			reason := "each of these determines the one before it"
			if !a.determines(levels[1], levels[0]) {
				reason = "by their names, each of these is a part of the one before it"
			}
			propose("hierarchy", reason, nil, hierarchies[i:i+1])
		}
		for i := range joints {
			propose("joint", "these are one to one, so each alone makes as many rows as all", joints[i:i+1], nil)
		}
		for i, columns := range tiny {
			propose("joint", "these have only "+english.Plural(a.keysInSample(columns...), "combination", ""), tiny[i:i+1], nil)
		}
		together = a.withRules(together, index, slices.Concat(joints, tiny), hierarchies)
		yaml.WriteString(a.groupYAML(index, slices.Concat(joints, tiny), hierarchies))
	}
	if len(a.advice) > before+1 {
		a.addRules(Advice{Kind: "together", Reason: "all of the hierarchies and joints above", YAML: "groups:\n" + yaml.String()}, nil, together)
	}
}

// freeColumns returns a group's columns that no rule binds, those with the most values first.
func (a *adviser) freeColumns(g metadata.Group) []*metadata.Column {
	free := a.Cube.KeyColumns(g.Free())
	slices.SortStableFunc(free, func(x, y *metadata.Column) int { return cmp.Compare(a.Cardinality(y), a.Cardinality(x)) })
	return free
}

func (a *adviser) keysInSample(some ...*metadata.Column) int {
	columns := a.Set(some...)
	if _, ok := a.inSample[columns]; !ok {
		a.inSample[columns] = a.DistinctInSample(columns)
	}
	return a.inSample[columns]
}

// determines reports whether rows with equal values of one column have equal values of another.
// Being wrong costs some queries time, and never changes an answer.
func (a *adviser) determines(one, other *metadata.Column) bool {
	values := a.keysInSample(one)
	repeats, related := a.SampleRows-values, one.Table == other.Table
	if repeats < minRepeats && (!a.Exact || !related) || a.keysInSample(other) == 1 && !related {
		return false
	}
	return a.keysInSample(one, other) == values
}

func remove(free *[]*metadata.Column, taken []*metadata.Column) {
	*free = slices.DeleteFunc(*free, func(col *metadata.Column) bool { return slices.Contains(taken, col) })
}

// takeRuns takes runs of two or more columns out of free. A run grows while next finds a column for it among the rest.
func takeRuns(free *[]*metadata.Column, next func(run, rest []*metadata.Column) int) (runs [][]*metadata.Column) {
	for i := 0; i < len(*free); {
		run, rest := []*metadata.Column{(*free)[i]}, slices.Clone((*free)[i+1:])
		for at := next(run, rest); at >= 0; at = next(run, rest) {
			run = append(run, rest[at])
			rest = slices.Delete(rest, at, at+1)
		}
		if len(run) == 1 {
			i++
			continue
		}
		runs = append(runs, run)
		remove(free, run)
	}
	return runs
}

func (a *adviser) oneToOne(free *[]*metadata.Column) [][]*metadata.Column {
	return takeRuns(free, func(run, rest []*metadata.Column) int {
		return slices.IndexFunc(rest, func(col *metadata.Column) bool { return a.determines(run[0], col) && a.determines(col, run[0]) })
	})
}

// hierarchies follows each column up through the columns that it determines, within its own table if it can.
func (a *adviser) hierarchies(free *[]*metadata.Column) [][]*metadata.Column {
	chains := takeRuns(free, func(run, rest []*metadata.Column) int {
		last := run[len(run)-1]
		if at := slices.IndexFunc(rest, func(col *metadata.Column) bool { return col.Table == last.Table && a.determines(last, col) }); at >= 0 {
			return at
		}
		return slices.IndexFunc(rest, func(col *metadata.Column) bool { return a.determines(last, col) })
	})
	for _, chain := range chains {
		slices.Reverse(chain)
	}
	return chains
}

// calendars finds a table's year, month and day by name, since a month from 1 to 12 determines no year.
func calendars(free *[]*metadata.Column) (found [][]*metadata.Column) {
	for _, year := range slices.Clone(*free) {
		if !strings.Contains(year.Name, "YEAR") {
			continue
		}
		levels := []*metadata.Column{year}
		for _, unit := range []string{"QUARTER", "MONTH", "DAY"} {
			if col := year.Table.Column(strings.Replace(year.Name, "YEAR", unit, 1)); slices.Contains(*free, col) {
				levels = append(levels, col)
			}
		}
		if len(levels) > 1 {
			found = append(found, levels)
			remove(free, levels)
		}
	}
	return found
}

func (a *adviser) tinyJoints(free *[]*metadata.Column) [][]*metadata.Column {
	*free = slices.DeleteFunc(*free, func(col *metadata.Column) bool { return a.Cardinality(col) > tinyColumn || a.isPartitionColumn(col) })
	return takeRuns(free, func(run, rest []*metadata.Column) int {
		return slices.IndexFunc(rest, func(col *metadata.Column) bool { return a.keysInSample(append(slices.Clip(run), col)...) <= tinyJoint })
	})
}

// withRules returns the rules with more joints and hierarchies in one group.
func (a *adviser) withRules(rules metadata.CuboidRules, index int, joints, hierarchies [][]*metadata.Column) metadata.CuboidRules {
	rules.Groups = slices.Clone(rules.Groups)
	g := &rules.Groups[index]
	for _, columns := range joints {
		g.Joints = append(slices.Clip(g.Joints), a.Set(columns...))
	}
	for _, columns := range hierarchies {
		levels := lists.Map(columns, func(col *metadata.Column) set { return a.Set(col) })
		g.Hierarchies = append(slices.Clip(g.Hierarchies), levels)
	}
	return rules
}

// groupYAML spells a whole group, with more joints and hierarchies, as an item of the YAML's groups.
func (a *adviser) groupYAML(index int, joints, hierarchies [][]*metadata.Column) string {
	g := a.withRules(a.Cube.Rules, index, joints, hierarchies).Groups[index]
	var lines []string
	if g.Includes != a.Cube.Cuboids.Base || len(a.Cube.Rules.Groups) > 1 {
		lines = append(lines, "include: "+a.list(g.Includes))
	}
	if g.Mandatory != 0 {
		lines = append(lines, "mandatory: "+a.list(g.Mandatory))
	}
	if len(g.Hierarchies) > 0 {
		items := lists.Map(g.Hierarchies, func(levels []set) string { return a.list(levels...) })
		lines = append(lines, "hierarchies: ["+strings.Join(items, ", ")+"]")
	}
	if len(g.Joints) > 0 {
		items := lists.Map(g.Joints, func(joint set) string { return a.list(joint) })
		lines = append(lines, "joints: ["+strings.Join(items, ", ")+"]")
	}
	if g.DimCap > 0 {
		lines = append(lines, fmt.Sprint("max_dimensions: ", g.DimCap))
	}
	return "  - " + strings.Join(lines, "\n    ") + "\n"
}
