package links

import (
	"reflect"
	"slices"
	"strconv"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
)

// Fields is what a create or an edit sets, as the user gave it. A field that is left out stays as it is, and null
// empties it.
//
// This struct describes a link's fields for the whole control plane. Each one is stored in the field of [Spec] with
// the same JSON name. The API's schema, authorisation, the audit log, undo, imports, exports and the console's form
// all find the fields here. The tag maxChars limits a text. The tag secret keeps a value out of the API's
// links, exports and forms.
type Fields struct {
	URL           patch.Field[string]         `json:"url" required:"false" doc:"Where the link leads. A new link needs a url."`
	Title         patch.Field[string]         `json:"title" required:"false" maxChars:"500"`
	Notes         patch.Field[string]         `json:"notes" required:"false" maxChars:"5000"`
	Tags          patch.Field[[]string]       `json:"tags" required:"false" doc:"Replaces all of the link's tags."`
	UTM           patch.Field[link.UTM]       `json:"utm" required:"false" doc:"Campaign parameters that are added to each of the link's destinations."`
	StartsAt      patch.Field[string]         `json:"starts_at" required:"false" doc:"When the link starts to redirect, as an RFC 3339 time."`
	ExpiresAt     patch.Field[string]         `json:"expires_at" required:"false" doc:"When the link expires, as an RFC 3339 time."`
	FallbackURL   patch.Field[string]         `json:"fallback_url" required:"false" doc:"Where the link leads once it is expired or used up."`
	Status        patch.Field[int]            `json:"redirect_status" required:"false" doc:"The HTTP status of the redirect: 301, 302, 307 or 308."`
	ForwardQuery  patch.Field[bool]           `json:"forward_query" required:"false" doc:"Add the visitor's query string to the destination."`
	ForwardPath   patch.Field[bool]           `json:"forward_path" required:"false" doc:"Answer for the paths below the code too, and add them to the destination's path."`
	Preview       patch.Field[link.Preview]   `json:"preview" required:"false" doc:"The card that chat apps show for the link."`
	MaxClicks     patch.Field[int64]          `json:"max_clicks" required:"false" doc:"How many people the link redirects before it is used up."`
	Rules         patch.Field[[]link.Rule]    `json:"rules" required:"false" doc:"The first rule that a visitor meets chooses the destination."`
	Split         patch.Field[[]link.Variant] `json:"split" required:"false" doc:"Weighted destinations that replace url for the visitors who meet no rule."`
	OpenInBrowser patch.Field[bool]           `json:"open_in_browser" required:"false" doc:"Ask visitors in an app, such as WeChat, to use their browser."`
	Password      patch.Field[string]         `json:"password" required:"false" secret:"true"`
	MembersOnly   patch.Field[bool]           `json:"members_only" required:"false" doc:"Redirect only the workspace's members, once they have signed in."`
	ExternalID    patch.Field[string]         `json:"external_id" required:"false" maxChars:"255" doc:"The link's id in another system. It is unique in the workspace."`
	Metadata      patch.Field[Metadata]       `json:"metadata" required:"false" doc:"A JSON object of at most 4 KiB, for other programs. Webhooks include it."`
}

// A Field gives access to one of [Fields], and to its stored value in a [Spec].
type Field struct {
	// Name is the field's name in JSON, in forms and in files.
	Name string
	// Type is the type of the stored value.
	Type reflect.Type

	inputIndex, storedIndex []int
	// converted is true if the input has another type than the stored value, as a time does.
	converted bool
	secret    bool
	maxChars  int
}

// allFields is in the order of [Fields].
var allFields = describeFields()

func describeFields() []Field {
	stored := jsonFields(reflect.TypeFor[Spec]())
	var all []Field
	for input := range reflect.TypeFor[Fields]().Fields() {
		name := input.Tag.Get("json")
		target, found := stored[name]
		if !found {
			panic("links: neither Spec nor link.Behaviour has a field with the JSON name " + name)
		}
		value, _ := input.Type.FieldByName("Value")
		maxChars, _ := strconv.Atoi(input.Tag.Get("maxChars")) // A field without the tag has no limit.
		all = append(all, Field{
			Name:        name,
			Type:        target.Type,
			inputIndex:  input.Index,
			storedIndex: target.Index,
			converted:   value.Type != target.Type,
			secret:      input.Tag.Get("secret") == "true",
			maxChars:    maxChars,
		})
	}
	return all
}

// ScalarFields returns the fields that are a bool, a string or an integer, and are not secret. Files and forms handle
// these by their type, without code for each field.
func ScalarFields() []Field {
	scalars := []reflect.Kind{reflect.Bool, reflect.String, reflect.Int, reflect.Int64}
	return slices.DeleteFunc(slices.Clone(allFields), func(f Field) bool {
		return f.secret || !slices.Contains(scalars, f.Type.Kind())
	})
}

// Get returns the field's stored value.
func (f Field) Get(spec *Spec) any { return f.stored(spec).Interface() }

// Set gives the field a value, which must be convertible to the field's type.
func (f Field) Set(fields *Fields, value any) {
	f.input(fields).SetAny(reflect.ValueOf(value).Convert(f.Type).Interface())
}

func (f Field) input(fields *Fields) patch.AnyField {
	return reflect.ValueOf(fields).Elem().FieldByIndex(f.inputIndex).Addr().Interface().(patch.AnyField)
}

func (f Field) stored(spec *Spec) reflect.Value {
	return reflect.ValueOf(spec).Elem().FieldByIndex(f.storedIndex)
}

// WithoutSecrets returns a copy of the spec in which the secret fields are empty.
func (s Spec) WithoutSecrets() Spec {
	for _, f := range allFields {
		if f.secret {
			f.stored(&s).SetZero()
		}
	}
	return s
}

// anyGiven reports whether at least one field is set or emptied.
func (fields *Fields) anyGiven() bool {
	return slices.ContainsFunc(allFields, func(f Field) bool { return f.input(fields).IsGiven() })
}

// copyTo stores the given fields in a spec, except those that must be converted first.
func (fields *Fields) copyTo(spec *Spec) {
	for _, f := range allFields {
		input := f.input(fields)
		if input.IsGiven() && !f.converted {
			f.stored(spec).Set(reflect.ValueOf(input.Any()))
		}
	}
}

// fillFrom takes the fields that are not given from others.
func (fields *Fields) fillFrom(others *Fields) {
	for _, f := range allFields {
		if !f.input(fields).IsGiven() && f.input(others).IsGiven() {
			f.input(fields).SetAny(f.input(others).Any())
		}
	}
}

// checkLengths refuses a text that is longer than its maxChars tag allows.
func (fields *Fields) checkLengths() error {
	for _, f := range allFields {
		if f.maxChars == 0 {
			continue
		}
		text := f.input(fields).Any().(string)
		if err := CheckText(f.Name, text, f.maxChars); err != nil {
			return err
		}
	}
	return nil
}
