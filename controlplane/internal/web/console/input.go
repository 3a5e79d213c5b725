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
	// maxFormBytes limits a form, not counting its file. The longest rules fit twice: as typed, and in the "before"
	// field.
	maxFormBytes = 2 << 20
	// maxAnonymousFormBytes limits a form from a user who is not signed in.
	maxAnonymousFormBytes = 64 << 10
)

// readForm reads and checks the posted fields. A file must come last, and is left for the action to stream. If readForm
// refuses a form, its values are not shown again.
func (r *request) readForm(lists params.Repeatable) error {
	limit := int64(maxFormBytes)
	if r.actor.User == 0 {
		limit = maxAnonymousFormBytes
	}
	read := r.readURLEncoded
	mediaType, _, _ := mime.ParseMediaType(r.http.Header.Get("Content-Type"))
	if mediaType == "multipart/form-data" && r.actor.User != 0 {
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

// readMultipart reads the fields up to the first file, which it stores in r.file unread.
func (r *request) readMultipart(remaining int64) (url.Values, error) {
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
		remaining -= int64(len(part.FormName())) + 1
		if remaining < 0 {
			return nil, new(http.MaxBytesError)
		}
		value, err := io.ReadAll(http.MaxBytesReader(r.writer, part, remaining))
		if err != nil {
			return nil, err
		}
		remaining -= int64(len(value))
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

// bind fills a struct from values that are named by its "query" tags, as the API's parameters are.
func bind[T any](values url.Values) (bound T, _ error) {
	if err := binding.MapFormWithTag(&bound, values, "query"); err != nil {
		return bound, problem.Invalid("", "request_invalid", "a field has a value that its form does not offer")
	}
	return bound, nil
}

// validateSchema checks a request body against the limits in its API schema, and returns the first violation.
func validateSchema(body any) error {
	var plain any
	_ = json.Unmarshal(plainjson.Encode(body), &plain) // Encode always returns valid JSON.
	for _, err := range huma.NewModelValidator().Validate(reflect.TypeOf(body), plain) {
		detail, _ := errors.AsType[*huma.ErrorDetail](err)
		return schemaProblem(detail)
	}
	return nil
}

var exceededLimit = regexp.MustCompile(`^expected (number|length|array length) ([<>]=) (\S+)$`)

// schemaProblem rewords a message of the schema validator for users.
func schemaProblem(detail *huma.ErrorDetail) error {
	field := detail.Location
	var comparison, limit string
	if match := exceededLimit.FindStringSubmatch(detail.Message); match != nil {
		comparison = match[1] + match[2]
		limit = match[3]
	}
	switch comparison {
	case "number>=":
		return problem.Invalid(field, "request_invalid", "the number is at least %s", limit)
	case "number<=":
		return problem.Invalid(field, "request_invalid", "the number is at most %s", limit)
	case "length<=":
		return problem.Invalid(field, "request_invalid", "the text has at most %s characters", limit)
	case "array length<=":
		return problem.Invalid(field, "request_invalid", "the list has at most %s entries", limit)
	default:
		return problem.Invalid(field, "request_invalid", "a field is empty, or has a value that it cannot have")
	}
}

// A formReader parses the values of a form. It keeps the first error, so that callers check once after reading all
// fields.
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

// number parses a whole number, which may have full-width digits. It returns zero for an empty field.
func (r *formReader) number(name string) int {
	n, err := strconv.ParseUint(cmp.Or(width.Fold.String(r.text(name)), "0"), 10, 53)
	if err != nil {
		r.fail(problem.Invalid(name, "number_invalid", "%.40q is not a whole number", r.Get(name)))
	}
	return int(n)
}

// localTimeLayout is the format of a datetime-local input, whose value may also have seconds.
const localTimeLayout = "2006-01-02T15:04"

// time parses a time in the workspace's time zone. It returns the zero time for an empty field.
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

// rfc3339 is [formReader.time] in the format that the domain packages take. It returns "" for an empty field.
func (r *formReader) rfc3339(name string) string {
	if t := r.time(name); !t.IsZero() {
		return t.UTC().Format(time.RFC3339Nano)
	}
	return ""
}

// timeValue formats a time for a datetime-local input.
func (r *request) timeValue(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return strings.TrimSuffix(t.In(r.zone).Format(localTimeLayout+":05.999"), ":00")
}

// listItem matches a quoted item, or the text up to the next English or Chinese comma.
var listItem = regexp.MustCompile(`\s*"((?:[^"]|"")*)"\s*(?:[,，、]|$)|([^,，、]+)`)

func (r *formReader) list(name string) (items []string) {
	for _, m := range listItem.FindAllStringSubmatch(r.Get(name), -1) {
		items = append(items, strings.ReplaceAll(m[1], `""`, `"`)+m[2])
	}
	return nonEmpty(items)
}

// listValue formats items so that [formReader.list] reads them back.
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

// nonEmpty trims the items and returns those that are not empty.
func nonEmpty(items []string) (kept []string) {
	for _, item := range items {
		item = strings.TrimSpace(item)
		if item != "" {
			kept = append(kept, item)
		}
	}
	return kept
}

// valuesOf converts fields to a form's default values. Fields with a zero value are left out.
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
