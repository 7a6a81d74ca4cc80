package csv

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"kylin-go/hive/internal/delimited"
	"kylin-go/internal/base/column"
)

// An example is the first cell of some kind, kept for a message.
type example struct {
	text   string
	offset int64
	place  string // file and line, once the file has been read
}

func (e *example) found() bool { return e.text != "" }

func (e *example) keep(text []byte, offset int64) {
	if !e.found() {
		e.text, e.offset = string(text), offset
	}
}

func (e *example) locate(f File) {
	if e.found() && e.place == "" {
		e.place = fmt.Sprintf("line %d of %s", f.Line(e.offset), f.Name)
	}
}

func (e *example) String() string { return fmt.Sprintf("%s has %.80q", e.place, e.text) }

// parseResults says how a column's cells parse under the two readings of a number, or of a date.
type parseResults struct {
	failed    [2]example
	ambiguous example // a cell that both accept, with different values
}

func (p *parseResults) allows(reading int) bool { return !p.failed[reading].found() }

func (p *parseResults) allowsAny() bool { return p.allows(0) || p.allows(1) }

func (p *parseResults) fail(text []byte, offset int64) {
	p.failed[0].keep(text, offset)
	p.failed[1].keep(text, offset)
}

// columnStats is what the cells of one column have shown.
type columnStats struct {
	values, placeholders int64
	typed, untyped       int64           // values that are a number or a date, and those that are neither
	parsed               [2]parseResults // by kind of value
	currency             string

	hasNumber, hasClock, notBoolean           bool
	placeholder, padded, priced, firstUntyped example

	// By decimal mark.
	whole, scale [2]int // the most digits before and after the mark
	hasFraction  [2]bool
	format       [2]NumberFormat
	scratch      [2][]byte
}

// After maxUntyped cells that are neither numbers nor dates, a column is text and is no longer looked at.
const maxUntyped = 1000

func (c *columnStats) add(r *rowScanner, spans []delimited.Span) {
	for _, cell := range spans {
		if c.untyped >= maxUntyped {
			return
		}
		if cell == delimited.Null {
			continue
		}
		raw := r.Bytes(cell)
		if n := countDigits(raw); c.hasNumber && n == len(raw) && n > 0 && raw[0] != '0' { // Only its length can be news.
			c.values++
			c.typed++
			c.whole = [2]int{max(c.whole[0], n), max(c.whole[1], n)}
			continue
		}
		offset := r.offset(cell.Start)
		text := bytes.TrimSpace(raw)
		if len(text) < len(raw) {
			c.padded.keep(raw, offset)
		}
		if !isPlaceholder(text) {
			c.addValue(text, offset)
		} else if len(text) > 0 {
			c.placeholders++
			c.placeholder.keep(text, offset)
		}
	}
}

func (c *columnStats) addValue(text []byte, offset int64) {
	c.values++
	c.notBoolean = c.notBoolean || !bytes.EqualFold(text, []byte("true")) && !bytes.EqualFold(text, []byte("false"))
	switch clock, iso := isISO(text); {
	case iso: // It is the same in both readings.
		c.parsed[numbers].fail(text, offset)
		c.hasClock = c.hasClock || clock
	case c.addNumber(text, offset):
		c.parsed[dates].fail(text, offset)
		c.hasNumber = true
	case !c.addDate(text, offset):
		c.untyped++
		c.firstUntyped.keep(text, offset)
		return
	}
	c.typed++
}

func isISO(text []byte) (clock, ok bool) {
	if len(text) > 4 && text[4] == '-' {
		_, clock, ok = column.ParseTime(text)
	}
	return clock, ok
}

func (c *columnStats) addNumber(text []byte, offset int64) bool {
	results := &c.parsed[numbers]
	var ok [2]bool
	for mark := range ok {
		if mark == comma && ok[point] && !results.allows(comma) {
			break
		}
		var currency string
		c.scratch[mark], currency, ok[mark] = normalizeNumber(c.scratch[mark][:0], text, mark)
		if ok[mark] && currency != "" {
			c.currency = cmp.Or(c.currency, currency)
			c.priced.keep(text, offset)
			ok[mark] = currency == c.currency
		}
		if !ok[mark] {
			results.failed[mark].keep(text, offset)
			continue
		}
		whole, scale := digitsNeeded(c.scratch[mark])
		c.whole[mark], c.scale[mark] = max(c.whole[mark], whole), max(c.scale[mark], scale)
		c.format[mark].learn(text, c.scratch[mark])
		if scale > 0 && !c.hasFraction[mark] {
			_, isWhole, _ := column.ParseDecimal(c.scratch[mark], 0)
			c.hasFraction[mark] = !isWhole
		}
	}
	if ok[0] && ok[1] && !bytes.Equal(c.scratch[0], c.scratch[1]) {
		results.ambiguous.keep(text, offset)
	}
	return ok[0] || ok[1]
}

