package client

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/edgelink/edgelink/internal/plainjson"
)

// An object is a JSON object of an API response. Its fields are decoded on demand.
type object map[string]json.RawMessage

// text returns a field as text that is safe to print to a terminal. A name such as "a.b" selects a nested field.
func (o object) text(name string) string {
	if outer, inner, nested := strings.Cut(name, "."); nested {
		return o.object(outer).text(inner)
	}
	return escapeControls(formatValue(name, o[name]))
}

// formatValue formats the value of the named field: a time, a string, a list of strings, or else the JSON itself.
func formatValue(name string, raw json.RawMessage) string {
	if len(raw) == 0 || bytes.Equal(raw, []byte("null")) {
		return ""
	}
	isTime := name == "time" || name == "until" || name == "last_seen" || strings.HasSuffix(name, "_at")
	var t time.Time
	if isTime && json.Unmarshal(raw, &t) == nil {
		return t.Format("2006-01-02 15:04:05Z07:00")
	}
	var text string
	if json.Unmarshal(raw, &text) == nil {
		return text
	}
	var texts []string
	if json.Unmarshal(raw, &texts) == nil {
		return strings.Join(texts, ", ")
	}
	return string(raw)
}

// count returns a numeric field with its noun, such as "3 links".
func (o object) count(field, noun string) string {
	n, _ := strconv.Atoi(o.text(field)) // A missing field counts as zero.
	return plural(n, noun)
}

func (o object) object(name string) (inner object) {
	_ = json.Unmarshal(o[name], &inner) // A value that is not an object yields nil.
	return inner
}

func (o object) list(name string) (items []object) {
	if json.Unmarshal(o[name], &items) != nil {
		return nil
	}
	return items
}

// escapeControls escapes control and bidirectional characters, so that untrusted text stays on one line and cannot send
// escape sequences to the terminal.
func escapeControls(text string) string {
	var line strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			line.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			line.WriteRune(r)
		}
	}
	return line.String()
}

func printRows(rows [][]string) {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush() // If standard output fails, there is nowhere to print the result.
}

// tablePrinter returns a function that prints a list in a response as a table with the given columns.
func tablePrinter(list string, columns ...string) func(object) {
	return func(answer object) {
		rows := [][]string{strings.Split(strings.ToUpper(strings.Join(columns, " ")), " ")}
		for _, item := range answer.list(list) {
			var row []string
			for _, column := range columns {
				row = append(row, cmp.Or(item.text(column), "-"))
			}
			rows = append(rows, row)
		}
		printRows(rows)
		if answer.text("next") != "" {
			fmt.Fprintln(os.Stderr, "There are more; raise --limit.")
		}
	}
}

// detailsPrinter returns a function that prints the named fields of a response, one per line, except empty ones.
func detailsPrinter(names ...string) func(object) {
	return func(answer object) {
		var rows [][]string
		for _, name := range names {
			if items := answer.list(name); len(items) > 0 {
				for i, item := range items {
					rows = append(
						rows,
						[]string{fmt.Sprintf("%s %d", name, i+1), escapeControls(string(plainjson.Encode(item)))},
					)
				}
			} else if text := answer.text(name); text != "" {
				rows = append(rows, []string{name, text})
			}
		}
		printRows(rows)
	}
}

// linePrinter returns a function that prints the values of the named fields on one line.
func linePrinter(names ...string) func(object) {
	return func(answer object) {
		var texts []string
		for _, name := range names {
			texts = append(texts, answer.text(name))
		}
		fmt.Println(strings.Join(texts, " "))
	}
}
