package hive_test

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"kylin-go/hive"
)

const (
	cleanCSV = `zip,customer_name,day,placed,price,qty,paid
00701,"Lee, ""Ann""",2024-01-15,2024-01-15 10:30:00,1234.50,1200,true
10115,,2024-02-03,2024-02-03 23:05:00,-0.25,3,false
`
	cleanSchema = "ZIP string; CUSTOMER_NAME string; DAY date; PLACED timestamp; PRICE decimal(18,2); QTY bigint; PAID boolean"
)

var cleanRows = []string{`00701|Lee, "Ann"|2024-01-15|2024-01-15 10:30:00|1234.5|1200|true`, `10115|\N|2024-02-03|2024-02-03 23:05:00|-0.25|3|false`}

// changed is the clean file with pairs of texts replaced.
func changed(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanCSV) }

func TestCSVAsPeopleSaveIt(t *testing.T) {
	header, rows, _ := strings.Cut(cleanCSV, "\n")
	for name, text := range map[string]string{
		"clean":               cleanCSV,
		"mark and CRLF":       "\ufeff" + changed("\n", "\r\n"),
		"CR":                  changed("\n", "\r"),
		"no last line end":    strings.TrimSpace(cleanCSV),
		"blank rows":          "\n" + changed("true\n", "true\n  \n,,,,,,\n") + "\n\n",
		"tabs":                changed(", ", ", ", ",", "\t"),
		"bars":                changed(", ", ", ", ",", "|"),
		"semicolons":          changed(", ", ", ", ",", ";"),
		"Excel's hint":        "sep=;\r\n" + changed(", ", ", ", ",", ";"),
		"German":              changed(", ", ", ", ",", ";", "1234.50", "1.234,50 €", "-0.25", "-0,25 €", "1200", "1.200", "2024-01-15", "15.01.2024", "2024-02-03", "03.02.2024"),
		"French":              changed(", ", ", ", ",", ";", "1234.50", "1\u202f234,50", "-0.25", "−0,25", "2024-01-15", "15/01/2024", "2024-02-03", "03/02/2024"),
		"American":            changed("1234.50", `"$1,234.50"`, "-0.25", "-$0.25", "1200", `"1,200"`, "2024-01-15 10:30:00", "1/15/2024 10:30 AM", "2024-02-03 23:05:00", "2/3/2024 11:05 PM", "2024-01-15", "1/15/2024", "2024-02-03", "2/3/2024"),
		"month names":         changed("2024-01-15", "15-Jan-2024", "2024-02-03,", `"February 3, 2024",`),
		"ISO times":           changed("15 10:30:00", "15T10:30:00Z", "2024-02-03", "2024/02/03"),
		"exponents":           changed("1234.50", "1.2345E+03", "-0.25", "-2.5e-1", "1200", "1.2e3"),
		"header words":        changed("customer_name", " Customer name ", "price", "PRICE ($)", "true", "TRUE"),
		"title":               "Orders, first quarter, 2024\n\n" + cleanCSV,
		"padded title":        "Orders,,,,,,\nExported:,2024-03-01,,,,,\n" + cleanCSV,
		"blanks after commas": changed(", ", ", ", ",", ", "),
		"trailing commas":     changed("\n", ",\n"),
		"only rows trail":     header + "\n" + strings.ReplaceAll(rows, "\n", ",\n"),
		"joined files":        changed("true\n", "true\n"+header+"\n"),
		"row numbers":         "," + changed("00701", "0,00701", "10115", "1,10115"),
		"joined with marks":   "\ufeff" + changed("true\n", "true\n\ufeff"+header+"\n"),
		"Spark":               changed(`""`, `\"`),
		"UTF-16":              encode(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), changed(", ", ", ", ",", "\t", "\n", "\r\n")),
		"UTF-16, big-endian":  encode(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), cleanCSV),
		"all quoted":          `"` + strings.TrimSuffix(changed(`"Lee, ""Ann"""`, `Lee, ""Ann""`, ",", `","`, "\n", "\"\n\""), `"`),
	} {
		t.Run(name, func(t *testing.T) {
			w := hive.NewWarehouse(warehouse(t, map[string]string{"data.csv": text}))
			r, err := read(t, w, known(""))
			must(t, err)
			if got := schema(r.table.Columns); got != cleanSchema {
				t.Errorf("got %s", got)
			}
			wantRows(t, r.rows, cleanRows...)
		})
	}
}

func TestCSVThatIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"a,b\n1,2\n3\n":                   `line 3: the row "3" has 1 field, the header 2`,
		"a,b\r\nx,y,z\r\nu,v,w\r\n":       "line 2: the row",
		"a,b,c\nx,y\nu,v\n":               "line 2: the row",
		"name\nLee, Ann\nDee, Cy\n":       "line 2: the row",
		"a,b,\n1,2,\n3,4,\n5,6,7\n":       "line 4: the row has a value beyond",
		"a,b\n\"x\ny\",1\nz\xfcrich,2\n":  "line 4: the text is not UTF-8",
		"a,b\n1,2\n\"open,3\n4,5\n":       "line 3: a quote is never closed",
		"a,b\n\"5\" disk,3\n":             "line 2: text follows the closing quote",
		"1,a\n2,b\n":                      "line 1: the header should be here",
		"Unit price,unit_price\n1,2\n":    "two columns are named UNIT_PRICE",
		"a,b\nx,1\ny,2\nTotal,3\n":        "line 4: the last row holds totals",
		"a,day\n1,01/02/2024\n":           "kylin-go.csv.date-order",
		"a;n\nx;1.234\n":                  "kylin-go.csv.decimal-mark",
		"a,n\nx,\"1,234\"\n":              "kylin-go.csv.decimal-mark",
		"ids,n\n\"1,2\",1.200\n":          "kylin-go.csv.decimal-mark",
		"a;b;c\n1,5;1.5;1.500\n":          "column C: line 2",
		"a,b\nx,y\na,b\n":                 "line 3: the row equals the header",
		"a,b\nM\xfcller,1\n":              "kylin-go.csv.encoding",
		"\xff\xfea\x00\n\x00b":            "line 2: the text is not UTF-16LE",
		`{"a": 1, "b": "x"}` + "\n":       "it is JSON",
		"[\n  {\"a\": 1}\n]\n":            "it is JSON",
		"\ufeff\r\n":                      "is empty",
		"a\x00,\x00b\x00\n\x001\x00,\x00": "not UTF-8",
	} {
		_, err := read(t, hive.NewWarehouse(warehouse(t, map[string]string{"data.csv": text})), known(""))
		wantInvalid(t, err, "data.csv", want)
	}
}

func TestCSVTypesHarmNoValue(t *testing.T) {
	for cells, want := range map[string]string{
		"7 007":                    "string: 7 007",
		"+4930 12":                 "string: +4930 12",
		"12E3 1E5":                 "string: 12E3 1E5",
		"0 -0.10 .5":               "decimal(18,2): 0 -0.1 0.5",
		"12345678901234567890.12":  "decimal(38,2): 12345678901234567890.12",
		"9223372036854775808 1":    "decimal(38,0): 9223372036854775808 1",
		"1 NA":                     `bigint: 1 \N`,
		"NA DE":                    "string: NA DE",
		`"" x \N`:                  `string:  x \N`,
		"$1 €2":                    "string: $1 €2",
		"1/2/24":                   "string: 1/2/24",
		"2023-02-30":               "string: 2023-02-30",
		"2024-01-01T00:30:00+0800": "string: 2024-01-01T00:30:00+0800",
		"13/01/2024 01/13/2024":    "string: 13/01/2024 01/13/2024",

		"2024-02-29 2024-01-01T01:02:03.123456789": "timestamp: 2024-02-29 00:00:00 2024-01-01 01:02:03.123456789",
	} {
		text := "v,k\n" + strings.ReplaceAll(cells, " ", ",k\n") + ",k\n"
		r, err := read(t, hive.NewWarehouse(warehouse(t, map[string]string{"data.csv": text})), known(""))
		must(t, err)
		if got := r.table.Columns[0].Type + ": " + strings.ReplaceAll(strings.Join(r.rows, " "), "|k", ""); got != want {
			t.Errorf("%s: got %s, want %s", cells, got, want)
		}
	}
}

