package columns

import (
	"encoding/json"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/width"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

// A cell is the non-empty text of a cell, with the date order and the zone that are needed to parse it.
type cell struct {
	text  string
	order sheet.Order
	zone  *time.Location
}

func (c cell) isOneOf(words string) bool {
	return slices.Contains(strings.Fields(words), strings.ReplaceAll(strings.ToLower(c.text), " ", "_"))
}

// isPlaceholder reports whether the cell holds a placeholder that people or databases use for a missing date or number.
func (c cell) isPlaceholder() bool {
	return len(c.text) < 10 && c.isOneOf(`- -- — n/a na none null nan never \n 无 永久 永不 永不过期`) ||
		strings.HasPrefix(c.text, "0000-00-00")
}

// A setter parses a cell into an entry. Its error names what the cell should have held, and completes the
// sentence "... is not".
type setter = func(*Entry, cell) error

func textSetter(in func(*Entry) *patch.Field[string]) setter {
	return func(e *Entry, c cell) error {
		*in(e) = patch.Set(c.text)
		return nil
	}
}

func jsonSetter[T any](in func(*Entry) *patch.Field[T]) setter {
	return func(e *Entry, c cell) error {
		reader := json.NewDecoder(strings.NewReader(c.text))
		reader.DisallowUnknownFields()
		in(e).Given = true
		err := reader.Decode(&in(e).Value)
		if err == nil && strings.TrimSpace(c.text[reader.InputOffset():]) != "" {
			err = errors.New("more text follows the value")
		}
		if err != nil {
			return problem.Errorf("JSON as the API takes it (%.200w)", err)
		}
		return nil
	}
}

// destinationsSetter is [jsonSetter] for rules and splits. It refuses a long list before decoding it if an
// element has no URL, because an empty element takes three bytes as JSON and a hundred times that in memory.
func destinationsSetter[T any](in func(*Entry) *patch.Field[[]T]) setter {
	const longList = 20
	decode := jsonSetter(in)
	return func(e *Entry, c cell) error {
		var entries []struct{ URL string }
		_ = json.NewDecoder(strings.NewReader(c.text)).Decode(&entries) // The later call of decode reports any error.
		for _, entry := range entries {
			if entry.URL == "" && len(entries) > longList {
				return problem.Errorf("a JSON list in which each entry has a url")
			}
		}
		if len(entries) > 0 {
			in(e).Value = make([]T, 0, len(entries))
		}
		return decode(e, c)
	}
}

func boolSetter(set func(*Entry, bool)) setter {
	return func(e *Entry, c cell) error {
		yes := c.isOneOf("true yes y 1 是")
		set(e, yes)
		if !yes && !c.isOneOf("false no n 0 否") {
			return problem.Errorf("true or false")
		}
		return nil
	}
}

// wholeNumber matches an integer with any thousands separator. A count has no fraction, so 1.204 means 1204.
var wholeNumber = regexp.MustCompile(
	`^\+?(\d{1,15}|\d{1,3}(?:[,.'’ \x{a0}\x{202f}]\d{2,3}){0,3}[,.'’ \x{a0}\x{202f}]\d{3})(?:[.,]00?)?$`,
)

func countSetter(set func(*Entry, int64)) setter {
	return func(e *Entry, c cell) error {
		// A spreadsheet may save a large number in scientific notation.
		float, err := strconv.ParseFloat(c.text, 64)
		if err == nil && strings.ContainsAny(c.text, "eE") && float == math.Trunc(float) {
			c.text = strconv.FormatFloat(float, 'f', 0, 64)
		}
		if c.isPlaceholder() {
			return nil
		}
		m := wholeNumber.FindStringSubmatch(width.Fold.String(c.text))
		if m == nil {
			return problem.Errorf("a whole number")
		}
		groups := strings.FieldsFunc(m[1], func(r rune) bool { return r < '0' || r > '9' })
		n, _ := strconv.ParseInt(strings.Join(groups, ""), 10, 64) // The pattern allows at most 15 digits.
		set(e, n)
		return nil
	}
}

// time parses the cell as a time. It returns the zero time for a placeholder.
func (c cell) time() (time.Time, error) {
	if c.isPlaceholder() {
		return time.Time{}, nil
	}
	date, ok := sheet.ParseDate(c.text)
	t, inOrder := date.In(c.order, c.zone)
	switch {
	case !ok:
		return t, problem.Errorf("a date, like 2030-12-31 or 2030-12-31 18:00")
	case !inOrder:
		return t, problem.Errorf("a date in the order %s", c.order)
	case t.UnixMilli() <= 0 || t.UTC().Year() > 9999:
		return t, problem.Errorf("between 1970 and 9999")
	}
	return t.UTC().Truncate(time.Millisecond), nil
}

func timeSetter(in func(*Entry) *patch.Field[string]) setter {
	return func(e *Entry, c cell) error {
		t, err := c.time()
		if !t.IsZero() {
			*in(e) = patch.Set(t.Format(time.RFC3339Nano))
		}
		return err
	}
}

// pastTimeSetter returns a setter for a time that must not be in the future. It allows 48 hours, because the file may
// come from any time zone.
func pastTimeSetter(in func(*Entry) *time.Time) setter {
	return func(e *Entry, c cell) error {
		t, err := c.time()
		*in(e) = t
		if time.Until(t) > 48*time.Hour {
			return problem.Errorf("in the past")
		}
		return err
	}
}

// setState can disable a link but never enables one, so that an import that overwrites cannot undo a takedown.
func setState(e *Entry, c cell) error {
	switch {
	case c.isOneOf("disabled deleted inactive deactivated blocked in_review 禁用 已禁用 停用 已停用 删除 已删除"):
		e.Disabled = patch.Set(true)
	case c.isOneOf("expired 过期 已过期"):
		e.expired = true
	case !c.isOneOf("active enabled scheduled used_up archived hidden 启用 已启用 正常 有效"):
		return problem.Errorf("active, disabled, deleted or expired")
	}
	return nil
}

const tagSeparators = "|,;，；、\n"

// A tagList is exported as an array in JSON Lines. In a table its tags are joined by "|", unless one of them
// contains a separator; then the cell holds the JSON array.
type tagList []string

func (t tagList) orNil() any {
	if len(t) == 0 {
		return nil
	}
	return t
}

func (t tagList) String() string {
	if strings.ContainsAny(strings.Join(t, ""), tagSeparators+"[") {
		return string(plainjson.Encode(t))
	}
	return strings.Join(t, "|")
}

func setTags(e *Entry, c cell) error {
	e.Tags.Given = true
	if c.text[0] == '[' && json.Unmarshal([]byte(c.text), &e.Tags.Value) == nil {
		return nil
	}
	separators := tagSeparators
	if strings.Contains(c.text, "|") {
		separators = "|"
	}
	e.Tags.Value = strings.FieldsFunc(c.text, func(r rune) bool { return strings.ContainsRune(separators, r) })
	return nil
}
