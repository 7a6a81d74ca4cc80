package expr

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"kylin-go/internal/base/column"
	"kylin-go/internal/sql"
)

// textKernel makes a term from a function that appends row i's text to dst.
func (c *compiler) textKernel(args []*term, text func(dst []byte, a []operand, i int) []byte) *term {
	return c.apply(typeString, strict(func(f *frame, i int) {
		f.buf = text(f.buf[:0], f.args, i)
		if len(f.buf) > maxText {
			f.fail(i, "the text is longer than %d bytes", maxText)
		} else {
			f.out.AppendBytes(f.buf)
		}
	}), args...)
}

const (
	maxText    = 1 << 20 // of a computed string; functions stop soon after passing it
	maxPattern = 1024    // since matching can take the product of the two lengths
)

func (c *compiler) textFunction(name string, args []*term) *term {
	switch name {
	case "upper", "ucase", "lower", "lcase", "initcap":
		return c.textKernel(c.signature(args, 0, typeString), func(dst []byte, a []operand, i int) []byte {
			return changeCase(dst, a[0].bytes(i), name)
		})
	case "concat":
		return c.textKernel(c.signature(args, 0, slices.Repeat([]column.Type{typeString}, max(1, len(args)))...), concat)
	case "substring", "substr":
		hive := c.dialect == sql.Hive
		return c.textKernel(c.signature(args, 1, typeString, typeInt, typeInt), func(dst []byte, a []operand, i int) []byte {
			return append(dst, substring(a, i, hive)...)
		})
	case "left", "right":
		return c.textKernel(c.signature(args, 0, typeString, typeInt), func(dst []byte, a []operand, i int) []byte {
			s, n := a[0].bytes(i), a[1].int(i)
			if name == "left" {
				return append(dst, s[:skipRunes(s, n)]...)
			}
			return append(dst, s[skipRunes(s, int64(utf8.RuneCount(s))-n):]...)
		})
	case "trim", "ltrim", "rtrim":
		if len(args) == 2 {
			c.noteInexact("trimming characters")
		}
		trim := map[string]func([]byte, string) []byte{"trim": bytes.Trim, "ltrim": bytes.TrimLeft, "rtrim": bytes.TrimRight}[name]
		args = append(c.signature(args, 1, typeString, typeString), literal(typeString, " "))
		return c.textKernel(args[:2], func(dst []byte, a []operand, i int) []byte {
			return append(dst, trim(a[0].bytes(i), string(a[1].bytes(i)))...)
		})
	case "replace":
		return c.textKernel(c.signature(args, 0, typeString, typeString, typeString), replace)
	case "lpad", "rpad":
		return c.textKernel(c.signature(args, 0, typeString, typeInt, typeString), func(dst []byte, a []operand, i int) []byte {
			return pad(dst, a[0].bytes(i), a[1].int(i), a[2].bytes(i), name == "lpad")
		})
	case "length", "char_length", "character_length":
		return c.apply(typeInt, strict(func(f *frame, i int) { f.out.AppendInt(int64(utf8.RuneCount(f.args[0].bytes(i)))) }),
			c.signature(args, 0, typeString)...)
	case "position", "locate":
		return c.apply(typeInt, strict(position), c.signature(args, 1, typeString, typeString, typeInt)...)
	case "instr", "strpos":
		args = c.signature(args, 0, typeString, typeString)
		return c.apply(typeInt, strict(position), args[1], args[0])
	case "rlike":
		return c.rlike(c.signature(args, 0, typeString, typeString))
	}
	return nil
}

// skipRunes returns the offset after n characters of s, or its length.
func skipRunes(s []byte, n int64) int {
	at := 0
	for ; n > 0 && at < len(s); n-- {
		_, size := utf8.DecodeRune(s[at:])
		at += size
	}
	return at
}

func changeCase(dst, s []byte, name string) []byte {
	upper := name[0] != 'l'
	if name != "initcap" && bytes.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }) {
		if upper { // As in Java, ß becomes SS.
			return append(dst, cases.Upper(language.Und).Bytes(s)...)
		}
		return append(dst, cases.Lower(language.Und).Bytes(s)...)
	}
	for _, r := range string(s) {
		if upper {
			dst = utf8.AppendRune(dst, unicode.ToUpper(r))
		} else {
			dst = utf8.AppendRune(dst, unicode.ToLower(r))
		}
		if name == "initcap" {
			upper = !unicode.IsLetter(r) && !unicode.IsDigit(r)
		}
	}
	return dst
}

func concat(dst []byte, a []operand, i int) []byte {
	for _, arg := range a {
		if len(dst) <= maxText {
			dst = append(dst, arg.bytes(i)...)
		}
	}
	return dst
}