func TestLaterCSVFilesAreHeldToTheDialect(t *testing.T) {
	dir := warehouse(t, map[string]string{"1.csv": "day;n;price\n01/02/2024;1;1.234\n"})
	w := hive.NewWarehouse(dir)
	w.DateOrder, w.DecimalMark = "mdy", "point"
	first, err := read(t, w, known(""))
	must(t, err)
	w = hive.NewWarehouse(dir)
	write(t, dir, "2.csv", "Price;extra;N;Day\n2.5;x;2;03/04/2024\n")
	r, err := read(t, w, first.table)
	must(t, err)
	wantRows(t, r.rows, "2024-01-02|1|1.234", "2024-03-04|2|2.5")

	for text, want := range map[string]string{
		"day;n;price\n13/01/2024;1;1\n":          `line 2: column DAY: "13/01/2024"`,
		"day;n;price\n01/01/2024 10:00;1;1\n":    "line 2: column DAY",
		"day;n;price\n\n;1.5;1\n":                `line 3: column N: "1.5"`,
		"day;n;price\n;007;1\n":                  `line 2: column N: "007"`,
		"day;n;price\n;1;1.2345\n":               "line 2: column PRICE",
		"day;n;price\n;1;$1\n":                   "line 2: column PRICE",
		"day;n;price\n;-007;1\n":                 `line 2: column N: "-007"`,
		"day;n;price;note\n;1;1;\"a\n;2;2;\"b\n": "line 2: text follows the closing quote",
		"day;number;price\n;1;1\n":               "no column N",
		"day,n,price\n,1,1\n":                    `divided by ","`,
	} {
		write(t, dir, "2.csv", text)
		_, err := read(t, w, first.table)
		wantInvalid(t, err, "2.csv", want, "table load")
	}
	// A reload takes in the new delimiter, and remembers what it was told.
	write(t, dir, "2.csv", "day,n,price\n,1,1\n")
	r, err = read(t, w, &hive.Table{Database: "db", Name: "t", Storage: hive.Storage{Dialect: first.table.Dialect}})
	must(t, err)
	wantRows(t, r.rows, "2024-01-02|1|1.234", `\N|1|1`)
}

func TestEveryCSVValueSurvivesAcrossSplits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{",", "\t", "\x01", "\x1f", "\x7f", "\n", "\r\n", `"`, " ", ";", "北京", strings.Repeat("word", 40)}
	var file, packed bytes.Buffer
	w := csv.NewWriter(&file)
	must(t, w.Write([]string{"name", "n"}))
	var want []string
	for i := 0; file.Len() < 13<<20; i++ {
		var name string
		for range 1 + random.IntN(12) {
			name += pieces[random.IntN(len(pieces))]
		}
		must(t, w.Write([]string{name, fmt.Sprint(i)}))
		want = append(want, fmt.Sprint(name, "|", i))
	}
	w.Flush()
	z, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	z.Write(file.Bytes())
	z.Close()
	r, err := read(t, hive.NewWarehouse(warehouse(t, map[string]string{"1.csv": file.String(), "2.csv.gz": packed.String()})), known(""))
	if must(t, err); len(r.listing.Splits) != 3 {
		t.Errorf("got %d splits", len(r.listing.Splits))
	}
	wantRows(t, r.rows, append(want, want...)...)
}

func encode(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	encoded, err := e.NewEncoder().String(text)
	must(t, err)
	return encoded
}

