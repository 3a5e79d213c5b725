package links

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/problem"
)

// Tags selects the links that have all of these tags. In JSON a single tag is a plain string, as in stored jobs.
type Tags []string

// MarshalJSON implements [json.Marshaler].
func (t Tags) MarshalJSON() ([]byte, error) {
	if len(t) == 1 && t[0] != "" {
		return json.Marshal(t[0])
	}
	return json.Marshal([]string(t))
}

// UnmarshalJSON implements [json.Unmarshaler]. An empty text is no tag, as for the filter's other fields.
func (t *Tags) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]string)(t))
	}
	var tag string
	if err := json.Unmarshal(data, &tag); err != nil {
		return err
	}
	*t = nil
	if tag != "" {
		*t = Tags{tag}
	}
	return nil
}

// Clean returns the tags trimmed and distinct. A blank tag is kept, and selects no link.
func (t Tags) Clean() ([]string, error) {
	if len(t) > maxTags {
		return nil, problem.Invalid("tag", "too_many_tags", "the filter has %d tags; the limit is %d", len(t), maxTags)
	}
	return t.distinct(), nil
}

func (t Tags) distinct() (tags []string) {
	for _, tag := range t {
		if tag = strings.TrimSpace(tag); !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	return tags
}

// whereTags finds links by the first tag, and checks each of them for the others.
func (q *query) whereTags(given Tags) error {
	tags, err := given.Clean()
	if err != nil || len(tags) == 0 {
		return err
	}
	q.join(byTag, "link_tags.tag = ?", tags[0])
	if len(tags) > 1 {
		condition, args := HasTags("l.id", tags[1:])
		q.where("", condition, args...)
	}
	return nil
}

// HasTags returns the SQL condition that the link whose id is in a column has all of some distinct tags.
func HasTags(idColumn string, tags []string) (condition string, args []any) {
	list, args := db.In(tags)
	condition = "(SELECT COUNT(*) FROM link_tags other WHERE other.link_id = " + idColumn +
		" AND other.tag IN " + list + ") = ?"
	return condition, append(args, len(tags))
}
