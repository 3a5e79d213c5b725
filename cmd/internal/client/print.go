package client

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/edgelink/edgelink/internal/plainjson"
)

// An object is a part of an answer.
type object map[string]json.RawMessage

// text returns a field for a terminal. A dot in its name goes into an object.
func (o object) text(name string) string {
	if outer, inner, nested := strings.Cut(name, "."); nested {
		return o.object(outer).text(inner)
	}
	var (
		raw   = o[name]
		text  string
		texts []string
		t     time.Time
	)
	switch {
	case len(raw) == 0 || bytes.Equal(raw, []byte("null")):
	case (name == "time" || name == "until" || name == "last_seen" || strings.HasSuffix(name, "_at")) && json.Unmarshal(raw, &t) == nil:
		text = t.Format("2006-01-02 15:04:05Z07:00")
	case json.Unmarshal(raw, &text) == nil:
	case json.Unmarshal(raw, &texts) == nil:
		text = strings.Join(texts, ", ")
	default:
		text = string(raw)
	}
	return oneLine(text)
}

func (o object) object(name string) (inner object) {
	_ = json.Unmarshal(o[name], &inner) // anything else has no fields
	return inner
}

func (o object) list(name string) (items []object) {
	if json.Unmarshal(o[name], &items) != nil {
		return nil
	}
	return items
}

// oneLine keeps others' text from steering the terminal.
func oneLine(text string) string {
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
	_ = w.Flush() // nobody is left to tell
}

// table prints one of an answer's lists.
func table(list string, columns ...string) func(object) {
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

// details prints those of an answer's fields that are not empty.
func details(names ...string) func(object) {
	return func(answer object) {
		var rows [][]string
		for _, name := range names {
			if items := answer.list(name); len(items) > 0 {
				for i, item := range items {
					rows = append(
						rows,
						[]string{fmt.Sprintf("%s %d", name, i+1), oneLine(string(plainjson.Encode(item)))},
					)
				}
			} else if text := answer.text(name); text != "" {
				rows = append(rows, []string{name, text})
			}
		}
		printRows(rows)
	}
}

// line prints some of an answer's fields, and nothing else.
func line(names ...string) func(object) {
	return func(answer object) {
		var texts []string
		for _, name := range names {
			texts = append(texts, answer.text(name))
		}
		fmt.Println(strings.Join(texts, " "))
	}
}

// entries prints a page of the audit log.
func entries(answer object) {
	for _, e := range answer.list("entries") {
		fmt.Println(
			strings.Join(
				[]string{
					cmp.Or(e.text("id"), "-"),
					e.text("time"),
					e.text("actor.name"),
					e.text("action"),
					e.text("subject"),
				},
				"  ",
			),
		)
		before := e.object("before")
		after := e.object("after")
		var names []string
		for _, values := range []object{before, after} {
			for name := range values {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			value := func(o object) string { return cmp.Or(object{"v": o[name]}.text("v"), "-") }
			fmt.Printf("    %s: %.200s -> %.200s\n", oneLine(name), value(before), value(after))
		}
	}
}