func TestCSVInANamedEncoding(t *testing.T) {
	for name, c := range map[string]struct {
		encoding encoding.Encoding
		word     string
	}{"gbk": {simplifiedchinese.GBK, "北京億"}, "windows-1252": {charmap.Windows1252, "Zürich€"}} {
		text := "städte|n\n" + c.word + "|1\n"
		if name == "gbk" { // The second byte of its last character is a bar.
			text = strings.Replace(text, "städte", "城市", 1)
		}
		dir := warehouse(t, map[string]string{"1.csv": encode(t, c.encoding, text), "2.csv": "\ufeff" + text})
		w := hive.NewWarehouse(dir)
		_, err := read(t, w, known(""))
		wantInvalid(t, err, "1.csv: line 1", "kylin-go.csv.encoding")
		w.Encoding = name
		first, err := read(t, w, known(""))
		must(t, err)
		// Builds and reloads need the setting no more.
		for _, table := range []*hive.Table{first.table, {Database: "db", Name: "t", Storage: hive.Storage{Dialect: first.table.Dialect}}} {
			r, err := read(t, hive.NewWarehouse(dir), table)
			must(t, err)
			wantRows(t, r.rows, c.word+"|1", c.word+"|1")
		}
	}
}

func TestEveryValueOfSparksCSVSurvives(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{",", `"`, `\`, "\n", "x"}
	text, want := "name,n\n", []string(nil)
	for i := range 500 {
		var name string
		for range 1 + random.IntN(5) {
			name += pieces[random.IntN(len(pieces))]
		}
		want = append(want, fmt.Sprint(name, "|", i))
		if strings.ContainsAny(name, ",\"\n") {
			name = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(name) + `"`
		}
		text += fmt.Sprint(name, ",", i, "\n")
	}
	r, err := read(t, hive.NewWarehouse(warehouse(t, map[string]string{"1.csv": text})), known(""))
	must(t, err)
	wantRows(t, r.rows, want...)

	r, err = read(t, hive.NewWarehouse(warehouse(t, map[string]string{"1.csv": "path,n\n" + `"\\host\dir\",1`})), known(""))
	must(t, err)
	wantRows(t, r.rows, `\\host\dir\|1`)
}

func TestAnEmptyLineOfOneColumnIsNULL(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r"} {
		r, err := read(t, hive.NewWarehouse(warehouse(t, map[string]string{"1.csv": strings.ReplaceAll("n\n\n1\n\n2\n", "\n", end)})), known(""))
		must(t, err)
		wantRows(t, r.rows, `\N`, "1", `\N`, "2")
	}
}

func TestTwoCurrenciesAreNotSummed(t *testing.T) {
	r, err := read(t, hive.NewWarehouse(warehouse(t, map[string]string{"1.csv": "k,v\na,$1\n", "2.csv": "k;v\na;2 €\n"})), known(""))
	must(t, err)
	wantRows(t, r.rows, "a|$1", "a|2 €")
}

// readLabels loads a table from the first cells of column V, and then reads that as a label with the later ones too.
func readLabels(t *testing.T, first, later []string) ([]string, error) {
	file := func(cells []string) string { return "k|v\nk|" + strings.Join(cells, "\nk|") + "\n" }
	dir := warehouse(t, map[string]string{"1.csv": file(first)})
	w := hive.NewWarehouse(dir)
	w.DecimalMark = "point"
	table, err := w.Describe(t.Context(), known(""))
	must(t, err)
	write(t, dir, "2.csv", file(later))
	table.Labels = []string{"V"}
	listing, err := hive.List(t.Context(), w, table, nil)
	must(t, err)
	fields, err := hive.Fields(table.Columns[1:])
	must(t, err)
	batch, _, err := hive.ReadAll(t.Context(), listing, fields, nil)
	if err != nil {
		return nil, err
	}
	return render(batch), nil
}

