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
	// maxAnonymousFormBytes is for a form that anybody can post.
	maxAnonymousFormBytes = 64 << 10
)

// readForm leaves a file, which must come last, to be read as it arrives. A form that it refuses is not shown again.
func (r *request) readForm(lists params.Repeatable) error {
	limit := int64(maxFormBytes)
	if r.actor.User == 0 {
		limit = maxAnonymousFormBytes
	}
	read := r.readURLEncoded
	if kind, _, _ := mime.ParseMediaType(r.http.Header.Get("Content-Type")); kind == "multipart/form-data" &&
		r.actor.User != 0 {
		read = r.readMultipart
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
	r.form = form
	return nil
}

func (r *request) readURLEncoded(limit int64) (url.Values, error) {
	r.http.Body = http.MaxBytesReader(r.writer, r.http.Body, limit)
	err := r.http.ParseForm()
	return r.http.PostForm, err
}

func (r *request) readMultipart(room int64) (url.Values, error) {
	upload.ExtendTimeouts(r.writer, r.http)
	parts, err := r.http.MultipartReader()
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
			r.file = part
			return form, nil
		}
		room -= int64(len(part.FormName())) + 1
		if room < 0 {
			return nil, new(http.MaxBytesError)
		}
		value, err := io.ReadAll(http.MaxBytesReader(r.writer, part, room))
		if err != nil {
			return nil, err
		}
		room -= int64(len(value))
		form.Add(part.FormName(), string(value))
	}
	return nil, formTooLarge(maxFormFields, "fields")
}

func (r *request) needFile() error {
	if r.file == nil {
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

// validateSchema holds a request's body to the limits that its schema sets in the API.
func validateSchema(body any) error {
	var plain any
	_ = json.Unmarshal(plainjson.Encode(body), &plain) // it is JSON
	for _, err := range huma.NewModelValidator().Validate(reflect.TypeOf(body), plain) {
		flaw, _ := errors.AsType[*huma.ErrorDetail](err)
		return schemaProblem(flaw)
	}
	return nil
}

var exceededLimit = regexp.MustCompile(`^expected (number|length|array length) ([<>]=) (\S+)$`)

// schemaProblem words what the schema's validator has found.
func schemaProblem(flaw *huma.ErrorDetail) error {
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

// A formReader takes typed values from a form, and keeps the first problem.
type formReader struct {
	url.Values
	zone *time.Location
	err  error
}

func (r *request) reader(values url.Values) *formReader {
	return &formReader{Values: values, zone: r.zone}
}

func (r *formReader) fail(err error) { r.err = cmp.Or(r.err, err) }

func (r *formReader) text(name string) string { return strings.TrimSpace(r.Get(name)) }

// number is zero for an empty field.
func (r *formReader) number(name string) int {
	n, err := strconv.ParseUint(cmp.Or(width.Fold.String(r.text(name)), "0"), 10, 53)
	if err != nil {
		r.fail(problem.Invalid(name, "number_invalid", "%.40q is not a whole number", r.Get(name)))
	}
	return int(n)
}

// localTimeLayout is how a datetime-local input has its value, which may go on with seconds.
const localTimeLayout = "2006-01-02T15:04"

// time reads the workspace's clock, and is zero for an empty field.
func (r *formReader) time(name string) time.Time {
	text := r.text(name)
	if len(text) == len(localTimeLayout) {
		text += ":00"
	}
	t, err := time.ParseInLocation(localTimeLayout+":05", text, r.zone)
	if err != nil && text != "" {
		r.fail(problem.Invalid(name, "time_invalid", "%.40q is not a date with a time", r.Get(name)))
	}
	return t
}

// rfc3339 is [formReader.time] as the subjects take it.
func (r *formReader) rfc3339(name string) string {
	if t := r.time(name); !t.IsZero() {
		return t.UTC().Format(time.RFC3339Nano)
	}
	return ""
}

func (r *request) timeValue(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return strings.TrimSuffix(t.In(r.zone).Format(localTimeLayout+":05.999"), ":00")
}

// listItem is text up to a comma in either language, unless it is all in quotes.
var listItem = regexp.MustCompile(`\s*"((?:[^"]|"")*)"\s*(?:[,，、]|$)|([^,，、]+)`)

func (r *formReader) list(name string) (items []string) {
	for _, m := range listItem.FindAllStringSubmatch(r.Get(name), -1) {
		items = append(items, strings.ReplaceAll(m[1], `""`, `"`)+m[2])
	}
	return nonEmpty(items)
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

func (r *formReader) lines(name string) []string { return nonEmpty(strings.Split(r.Get(name), "\n")) }

func nonEmpty(items []string) (kept []string) {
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
