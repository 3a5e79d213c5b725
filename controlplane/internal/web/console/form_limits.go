package console

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/params"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	// maxFormFields is the limit that net/url sets for a form without a file.
	maxFormFields = 10_000
	// maxFormTextBytes limits the total size of the decoded values, which grow when a page escapes them to show them
	// again.
	maxFormTextBytes = 1 << 20
	// maxFormItems limits the total number of items in the lists that are typed into one form.
	maxFormItems = 50_000
	// listSeparators are all characters at which a field is split into items.
	listSeparators = ",，、&\n"
)

// editorRepeatable are the fields of a link's editor that may be repeated.
var editorRepeatable = params.Repeatable{"rules", "split", "*.has", "*.device", "*.os", "*.browser", "*.app", "*.days"}

var rowName = regexp.MustCompile(`^(rules|split)\d{1,4}$`)

// checkForm refuses a form that repeats a field, or that would take far more memory once it is read and shown again.
func checkForm(form url.Values, lists params.Repeatable) error {
	if err := params.Validate(form, lists); err != nil {
		return err
	}
	items := 0
	size := 0
	for name, values := range form {
		for _, value := range values {
			size += len(value)
		}
		// A domain's file is never split into items, and the link editor checks the "before" field separately.
		if name == "content" || name == beforeField {
			continue
		}
		for _, value := range values {
			items += countSeparators(value)
		}
		if strings.HasSuffix(name, ".has") && hasDuplicates(values) {
			return problem.Invalid(name, "request_invalid", "a rule has each condition once")
		}
	}
	if size > maxFormTextBytes {
		return formTooLarge(maxFormTextBytes>>10, "KiB of text")
	}
	if items > maxFormItems {
		return formTooLarge(maxFormItems, "items in its lists")
	}
	if err := checkRows(form, "rules", links.MaxRules, "too_many_rules"); err != nil {
		return err
	}
	return checkRows(form, "split", links.MaxVariants, "split_invalid")
}

// checkRows checks the number and the names of the editor's rows. Each row reads and shows all fields that begin with
// its name, so repeated names would multiply the work.
func checkRows(form url.Values, list string, limit int, code string) error {
	rows := form[list]
	// The editor adds a row before the link is validated, so a form that is a little over the limit must still be
	// accepted, to let the user remove rows.
	if len(rows) > 2*limit {
		return problem.Invalid(list, code, "the form has %d rows of %s; the limit is %d", len(rows), list, limit)
	}
	if hasDuplicates(rows) || slices.ContainsFunc(rows, func(row string) bool { return !rowName.MatchString(row) }) {
		return problem.Invalid(list, "request_invalid", "the rows of %s need different names, like %[1]s0", list)
	}
	return nil
}

func countSeparators(text string) (n int) {
	for _, separator := range listSeparators {
		n += strings.Count(text, string(separator))
	}
	return n
}

func hasDuplicates(values []string) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(values)))) < len(values)
}

func formTooLarge(limit int, unit string) error {
	return problem.New(http.StatusRequestEntityTooLarge, "request_too_large", "the form has over %d %s", limit, unit)
}
