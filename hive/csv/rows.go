package csv

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"
	"sync"

	"github.com/dustin/go-humanize/english"

	"kylin-go/hive/internal/delimited"
	"kylin-go/internal/base/fault"
)

// A rowScanner walks through the rows of a part of a file.
type rowScanner struct {
	delimited.Scanner
	file     File
	header   *Header
	base     int64 // the offset at which the scanner began
	unquoted bool  // whether a cell without quotes has been seen
	repeat   int64 // the offset of the first repeat of the header, or 0
	faults   *delimited.Faults
}

// walk calls visit for each batch of rows, having checked their width and dropped the blank ones.
func (r *rowScanner) walk(file File, h *Header, start, end int64, visit func() error) error {
	f := h.text(file)
	r.file, r.header, r.base = f, h, max(start, h.End)
	r.repeat = 0
	text, err := f.Range(r.base, end)
	if err != nil {
		return err
	}
	r.Reset(text, h.syntax())
	totals := int64(-1)
	for {
		switch err := r.Next(); {
		case errors.Is(err, io.EOF) && totals >= 0 && end == f.Size():
			return errorAt(f, totals, "the last row holds totals, which would be counted twice: remove it, or move it up if it is data")
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, delimited.ErrOpenQuote), errors.Is(err, delimited.ErrLongRow):
			return fault.Invalid("line %d: %w", f.Line(r.offset(0)), err)
		case err != nil:
			return err
		}
		if err := r.filterRows(); err != nil {
			return err
		}
		if len(r.Rows) == 0 {
			continue
		}
		totals = -1
		if last := r.Whole(r.Rows[len(r.Rows)-1]); totalsRow().Match(r.Bytes(last)) {
			totals = r.offset(last.Start)
		}
		if err := visit(); err != nil {
			return err
		}
	}
}

func (r *rowScanner) offset(at int32) int64 { return r.base + r.Offset + int64(at) }

func (r *rowScanner) filterRows() error {
	h, kept := r.header, r.Rows[:0]
	if at := h.firstBadByte(r.Text); at >= 0 {
		return errorAt(r.file, r.offset(int32(at)), "%v", h.encodingError())
	}
	if r.AfterQuote >= 0 {
		return errorAt(r.file, r.offset(r.AfterQuote), `text follows the closing quote in %.40q: double any quote that is part of a value; if the files write \" instead, %s`,
			r.Text[r.AfterQuote:], reload)
	}
	for _, row := range r.Rows {
		span := r.Whole(row)
		line := r.Bytes(span)
		switch {
		case h.Width == 1: // An empty line is NULL, but the header's own line end is no row.
			if r.offset(span.Start) == h.End {
				continue
			}
		case r.blank(line):
			if row.Cells > 1 {
				r.faults.Note(delimited.EmptyRow, "", r.file, r.offset(span.Start), line)
			}
			continue
		case h.repeats(line):
			r.repeat = cmp.Or(r.repeat, r.offset(span.Start))
			continue
		}
		if int(row.Cells) != h.Width {
			return errorAt(r.file, r.offset(span.Start), "the row %.40q has %s, the header %d: remove it, or put quotes around a value that holds %q or a line break",
				line, english.Plural(int(row.Cells), "field", ""), h.Width, h.Delimiter)
		}
		if n := len(h.Names); h.Width > n && !r.blank(r.Text[r.Cell(row, n).Start:span.End]) {
			return errorAt(r.file, r.offset(span.Start), "the row has a value beyond the header's %s: name that column, or put quotes around a value that holds %q",
				english.Plural(n, "name", ""), h.Delimiter)
		}
		kept = append(kept, row)
	}
	r.Rows = kept
	return nil
}

// repeats reports whether a line is the header again, as in files that were joined.
func (h *Header) repeats(line []byte) bool {
	extra := len(line) - len(h.Text)
	return (extra == 0 || extra == len(delimited.ByteOrderMark) && string(line[:extra]) == delimited.ByteOrderMark) && string(line[extra:]) == h.Text
}

