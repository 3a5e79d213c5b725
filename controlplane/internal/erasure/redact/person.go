package redact

import (
	"context"
	"regexp"
	"strconv"
	"strings"
)

// A Person is an erased user.
type Person struct {
	ID    int64
	Email string
}

// Redact is an edit for [Objects]. It replaces the person's address in all texts, and the name in an object that
// describes the person or one of the person's keys. The id stays, so the person's actions remain one actor's.
func (p Person) Redact(o Object) {
	if o["user_id"] == strconv.FormatInt(p.ID, 10) || o["email"] == p.Email || o["owner"] == p.Email {
		Fields(Always, "name")(o)
	}
	for name, value := range o {
		if text, isText := value.(string); isText {
			o[name] = p.Without(text)
		}
	}
}

// Without returns a text in which the person's address is replaced. A longer address that contains it stays.
func (p Person) Without(text string) string {
	if !strings.Contains(text, p.Email) {
		return text
	}
	// The pattern extends each match to the whole address that it is a part of.
	address := regexp.MustCompile(`[\w.+%'-]*` + regexp.QuoteMeta(p.Email) + `(?:[.-]?\w)*`)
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
