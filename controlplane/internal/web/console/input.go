package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/gin-gonic/gin/binding"
	"golang.org/x/text/width"

	"github.com/edgelink/edgelink/controlplane/internal/web/upload"
	"github.com/edgelink/edgelink/internal/params"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	// maxFormBytes is for all of a form but its file. It has room for the longest rules twice.
	maxFormBytes = 2 << 20
	// maxOpenFormBytes is for a form that anybody can post.
	maxOpenFormBytes = 64 << 10
)

// readForm leaves a file, which must come last, to be read as it arrives. A form that it refuses is not shown again.
func (v *visit) readForm(lists params.Repeatable) error {
	limit := int64(maxFormBytes)
	if v.actor.User == 0 {
		limit = maxOpenFormBytes
	}
	read := v.readEncoded
	if kind, _, _ := mime.ParseMediaType(
		v.r.Header.Get("Content-Type"),
	); kind == "multipart/form-data" &&
		v.actor.User != 0 {
		read = v.readParts
	}
	form, err := read(limit)
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return formTooLarge(int(limit>>10), "KiB")
	}
	if problem.Code(err) != "" {
		return err
	}
	if err != nil {
		return problem.New(http.StatusBadRequest, "request_invalid", "the form did not arrive whole: %v", err)
	}
	if err := checkForm(form, lists); err != nil {
		return err
	}
	for _, values := range form {
		for i, value := range values {
			values[i] = strings.ReplaceAll(value, "\r\n", "\n")
		}
	}
	v.form = form
	return nil
}

func (v *visit) readEncoded(limit int64) (url.Values, error) {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, limit)
	err := v.r.ParseForm()
	return v.r.PostForm, err
}

func (v *visit) readParts(room int64) (url.Values, error) {
	upload.ExtendTimeouts(v.w, v.r)
	parts, err := v.r.MultipartReader()
	if err != nil {
		return nil, err
	}
	form := url.Values{}
	for range maxFormFields {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return form, nil
		}
		if err != nil {
			return nil, err
		}
		if part.FileName() != "" {
			v.file = part
			return form, nil
		}
		room -= int64(len(part.FormName())) + 1
		if room < 0 {
			return nil, new(http.MaxBytesError)
		}
		value, err := io.ReadAll(http.MaxBytesReader(v.w, part, room))
		if err != nil {
			return nil, err
		}
		room -= int64(len(value))
		form.Add(part.FormName(), string(value))
	}
	return nil, formTooLarge(maxFormFields, "fields")
}

func (v *visit) needFile() error {
	if v.file == nil {
		return problem.Invalid("file", "file_missing", "choose a file")
	}
	return nil
}

// bind fills a struct by the names that the API has for its fields in a query.
func bind[T any](values url.Values) (filled T, _ error) {
	if err := binding.MapFormWithTag(&filled, values, "query"); err != nil {
		return filled, problem.Invalid("", "request_invalid", "a field has a value that its form does not offer")
	}
	return filled, nil
}

// conform holds a request's body to the limits that its schema sets in the API.
func conform(body any) error {
	var plain any
	_ = json.Unmarshal(plainjson.Encode(body), &plain) // it is JSON
	for _, err := range huma.NewModelValidator().Validate(reflect.TypeOf(body), plain) {
		flaw, _ := errors.AsType[*huma.ErrorDetail](err)
		return plainFlaw(flaw)
	}
	return nil
}

var exceededLimit = regexp.MustCompile(`^expected (number|length|array length) ([<>]=) (\S+)$`)

// plainFlaw words what the schema's validator has found.
func plainFlaw(flaw *huma.ErrorDetail) error {
	switch limit := append(exceededLimit.FindStringSubmatch(flaw.Message), "", "", "", ""); limit[1] + limit[2] {
	case "number>=":
		return problem.Invalid(flaw.Location, "request_invalid", "the number is at least %s", limit[3])
	case "number<=":
		return problem.Invalid(flaw.Location, "request_invalid", "the number is at most %s", limit[3])
	case "length<=":
		return problem.Invalid(flaw.Location, "request_invalid", "the text has at most %s characters", limit[3])
	case "array length<=":
		return problem.Invalid(flaw.Location, "request_invalid", "the list has at most %s entries", limit[3])
	default:
		return problem.Invalid(flaw.Location, "request_invalid", "a field is empty, or has a value that it cannot have")
	}
}

// A reader takes typed values from a form, and keeps the first problem.
type reader struct {
	url.Values
	zone *time.Location
	err  error
}

func (v *visit) read(values url.Values) *reader { return &reader{Values: values, zone: v.zone} }

func (r *reader) fail(err error) { r.err = cmp.Or(r.err, err) }

func (r *reader) text(name string) string { return strings.TrimSpace(r.Get(name)) }

// number is zero for an empty field.
func (r *reader) number(name string) int {
	n, err := strconv.ParseUint(cmp.Or(width.Fold.String(r.text(name)), "0"), 10, 53)
	if err != nil {
		r.fail(problem.Invalid(name, "number_invalid", "%.40q is not a whole number", r.Get(name)))
	}
	return int(n)
}

// localTime is how a datetime-local input has its value, which may go on with seconds.
const localTime = "2006-01-02T15:04"

// time reads the workspace's clock, and is zero for an empty field.
func (r *reader) time(name string) time.Time {
	text := r.text(name)
	if len(text) == len(localTime) {
		text += ":00"
	}
	t, err := time.ParseInLocation(localTime+":05", text, r.zone)
	if err != nil && text != "" {
		r.fail(problem.Invalid(name, "time_invalid", "%.40q is not a date with a time", r.Get(name)))
	}
	return t
}

// moment is [reader.time] as the subjects take it.
func (r *reader) moment(name string) string {
	if t := r.time(name); !t.IsZero() {
		return t.UTC().Format(time.RFC3339Nano)
	}
	return ""
}

func (v *visit) timeValue(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return strings.TrimSuffix(t.In(v.zone).Format(localTime+":05.999"), ":00")
}

// listItem is text up to a comma in either language, unless it is all in quotes.
var listItem = regexp.MustCompile(`\s*"((?:[^"]|"")*)"\s*(?:[,，、]|$)|([^,，、]+)`)

func (r *reader) list(name string) (items []string) {
	for _, m := range listItem.FindAllStringSubmatch(r.Get(name), -1) {
		items = append(items, strings.ReplaceAll(m[1], `""`, `"`)+m[2])
	}
	return filled(items)
}

func listValue(items []string) string {
	items = slices.Clone(items)
	for i, item := range items {
		if strings.ContainsAny(item, `,，、"`) {
			items[i] = `"` + strings.ReplaceAll(item, `"`, `""`) + `"`
		}
	}
	return strings.Join(items, ", ")
}

func (r *reader) lines(name string) []string { return filled(strings.Split(r.Get(name), "\n")) }

func filled(items []string) (kept []string) {
	for _, item := range items {
		if item = strings.TrimSpace(item); item != "" {
			kept = append(kept, item)
		}
	}
	return kept
}

// valuesOf returns a form's defaults, and leaves out those that are zero.
func valuesOf(fields map[string]any) url.Values {
	values := url.Values{}
	for name, value := range fields {
		if list, isList := value.([]string); isList {
			values[name] = list
		} else if !reflect.ValueOf(value).IsZero() {
			values.Set(name, fmt.Sprint(value))
		}
	}
	return values
}