// errRepeat is the fault of a repeated header where every column is text.
var errRepeat = errors.New("the row equals the header, and may be data or the start of another file: remove it, or quote its cells in another way if it is data")

// blank reports whether text has only blanks and delimiters.
func (r *rowScanner) blank(text []byte) bool {
	for _, c := range text {
		if c != ' ' && c != '\t' && c != r.header.Delimiter[0] {
			return false
		}
	}
	return true
}

// totalsRow matches a word such as Total and then only numbers.
var totalsRow = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^[\s",;|]*((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|итого|合计|总计|合計)[\s":]*[,;|\t][^\pL]*\d[^\pL]*$`)
})

// column gives the cells of one column without their quotes, which it removes in place.
func (r *rowScanner) column(i int, quotedNulls bool) []delimited.Span {
	spans := r.Column(i, `\N`)
	for row, cell := range spans {
		if cell == delimited.Null {
			r.unquoted = true
			continue
		}
		quoted := false
		if r.HasQuoting {
			cell, quoted = unquote(&r.Scanner, cell, r.header.Backslash)
		}
		if !quoted {
			r.unquoted = true
			if r.header.Padded {
				cell = trim(r.Text, cell)
			}
		}
		if cell.Start == cell.End && (!quoted || quotedNulls) {
			cell = delimited.Null
		}
		spans[row] = cell
	}
	return spans
}

func trim(text []byte, cell delimited.Span) delimited.Span {
	for cell.Start < cell.End && text[cell.Start] == ' ' {
		cell.Start++
	}
	for cell.Start < cell.End && text[cell.End-1] == ' ' {
		cell.End--
	}
	return cell
}

// unquote gives the value of a cell, and reports whether that was quoted. It removes escapes in place.
func unquote(s *delimited.Scanner, cell delimited.Span, backslash bool) (value delimited.Span, quoted bool) {
	value = trim(s.Text, cell)
	text := s.Bytes(value)
	if len(text) < 2 || text[0] != '"' || text[len(text)-1] != '"' {
		return cell, false
	}
	text = text[1 : len(text)-1]
	n := len(text)
	if backslash || bytes.IndexByte(text, '"') >= 0 {
		n = 0
		for i := 0; i < len(text); i, n = i+1, n+1 {
			if i+1 < len(text) && (text[i] == '"' || backslash && text[i] == '\\' && (text[i+1] == '"' || text[i+1] == '\\')) {
				i++
			}
			text[n] = text[i]
		}
	}
	return delimited.Span{Start: value.Start + 1, End: value.Start + 1 + int32(n)}, true
}

// Bounds cuts a file into parts of about the given size, and gives their offsets from 0 to its end.
// It cuts at line ends that have an even number of quotes before them. If a stray quote puts a cut inside a cell,
// the part before it fails with an open quote. A file with backslash escapes stays whole, since they upset the count.
func Bounds(f File, h *Header, size int64) ([]int64, error) {
	bounds := []int64{0}
	if !h.text(f).Seekable() || h.Backslash || f.Size() < size {
		return append(bounds, f.Size()), nil
	}
	buf, quotes := make([]byte, 256<<10), 0
	for at := h.End; at+max(size/2, int64(len(buf))) < f.Size(); at += int64(len(buf)) {
		if _, err := f.ReadAt(buf, at); err != nil {
			return nil, err
		}
		quotes += bytes.Count(buf, []byte{'"'})
		end := bytes.LastIndexByte(buf, '\n') + 1
		if cut := at + int64(end); end > 0 && cut-bounds[len(bounds)-1] >= size && (quotes-bytes.Count(buf[end:], []byte{'"'}))%2 == 0 {
			bounds = append(bounds, cut)
		}
	}
	return append(bounds, f.Size()), nil
}
