// Package params reads the named values of an HTTP request strictly: its query, its form and its headers.
// net/http takes the first value of a repeated name and drops a pair that it cannot decode. Either could
// silently widen a filter, so this package refuses both.
package params

import (
	"net/http"
	"net/url"
	"path"
	"slices"

	"github.com/edgelink/edgelink/internal/problem"
)

// Repeatable names the parameters that may be repeated. Each name is a pattern as for [path.Match].
type Repeatable []string

func (l Repeatable) has(name string) bool {
	return slices.ContainsFunc(l, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // The patterns are constants.
		return matched
	})
}

// Parse decodes a query or a form, and checks it with [Validate].
func Parse(encoded string, repeatable Repeatable) (url.Values, error) {
	values, err := url.ParseQuery(encoded)
	if err != nil {
		return nil, problem.New(http.StatusBadRequest, "request_invalid", "the parameters are not URL-encoded: %v", err)
	}
	if err := Validate(values, repeatable); err != nil {
		return nil, err
	}
	return values, nil
}

// Validate refuses a name that has several values, unless the name is repeatable.
func Validate(values url.Values, repeatable Repeatable) error {
	for name, given := range values {
		if len(given) > 1 && !repeatable.has(name) {
			return RepeatedError(name)
		}
	}
	return nil
}

// ValidateForm applies [Validate] to the values that [http.Request.PostFormValue] reads. No name may be
// repeated. The caller must have limited the size of the body.
func ValidateForm(r *http.Request) error {
	r.PostFormValue("") // This parses the form.
	return Validate(r.PostForm, nil)
}

// RepeatedError returns the error for a parameter that takes one value but was given several.
func RepeatedError(name string) error {
	return problem.Invalid(name, "request_invalid", "%.200q is given more than once, and takes one value", name)
}