func (c *columnStats) addDate(text []byte, offset int64) bool {
	var when [2]time.Time
	var ok [2]bool
	for order := range ok {
		var clock bool
		if when[order], clock, ok[order] = parseTime(text, order); !ok[order] {
			c.parsed[dates].failed[order].keep(text, offset)
		}
		c.hasClock = c.hasClock || clock
	}
	if ok[0] && ok[1] && !when[0].Equal(when[1]) {
		c.parsed[dates].ambiguous.keep(text, offset)
	}
	return ok[0] || ok[1]
}

// examples lists those that a message may show.
func (c *columnStats) examples() []*example {
	n, d := &c.parsed[numbers], &c.parsed[dates]
	return []*example{&c.placeholder, &c.padded, &c.firstUntyped, &n.ambiguous, &n.failed[0], &n.failed[1], &d.ambiguous, &d.failed[0], &d.failed[1]}
}

// merge adds what later cells have shown, and finds the lines of new examples while their file is open.
func (c *columnStats) merge(later *columnStats, f File) {
	if c.untyped >= maxUntyped {
		return
	}
	c.currency = cmp.Or(c.currency, later.currency)
	if later.currency != "" && later.currency != c.currency {
		c.parsed[numbers].fail([]byte(later.priced.text), later.priced.offset)
	}
	others := later.examples()
	for i, e := range c.examples() {
		e.keep([]byte(others[i].text), others[i].offset)
		e.locate(f)
	}
	c.values += later.values
	c.placeholders += later.placeholders
	c.typed += later.typed
	c.untyped += later.untyped
	c.hasClock = c.hasClock || later.hasClock
	c.notBoolean = c.notBoolean || later.notBoolean
	for mark := range c.whole {
		c.whole[mark], c.scale[mark] = max(c.whole[mark], later.whole[mark]), max(c.scale[mark], later.scale[mark])
		c.hasFraction[mark] = c.hasFraction[mark] || later.hasFraction[mark]
		c.format[mark].merge(later.format[mark])
	}
}

// inferType gives the column's type, and a note that continues "column X".
// In a column that was declared to hold numbers, 1.0 is an integer.
func (c *columnStats) inferType(name string, locale Locale, declared bool) (t column.Type, note string) {
	mark, _ := locale.reading(numbers)
	order, _ := locale.reading(dates)
	t.Kind = column.Varchar
	switch whole, scale := c.whole[mark], c.scale[mark]; {
	case !c.notBoolean:
		t.Kind = column.Boolean
	case c.parsed[dates].allows(order) && c.hasClock:
		t.Kind = column.Timestamp
	case c.parsed[dates].allows(order):
		t.Kind = column.Date
	case !c.parsed[numbers].allows(mark):
		return t, c.textNote(c.textCause(locale))
	case (scale == 0 || declared && !c.hasFraction[mark]) && whole <= 18:
		t.Kind = column.BigInt
	case whole+scale <= 15: // Later files get room for larger numbers.
		t = column.Type{Kind: column.Decimal, Precision: 18, Scale: scale}
	case whole+scale <= column.MaxPrecision:
		t = column.Type{Kind: column.Decimal, Precision: column.MaxPrecision, Scale: scale}
	default:
		return t, fmt.Sprintf("is text, since its numbers need %d digits and a decimal has %d", whole+scale, column.MaxPrecision)
	}
	if words := strings.Split(name, "_"); t.IsNumber() && c.whole[mark] == 5 && (slices.Contains(words, "DATE") || slices.Contains(words, "DAY")) {
		return t, "has numbers of five digits: if they are a spreadsheet's dates, format them as dates and save the file again"
	}
	if c.placeholders > 0 {
		note = fmt.Sprintf("has %s read as NULL: %s", english.Plural(int(c.placeholders), "cell that is", "cells that are"), &c.placeholder)
	}
	return t, note
}

// textCause gives the cell that keeps a column from being one of numbers or dates.
func (c *columnStats) textCause(locale Locale) *example {
	mark, _ := locale.reading(numbers)
	order, _ := locale.reading(dates)
	notNumber, notDate := &c.parsed[numbers].failed[mark], &c.parsed[dates].failed[order]
	switch {
	case c.untyped > 0:
		return &c.firstUntyped
	case c.parsed[dates].allowsAny(), !c.parsed[numbers].allowsAny() && notDate.offset > notNumber.offset:
		return notDate
	}
	return notNumber
}

// nearlyTyped matches what a user may take for a number or a date: 12 kg, (5.00), 15%, 1/2/24. Codes such as 007 are not.
var nearlyTyped = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[-(]?[\d.,]+([-)%]|\s\PN{1,6}|\s[\d., ]+)$|^\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}([ T]|$)`)
})

// textNote explains a text column where a user may have expected something else.
func (c *columnStats) textNote(cause *example) string {
	code := strings.HasPrefix(cause.text, "0") && countDigits([]byte(cause.text)) == len(cause.text)
	switch {
	case !code && c.untyped < maxUntyped && c.typed >= c.untyped, nearlyTyped().MatchString(cause.text):
		return fmt.Sprintf("is text, since %s", cause)
	case c.padded.found():
		return fmt.Sprintf("keeps the blanks around its values: %s", &c.padded)
	}
	return ""
}
