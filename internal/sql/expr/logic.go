package expr

import (
	"cmp"
	"slices"

	"kylin-go/internal/base/column"
	"kylin-go/internal/base/lists"
	"kylin-go/internal/sql"
)

func (c *compiler) condition(t *term) *term {
	if t.typ != typeBoolean && t.typ != typeNull {
		return c.fail("expected a condition, found a value of type %s", t.typ.Kind)
	}
	return c.cast(t, typeBoolean)
}

func (c *compiler) logic(op string, args []*term) *term {
	args = lists.Map(args, c.condition)
	if op == "and" && isNullableBetween(c.at, args) {
		c.noteInexact("the bounds of BETWEEN")
	}
	if op != "not" {
		return c.fold(&term{typ: typeBoolean, op: op, args: args})
	}
	return c.fold(&term{typ: typeBoolean, op: op, args: args, kernel: func(f *frame) {
		out := f.ints()
		for i := range out {
			out[i] = bit(f.args[0].int(i) == 0)
		}
	}})
}

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// copySkip returns a copy of skip for n rows, even if that is nil.
func copySkip(skip []bool, n int) []bool {
	done := make([]bool, n)
	copy(done, skip)
	return done
}

// evalAndOr evaluates AND or OR. A row that an earlier operand decides cannot fail in a later one.
func (e *Evaluator) evalAndOr(t *term, skip []bool, out *column.Vector) {
	n, top, decisive := e.batch.Len, e.top, t.op == "or"
	done, unknown := copySkip(skip, n), make([]bool, n)
	for _, arg := range t.args {
		v := e.operand(arg, done)
		for i := range done {
			if v.null(i) {
				unknown[i] = true
			} else {
				done[i] = bit(done[i])|bit((v.int(i) != 0) == decisive) != 0 // no branch to mispredict
			}
		}
		e.top = top
	}
	out.Ints = column.Resize(out.Ints, n)
	for i := range n {
		out.Ints[i] = bit(done[i] == decisive)
		if unknown[i] && !done[i] {
			out.SetNull(i)
		}
	}
}

func (c *compiler) caseOf(args []*term) *term {
	isResult := func(i int) bool { return i%2 == 1 || i == len(args)-1 }
	var results []*term
	for i, arg := range args {
		if isResult(i) {
			results = append(results, arg)
		}
	}
	results = c.unifyBranches(results)
	for i, arg := range args {
		if isResult(i) {
			args[i] = results[i/2]
		} else {
			args[i] = c.condition(arg)
		}
	}
	return c.fold(&term{typ: results[0].typ, op: "case", args: args})
}

// evalCase evaluates CASE or COALESCE. Each branch appends the values of its rows, and those are then gathered in row order.
func (e *Evaluator) evalCase(t *term, skip []bool, out *column.Vector) {
	n, results := e.batch.Len, e.push(t.typ)
	top, done, others := e.top, copySkip(skip, n), make([]bool, n)
	order := slices.Repeat([]int32{-1}, n)
	for args := t.args; len(args) > 0; args = args[1:] {
		copy(others, done)
		if t.op == "case" && len(args) > 1 {
			when := e.operand(args[0], done)
			for i := range n {
				others[i] = done[i] || !when.isTrue(i)
			}
			args = args[1:]
		}
		v := e.operand(args[0], others)
		for i := range n {
			if !others[i] && (t.op == "case" || !v.null(i)) {
				done[i] = true
				order[i] = int32(results.Len())
				results.AppendFrom(v.Vector, i&v.mask)
			}
			if len(results.Data) > maxBatchText {
				e.err = cmp.Or(e.err, sql.Unsupported("%.200s: the text is too long", t.node))
				break
			}
		}
		e.top = top
	}
	out.AppendRows(results, order)
}