func TestTwoLabelsNeverBecomeOneNumber(t *testing.T) {
	for _, same := range [][]string{
		{"1.1", "1.10", "1.1e0", "+1.1", "01.1"}, {"1", "1.0", "1.00", "+1", "1e+0"}, {"1000", "1,000", "1.0e3", "1e3", "1,000.0"},
		{"0", "-0", "0.0", "-0.0"}, {"0.5", ".5"}, {"NA", "-", "None", `\N`},
	} {
		for i, a := range same {
			for _, b := range slices.Delete(slices.Clone(same), i, i+1) {
				for _, first := range [][]string{{a}, {a, b}, {"7", a}, {"7.25", a}} {
					rows, err := readLabels(t, first, []string{a, b})
					if err != nil {
						wantInvalid(t, err, "column V", "table load")
					} else if n := len(rows); rows[n-1] == rows[n-2] {
						t.Errorf("after %q, both %s and %s are %s", first, a, b, rows[n-1])
					}
				}
			}
		}
	}
}

func TestLabelsInOneSpellingAreNumbers(t *testing.T) {
	for _, cells := range []string{"0 -1 1000 NULL", "10 10.5 0.25 -0.5", "10.00 10.50 0.25", "0.0 0.05 0.1 2.0", "999 1,000 12,345", "$1.50 $2.00"} {
		if _, err := readLabels(t, strings.Fields(cells), strings.Fields(cells)); err != nil {
			t.Errorf("%s: %v", cells, err)
		}
	}
}

func TestAFileIsNotReadWithTheSpellingOfOthers(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"decimal mark":           {"1.csv": "a;b\n1,5;2,5\n", "2.csv": "a;b\n1.250;2.5\n"},
		"order of day and month": {"1.csv": "a;b\n13/01/2024;14/01/2024\n", "2.csv": "a;b\n01/02/2024;01/15/2024\n"},
	} {
		_, err := read(t, hive.NewWarehouse(warehouse(t, files)), known(""))
		wantInvalid(t, err, "line 2 of", "2.csv", want)
	}
}

func TestHiveTextThatMustBeUTF8NamesItsLine(t *testing.T) {
	w := hive.NewWarehouse(warehouse(t, map[string]string{"data": "1,a\n2,\xe9\n"}))
	r, err := read(t, w, known("n int; s string"))
	must(t, err)
	r.listing.Splits[0].UTF8 = []string{"S"}
	fields, err := hive.Fields(r.table.Columns)
	must(t, err)
	_, _, err = hive.ReadAll(t.Context(), r.listing, fields, nil)
	wantInvalid(t, err, "data: line 2: column s")
}

func TestRowsOfOnlyDelimitersAreCountedAndLocated(t *testing.T) {
	const text = "a,b,c\n1,2,3\n\n,,\n4,5,6\n,\n"
	for _, data := range []string{text, "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"} {
		r, err := read(t, hive.NewWarehouse(warehouse(t, map[string]string{"1.csv": data})), known(""))
		must(t, err)
		wantRows(t, r.rows, "1|2|3", "4|5|6")
		if got := r.counts.WithLines(t.Context(), nil).String(); r.counts.EmptyRows != 2 || !strings.Contains(got, `: 2 (first ",," on line 4 of`) {
			t.Errorf("got %s", got)
		}
	}
}

func TestTheCellThatMadeAColumnTextIsLocated(t *testing.T) {
	w := hive.NewWarehouse(warehouse(t, map[string]string{"1.csv": "shop,price,code\na,1.5,1\n", "2.csv": "shop,price,code\nb,2,007\nc,tbd,3\n"}))
	desc, _, err := hive.Define(t.Context(), w, "db", "t", nil, nil)
	must(t, err)
	for name, want := range map[string]string{"PRICE": `^line 3 of .*2\.csv has "tbd"$`, "CODE": `^line 2 of .*2\.csv has "007"$`, "SHOP": "^$"} {
		if got := hive.WhyText(t.Context(), w, desc, name); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s: got %q, want %s", name, got, want)
		}
	}
}
