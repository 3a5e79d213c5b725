package edits

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/params"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	passwordField = "password"
	// hiddenPassword stands for the password in a job's plan, which every editor of the workspace can read.
	hiddenPassword = "(hidden)"
	// passwordPart holds the hash of the password that a job sets, as its only part.
	passwordPart bulk.PartSet[string] = "password"
)

// An object is a JSON object whose members are not decoded.
type object = map[string]json.RawMessage

func isNull(value json.RawMessage) bool { return string(value) == "null" }

// asObject returns the members of a value, or nil if the value is not an object.
func asObject(value json.RawMessage) (members object) {
	if json.Unmarshal(value, &members) != nil {
		return nil
	}
	return members
}

// normalizeValues spells each name as its field does, because JSON is decoded without regard to case.
func normalizeValues(given bulk.FieldValues) (bulk.FieldValues, error) {
	shared := links.SharedFields()
	values := bulk.FieldValues{}
	for name, value := range given {
		i := slices.IndexFunc(shared, func(f links.Field) bool { return strings.EqualFold(f.Name, name) })
		if i < 0 {
			return nil, problem.Invalid("set", "edit_invalid", "%.40q is not a field that many links can share", name)
		}
		f := shared[i]
		if values[f.Name] != nil {
			return nil, params.RepeatedError(f.Name)
		}
		if members := asObject(value); members != nil && f.Type.Kind() == reflect.Struct {
			value = normalizeTexts(members)
		}
		values[f.Name] = value
	}
	return values, nil
}

// normalizeTexts encodes an object of texts, such as utm, with its names in lower case and "" in place of null.
func normalizeTexts(given object) json.RawMessage {
	texts := object{}
	for name, text := range given {
		if isNull(text) {
			text = plainjson.Encode("")
		}
		texts[strings.ToLower(name)] = text
	}
	return plainjson.Encode(texts)
}

// checkConflicts refuses an edit that changes one field in two ways.
func checkConflicts(e *bulk.Edit) error {
	var changed []string
	if len(e.AddTags)+len(e.RemoveTags) > 0 {
		changed = append(changed, "tags")
	}
	if e.ExpiresAt != "" {
		changed = append(changed, "expires_at")
	}
	if e.Replace != nil {
		changed = append(changed, "url", "fallback_url", "rules", "split")
	}
	for _, name := range changed {
		if e.Set[name] != nil {
			return problem.Invalid("set", "edit_invalid", "the edit both sets %s and changes it in another way", name)
		}
	}
	return nil
}

// validateValues checks what an edit sets before any link is changed. It takes a password out of the edit, and returns
// the password's hash.
func (ed *Editor) validateValues(ctx context.Context, actor accounts.Actor, e *bulk.Edit) (hash string, _ error) {
	if len(e.Set) == 0 {
		return "", nil
	}
	fields, err := fieldsFor(e.Set, &links.Spec{})
	if err != nil {
		return "", err
	}
	hash, err = ed.links.ValidateFields(ctx, actor, fields)
	if err != nil {
		return "", err
	}
	if hash != "" {
		e.Set[passwordField] = plainjson.Encode(hiddenPassword)
	}
	return hash, nil
}

// readPasswordHash returns the hash of the password that a job sets, or "" if it sets none.
func (ed *Editor) readPasswordHash(ctx context.Context, j bulk.Job) (string, error) {
	if value := j.Edit.Set[passwordField]; value == nil || isNull(value) {
		return "", nil
	}
	return passwordPart.Get(ctx, ed.db, j.ID, 0)
}

// fieldsFor returns the fields that give one link the values. An object is merged into the link's own, so that setting
// the campaign of many links keeps the source of each.
func fieldsFor(values bulk.FieldValues, spec *links.Spec) (fields links.Fields, _ error) {
	merged := maps.Clone(values)
	for name, value := range values {
		if members := asObject(value); members != nil {
			stored := asObject(plainjson.Encode(spec))
			merged[name] = merge(asObject(stored[name]), members)
		}
	}
	if err := json.Unmarshal(plainjson.Encode(merged), &fields); err != nil {
		return fields, problem.Invalid("set", "edit_invalid", "a value is not JSON as the API takes it: %.200v", err)
	}
	return fields, nil
}

// merge returns an object with some members replaced. A null removes a member.
func merge(stored, changes object) json.RawMessage {
	merged := object{}
	maps.Copy(merged, stored)
	for name, value := range changes {
		if isNull(value) {
			delete(merged, name)
		} else {
			merged[name] = value
		}
	}
	return plainjson.Encode(merged)
}
