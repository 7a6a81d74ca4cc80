package query

import (
	"cmp"
	"errors"
	"time"

	"kylin-go/app/query/match"
	"kylin-go/app/query/scan"
	"kylin-go/internal/base/fault"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/sql"
	"kylin-go/internal/sql/exec"
	"kylin-go/internal/sql/plan"
	"kylin-go/metadata"
)

// plan makes the tree. Choose plans a block on the cubes that load gives.
func (q *Query) plan(parsed sql.Query, now time.Time, load func() (chooser, error), choose func(chooser, plan.Block) (*leaf, error)) (err error) {
	q.root, err = plan.Query(parsed, now, func() plan.Catalog {
		q.leaves = nil
		return catalog{q, now, load, choose}
	})
	return err
}

// A catalog is the cubes as package plan sees them.
type catalog struct {
	*Query
	now    time.Time
	load   func() (chooser, error)
	choose func(chooser, plan.Block) (*leaf, error)
}

func (c catalog) Columns(t sql.Table, alone bool) ([]plan.Column, error) {
	all, err := c.load()
	if err != nil {
		return nil, err
	}
	columns, err := match.TableColumns(all.cubes, t, alone)
	if err != nil {
		return nil, errors.Join(append([]error{err}, all.broken...)...)
	}
	return columns, nil
}

func (c catalog) Plan(b plan.Block) (exec.Relation, error) {
	if len(b.From) == 0 {
		return newLeaf(scan.NewInput(nil, nil, scan.SnapshotRows, 0), match.Alone(nil, b.Select, c.now), b)
	}
	all, err := c.load()
	if err != nil {
		return nil, err
	}
	l, err := c.choose(all, b)
	if err != nil {
		return nil, err
	}
	l.query, c.leaves = c.Query, append(c.leaves, l)
	keepsRows := lists.All(b.Joins, func(j exec.Join) bool { return j.Kind == exec.First || j.Kind == exec.Single })
	l.pipeline.UniqueKeys = keepsRows && l.scan.HasManyUniqueRows(l.pipeline.GroupsBy, cmp.Or(c.opts.LargeRows, exec.MaxSortedGroups))
	return l, nil
}

// ErrOtherTables is the error of Reads for a query that reads none of the cube's cuboids.
var ErrOtherTables = errors.New("the query is not on this cube's fact table")

// A Read is a cuboid that a query reads, and the row key columns that any other would need to serve as well.
type Read struct{ Cuboid, Needed metadata.CuboidID }

// Reads returns what a query would read from a cube, which need not be built. The parameters may be left out.
func Reads(cube *metadata.Cube, sqlText string, parameters ...Parameter) (reads []Read, err error) {
	parsed, err := parse(sqlText, Options{Parameters: parameters, Describe: true})
	if err != nil {
		return nil, err
	}
	q, only := new(Query), chooser{cubes: []*metadata.Cube{cube}, now: time.Now()}
	err = q.plan(parsed, only.now, func() (chooser, error) { return only, nil }, func(c chooser, b plan.Block) (*leaf, error) {
		switch {
		case match.NamedCube(c.cubes, b.Select) != nil:
			return planCube(cube, match.Cube(cube, b.Select), b, c.now)
		case match.HasTables(cube, b.Select):
			return planTables(cube, b, c.now)
		}
		return nil, fault.Invalid("%w", ErrOtherTables)
	})
	for _, l := range q.leaves {
		if l.scan.Rows != scan.SnapshotRows {
			reads = append(reads, Read{l.scan.Cuboid, l.scan.Needed()})
		}
	}
	if err == nil && reads == nil {
		err = fault.Invalid("%w", ErrOtherTables)
	}
	return reads, err
}