func (c *compiler) choiceFunction(name string, args []*term) *term {
	if len(args) == 0 {
		return nil
	}
	switch name {
	case "coalesce", "nvl", "ifnull":
		args = c.unifyBranches(args)
		return c.fold(&term{typ: args[0].typ, op: "coalesce", args: args})
	case "greatest", "least":
		args = c.comparable(args)
		return c.apply(args[0].typ, strict(func(f *frame, i int) {
			best := f.args[0]
			for _, arg := range f.args[1:] {
				if (compareAt(arg, best, i) > 0) == (name == "greatest") {
					best = arg
				}
			}
			f.out.AppendFrom(best.Vector, i&best.mask)
		}), args...)
	}
	return nil
}

func isNull(f *frame) {
	for i := range f.n {
		f.out.Ints = append(f.out.Ints, bit(f.args[0].null(i)))
	}
}

func compareAt(a, b operand, i int) int {
	return column.Compare(a.Vector, i&a.mask, b.Vector, i&b.mask)
}

func (c *compiler) compare(op string, args []*term) *term {
	// The answer if the left side is less, equal or greater.
	answers := [3]int64{bit(op[0] == '<' && op != "<=>"), bit(op[len(op)-1] == '=' || op == "<=>"), bit(op[0] == '>' || op == "<>")}
	return c.fold(&term{typ: typeBoolean, op: op, args: args, kernel: func(f *frame) {
		a, b := f.args[0], f.args[1]
		switch {
		case op == "<=>":
			for i := range f.n {
				f.out.Ints = append(f.out.Ints, bit(compareAt(a, b, i) == 0))
			}
		case len(a.Ints) > 0 && len(a.Wide)+len(b.Wide) == 0:
			out := f.ints()
			for i := range out {
				x, y := a.int(i), b.int(i)
				out[i] = answers[bit(x >= y)+bit(x > y)]
			}
		default:
			out := f.ints()
			for i := range out {
				out[i] = answers[compareAt(a, b, i)+1]
			}
		}
	}})
}

func (c *compiler) in(args []*term) *term {
	// Hive drops the entries that are no value of the left side's type, which changes the answer for NULL.
	own := args[0].typ
	args = c.comparable(args)
	if slices.ContainsFunc(args[1:], func(t *term) bool { return t.value == nil || t.value.IsNull(0) || !holds(own, t.value) }) {
		c.noteInexact("this IN list")
	}
	set, variable := column.NewSet(args[0].typ), args[:1:1]
	constants := column.New(args[0].typ)
	for _, arg := range args[1:] {
		if arg.value == nil {
			variable = append(variable, arg)
		} else {
			constants.AppendAll(arg.value)
		}
	}
	hasNull := slices.Contains(set.Add(constants, nil), -1)
	t := &term{typ: typeBoolean, args: variable, constants: constants, kernel: func(f *frame) {
		x := f.args[0]
		found := set.Find(x.Vector, nil)
		f.out.Ints = column.Resize(f.out.Ints, f.n)
		for i := range f.n {
			match, unknown := found[i&x.mask] >= 0, hasNull
			for _, other := range f.args[1:] {
				match = match || compareAt(x, other, i) == 0
				unknown = unknown || other.null(i)
			}
			f.out.Ints[i] = bit(match)
			if x.null(i) || unknown && !match {
				f.out.SetNull(i)
			}
		}
	}}
	if len(variable) == 1 {
		t.op, t.list = "in", set.Values()
	}
	return c.fold(t)
}

// holds reports whether a constant is surely a value of type t.
func holds(t column.Type, v *column.Vector) bool {
	switch {
	case t.IsInteger() && v.Type.IsInteger():
		return t.Holds(v.Ints[0])
	case t.IsString() && v.Type.IsString():
		return t.Precision == 0 || len(v.Data) <= t.Precision
	}
	return t == v.Type
}

// isNullableBetween reports whether n could be a BETWEEN with a bound that can be NULL, for which Hive never gives false.
func isNullableBetween(n *sql.Node, sides []*term) bool {
	return len(sides) == 2 && n.Args[0].Op == ">=" && n.Args[1].Op == "<=" && n.Args[0].Args[0].Equal(n.Args[1].Args[0]) &&
		slices.ContainsFunc(sides, func(t *term) bool { return len(t.args) < 2 || t.args[1].value == nil || t.args[1].value.IsNull(0) })
}
