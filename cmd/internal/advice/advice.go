// Package advice owns what the command line adds to an error: the flag or the command that resolves it. The server's
// errors name neither, because the API and the console show them too.
package advice

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/edgelink/edgelink/internal/problem"
)

// An entry is the advice for the errors with one code.
type entry struct {
	code string
	// cause is a regular expression that the error's detail must match, if it is set. It tells apart the causes that
	// share a code. The error's field cannot do that: most such causes share it too, and a failed row has none.
	cause string
	// text may refer to the groups of cause, as $1.
	text string
}

// table holds all advice. The first entry that fits an error is used.
var table = []entry{
	{code: "cdn_invalid", cause: `needs the URL of each server`, text: "give each with --purge-url"},
	{code: "code_taken", cause: `the import is not set to overwrite it$`, text: "--overwrite edits that link"},
	{
		code:  "column_ambiguous",
		cause: `\(column (\w+)\) and .* \(column (\w+)\) could be the destination`,
		text:  "add --column url=$1 or --column url=$2",
	},
	{
		code:  "column_missing",
		cause: `if each whole line is a URL, or column A`,
		text:  "add --format list or --column url=A",
	},
	{code: "column_missing", cause: `such as column (\w+)$`, text: "add --column url=$1"},
	{code: "column_missing", text: "add --column url=NAME"},
	{code: "database_incomplete", text: `when the dump is loaded, run "edgelink restore --in-place"`},
	{code: "date_ambiguous", text: "add --date-order dmy, mdy or ymd"},
	{
		code:  "domain_in_use",
		cause: `can be changed only when the server is started$`,
		text:  "start the server with another --domain first",
	},
	{code: "domain_unknown", cause: `choose one of your domains for the import$`, text: "name it with --domain"},
	{code: "domain_unknown", cause: `choose another for the import$`, text: "name it with --domain"},
	{code: "edge_not_found", cause: `with a token has this id$`, text: `"edgelink edges tokens" lists the ids`},
	{code: "edge_token_not_found", text: `"edgelink edges tokens" lists the ids`},
	{code: "encoding_wrong", cause: `is not UTF-8 text`, text: "add --encoding gb18030, or name another encoding"},
	{code: "entry_fixed", text: "start the server without it in --allow-scheme"},
	{code: "filter_missing", text: "add --all to edit every link"},
	{
		code:  "password_invalid",
		cause: `if its password columns are not used$`,
		text:  "add --column password= --column has_password=",
	},
	{code: "sheet_unknown", text: "name one with --sheet"},
	{
		code:  "url_scheme",
		cause: `the scheme ([A-Za-z0-9+.-]+): is not allowed; `,
		text:  `run "edgelink settings allow --scheme $1", or start the server with --allow-scheme`,
	},
}

// Append returns an error's detail, followed by the advice for it if there is any. The code is empty for the error of
// a failed job, which is stored as text only. Such an error is recognized by its cause alone.
func Append(code, detail string) string {
	for _, e := range table {
		codeFits := e.code == code || code == "" && e.cause != ""
		if !codeFits {
			continue
		}
		cause := regexp.MustCompile(e.cause)
		match := cause.FindStringSubmatchIndex(detail)
		if match != nil {
			return fmt.Sprintf("%s (%s)", detail, cause.ExpandString(nil, e.text, detail, match))
		}
	}
	return detail
}

// Wrap is [Append] for an error of this process, such as one that a server logs or exits with. It returns err
// unchanged unless err wraps a problem that has advice.
func Wrap(err error) error {
	p, isProblem := errors.AsType[*problem.Problem](err)
	if !isProblem {
		return err
	}
	suffix := Append(p.Code, p.Detail)[len(p.Detail):]
	if suffix == "" {
		return err
	}
	return fmt.Errorf("%w%s", err, suffix)
}
