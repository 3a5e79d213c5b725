package link

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
)

// A StrictBehaviour is a [Behaviour] whose JSON is read strictly. A later release
// may add any field as a restriction, so a program that finds one that it does
// not know must not redirect.
type StrictBehaviour struct {
	Behaviour
	// unsupported is the JSON of a behaviour that this program does not understand.
	// It is written back unchanged, so that no cache gets a copy without the restriction.
	unsupported json.RawMessage
}

// UnmarshalJSON implements [json.Unmarshaler].
func (b *StrictBehaviour) UnmarshalJSON(data []byte) error {
	*b = StrictBehaviour{}
	err := decodeStrictly(data, &b.Behaviour)
	if err != nil || slices.ContainsFunc(b.Rules, Rule.hasUnknownZone) {
		b.unsupported = slices.Clone(data)
	}
	return nil
}

// MarshalJSON implements [json.Marshaler].
func (b *StrictBehaviour) MarshalJSON() ([]byte, error) {
	if b.unsupported != nil {
		return b.unsupported, nil
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(b.Behaviour)
	return text.Bytes(), err
}

// Supported reports whether this program understands everything that decides the link's answer.
func (r Record) Supported() bool {
	return r.Moderation <= ModerationBlock && (r.Behaviour == nil || r.Behaviour.unsupported == nil)
}

// hasUnknownZone reports whether this machine's time zone database is too old to have the rule's zone.
func (r Rule) hasUnknownZone() bool {
	if r.TimeZone == "" {
		return false
	}
	_, err := ParseZone(r.TimeZone)
	return err != nil
}

// UnmarshalJSON implements [json.Unmarshaler]. It refuses a ban of a kind that a
// later release has added, because an edge must not confirm a ban that it cannot enforce.
func (b *Ban) UnmarshalJSON(data []byte) error {
	type fields Ban
	if err := decodeStrictly(data, (*fields)(b)); err != nil {
		return errors.Join(errors.New("a takedown needs a later release; upgrade this program"), err)
	}
	return nil
}

func decodeStrictly(data []byte, v any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(v)
}
