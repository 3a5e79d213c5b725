package redact

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Person is an erased user.
type Person struct {
	ID    int64
	Email string
}

// ruleFields hold the pattern of a list entry and that of a ban. A user chooses their own address, so erasing it must
// not change a rule.
var ruleFields = []string{"pattern", "p"}

// RedactActor is an edit for [Objects] that replaces only the name of an actor who is the person.
func (p Person) RedactActor(o Object) {
	if o["user_id"] == strconv.FormatInt(p.ID, 10) {
		Fields(Always, "name")(o)
	}
}

// Redact is an edit for [Objects]. It replaces the person's address in all texts but rules, and the name in an object
// that describes the person or one of the person's keys. The id stays, so the person's actions remain one actor's.
func (p Person) Redact(o Object) {
	p.RedactActor(o)
	if o["email"] == p.Email || o["owner"] == p.Email {
		Fields(Always, "name")(o)
	}
	for name, value := range o {
		if text, isText := value.(string); isText && !slices.Contains(ruleFields, name) {
			o[name] = p.Without(text)
		}
	}
}

// Without returns a text in which the person's address is replaced. A longer address or a URL that contains it stays.
func (p Person) Without(text string) string {
	if !strings.Contains(text, p.Email) {
		return text
	}
	// The pattern extends each match to the whole address or URL that it is a part of.
	address := regexp.MustCompile(`[\w.+%'/:=?&#-]*` + regexp.QuoteMeta(p.Email) + `(?:[.-]?\w)*`)
	return address.ReplaceAllStringFunc(text, func(match string) string {
		if strings.TrimLeft(match, "'") == p.Email || match == p.Email {
			return strings.TrimSuffix(match, p.Email) + Placeholder
		}
		return match
	})
}

// RedactColumn removes the person from a column of JSON documents.
func (p Person) RedactColumn(ctx context.Context, ed *Editor, rows Rows) error {
	column := rows.Columns[0]
	rows.Where = `INSTR(` + column + `, ?) > 0`
	rows.Args = []any{p.Email}
	return ed.RewriteObjects(ctx, rows, p.Redact)
}
