package installation

import (
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
)

// maxEntries limits each list.
const maxEntries = 100

// An Edit replaces the lists that it gives, then adds entries, and then removes entries.
type Edit struct {
	Schemes patch.Field[[]string] `json:"allowed_schemes" required:"false" doc:"Replaces the list of URL schemes, such as mailto or myapp. Links that have a withdrawn scheme keep redirecting."`
	Origins patch.Field[[]string] `json:"cors_origins" required:"false" doc:"Replaces the list of CORS origins, such as https://app.example.com. Origins match exactly."`
	Add     AllowedEntries        `json:"add" required:"false" doc:"Entries to add to the lists."`
	Remove  AllowedEntries        `json:"remove" required:"false" doc:"Entries to remove from the lists."`
}

// AllowedEntries are some entries of the lists.
type AllowedEntries struct {
	Schemes []string `json:"allowed_schemes" required:"false"`
	Origins []string `json:"cors_origins" required:"false"`
}

// A listEdit is the part of an [Edit] that concerns one list.
type listEdit struct {
	replace     patch.Field[[]string]
	add, remove []string
	// parse returns an entry in the form in which it is stored.
	parse func(string) (string, error)
	// fixed has the entries that are in force without being stored.
	fixed []string
}

func (e Edit) apply(before Lists, serverSchemes []string) (after Lists, err error) {
	schemes := listEdit{
		replace: e.Schemes,
		add:     e.Add.Schemes,
		remove:  e.Remove.Schemes,
		parse:   parseScheme,
		fixed:   serverSchemes,
	}
	after.Schemes, err = schemes.apply(before.Schemes)
	if err != nil {
		return Lists{}, problem.WithField("allowed_schemes", err)
	}
	origins := listEdit{replace: e.Origins, add: e.Add.Origins, remove: e.Remove.Origins, parse: parseOrigin}
	after.Origins, err = origins.apply(before.Origins)
	if err != nil {
		return Lists{}, problem.WithField("cors_origins", err)
	}
	return after, nil
}

func (e listEdit) apply(list []string) ([]string, error) {
	e.replace.ApplyTo(&list)
	kept, err := e.parseAll(list)
	if err != nil {
		return nil, err
	}
	added, err := e.parseAll(e.add)
	if err != nil {
		return nil, err
	}
	removed, err := e.parseAll(e.remove)
	if err != nil {
		return nil, err
	}
	list = sortedSet(append(kept, added...))
	for _, entry := range sortedSet(removed) {
		list, err = e.without(list, entry)
		if err != nil {
			return nil, err
		}
	}
	return list, checkLength(list)
}

func (e listEdit) parseAll(given []string) (entries []string, _ error) {
	if err := checkLength(given); err != nil {
		return nil, err
	}
	for _, text := range given {
		entry, err := e.parse(strings.TrimSpace(text))
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// without removes an entry. It refuses one that is not in the list, because a typing error would leave access open.
func (e listEdit) without(list []string, entry string) ([]string, error) {
	i := slices.Index(list, entry)
	switch {
	case i >= 0:
		return slices.Delete(list, i, i+1), nil
	case slices.Contains(e.fixed, entry):
		return nil, problem.Invalid("", "entry_fixed",
			"the server was started with %q, so only a restart can withdraw it", entry)
	default:
		return nil, problem.Invalid("", "entry_unknown", "%q cannot be withdrawn, because it is not allowed", entry)
	}
}

func checkLength(list []string) error {
	if len(list) > maxEntries {
		return problem.Invalid("", "too_many_entries",
			"the setting has %d entries; the limit is %d", len(list), maxEntries)
	}
	return nil
}

// sortedSet returns the distinct entries in order. The result is never nil, so it is a list in JSON.
func sortedSet(entries []string) []string {
	set := append([]string{}, entries...)
	slices.Sort(set)
	return slices.Compact(set)
}