// substring counts from 1, or from the end if the start is negative.
func substring(a []operand, i int, hive bool) []byte {
	s, start := a[0].bytes(i), a[1].int(i)
	switch {
	case start < 0:
		start += int64(utf8.RuneCount(s)) + 1
		if hive && start < 1 {
			return nil
		}
	case start == 0 && hive:
		start = 1
	}
	if len(a) > 2 {
		s = s[:skipRunes(s, start-1+a[2].int(i))]
	}
	return s[skipRunes(s, start-1):]
}

func replace(dst []byte, a []operand, i int) []byte {
	s, old := a[0].bytes(i), a[1].bytes(i)
	for len(old) > 0 && len(dst) <= maxText {
		before, after, found := bytes.Cut(s, old)
		if !found {
			break
		}
		dst = append(append(dst, before...), a[2].bytes(i)...)
		s = after
	}
	return append(dst, s...)
}

func pad(dst, s []byte, width int64, filler []byte, left bool) []byte {
	s = s[:skipRunes(s, width)]
	if !left {
		dst = append(dst, s...)
	}
	for missing := width - int64(utf8.RuneCount(s)); missing > 0 && len(filler) > 0 && len(dst) <= maxText; {
		dst = append(dst, filler[:skipRunes(filler, missing)]...)
		missing -= int64(utf8.RuneCount(filler))
	}
	if left {
		dst = append(dst, s...)
	}
	return dst
}

func position(f *frame, i int) {
	s, from := f.args[1].bytes(i), 0
	if len(f.args) > 2 {
		from = skipRunes(s, f.args[2].int(i)-1)
	}
	if at := bytes.Index(s[from:], f.args[0].bytes(i)); at >= 0 {
		f.out.AppendInt(int64(utf8.RuneCount(s[:from+at]) + 1))
	} else {
		f.out.AppendInt(0)
	}
}

func (c *compiler) rlike(args []*term) *term {
	if args[1].value == nil || len(args[1].value.Data) > maxPattern {
		return c.fail("the pattern must be a constant of at most %d bytes", maxPattern)
	}
	pattern, err := regexp.Compile(string(args[1].value.Bytes(0)))
	if err != nil {
		return c.fail("%v", err)
	}
	return c.apply(typeBoolean, strict(func(f *frame, i int) { f.out.AppendInt(bit(pattern.Match(f.args[0].bytes(i)))) }), args...)
}

func (c *compiler) like(args []*term) *term {
	args = c.signature(args, 1, typeString, typeString, typeString)
	escape := -1
	if len(args) == 3 && args[2].value != nil && len(args[2].value.Data) == 1 {
		escape = int(args[2].value.Data[0])
	} else if c.dialect == sql.Hive {
		escape = '\\'
	}
	// Hive turns the other patterns into regular expressions, whose view of line ends varies.
	if p := args[1].value; len(args) == 3 || p == nil ||
		strings.ContainsAny(strings.TrimSuffix(strings.TrimPrefix(p.Text(0), "%"), "%"), `%_\`) {
		c.noteInexact("this LIKE pattern")
	}
	return c.fold(&term{typ: typeBoolean, op: "like", escape: escape, args: args[:2], kernel: strict(func(f *frame, i int) {
		if pattern := f.args[1].bytes(i); len(pattern) > maxPattern {
			f.fail(i, "the pattern is longer than %d bytes", maxPattern)
		} else {
			f.out.AppendInt(bit(like(f.args[0].bytes(i), pattern, escape)))
		}
	})})
}

// like matches greedily, and on a mismatch lets the last % take one more character.
func like(s, pattern []byte, escape int) bool {
	at, p, retryAt, retryP := 0, 0, 0, -1
	for {
		if p < len(pattern) {
			c, escaped := pattern[p], int(pattern[p]) == escape && p+1 < len(pattern)
			p++
			if escaped {
				c = pattern[p]
				p++
			}
			switch {
			case c == '%' && !escaped:
				retryAt, retryP = at, p
				continue
			case at < len(s) && c == '_' && !escaped:
				at += skipRunes(s[at:], 1)
				continue
			case at < len(s) && c == s[at]:
				at++
				continue
			}
		} else if at == len(s) || retryP == len(pattern) {
			return true
		}
		if retryP < 0 || retryAt == len(s) {
			return false
		}
		retryAt += skipRunes(s[retryAt:], 1)
		if next := pattern[retryP]; next < utf8.RuneSelf && next != '%' && next != '_' && int(next) != escape {
			skipped := bytes.IndexByte(s[retryAt:], next)
			if skipped < 0 {
				return false
			}
			retryAt += skipped
		}
		at, p = retryAt, retryP
	}
}
