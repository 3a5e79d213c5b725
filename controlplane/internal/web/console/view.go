package console

import (
	"bytes"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
)

// A view is what a template gets: its page's own data, and what all pages have.
type view struct {
	*frame
	Page any
	// It is the item that a part is about.
	It any
}

// A frame is what is around a page.
type frame struct {
	v     *visit
	Lang  string
	Theme string
	// Workspace is zero for the pages outside of one, and Base is what the paths inside begin with.
	Workspace  accounts.Workspace
	Workspaces []accounts.Workspace
	Base       string
	Email      string
	Can        abilities
	HasSSO     bool
	Outcome    any
	Notice     *notice
	Content    template.HTML
	// placed is true once the refusal has been shown beside its field.
	placed bool
	// formIDs counts the forms by their id.
	formIDs map[string]int
}

// abilities decide what is offered. What is allowed is for the subjects to say.
type abilities struct{ Write, Manage, Moderate, Administer bool }

func (v *visit) frame() (f *frame, err error) {
	a := v.actor
	f = &frame{
		v:         v,
		Lang:      v.Tag.String(),
		Theme:     cookie(v.r, themeCookie),
		Workspace: v.workspace,
		Base:      workspacePath(v.workspace.ID),
		Email:     a.Name,
		HasSSO:    v.SSO != nil,
		Outcome:   v.outcome,
		formIDs:   map[string]int{},
		Can: abilities{
			a.Can(accounts.WriteLinks),
			a.Can(accounts.ManageWorkspace),
			a.Can(accounts.Moderate),
			a.Can(accounts.Administer),
		},
	}
	if v.workspace.ID == 0 {
		return f, nil
	}
	if f.Workspaces, err = v.Accounts.Workspaces(v.ctx, a); err != nil {
		return nil, err
	}
	f.Notice, err = v.takeNotice()
	return f, err
}

// render makes the content before the layout, which shows a refusal that no field has.
func (v *visit) render(name string, data any) error {
	f, err := v.frame()
	if err != nil {
		return err
	}
	var content strings.Builder
	page := v.pages[name]()
	must(f, page.ExecuteTemplate(&content, "content", view{frame: f, Page: data}))
	f.Content = template.HTML(content.String())
	var whole bytes.Buffer
	must(f, page.ExecuteTemplate(&whole, "layout", view{frame: f, Page: data}))

	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if v.refusal != nil {
		v.w.WriteHeader(v.refusal.Status)
	}
	v.answered = true
	_, _ = whole.WriteTo(v.w) // a visitor who has left is no error
	return nil
}

// With returns the view for a part.
func (w view) With(item any) view {
	w.It = item
	return w
}

// Refusal returns the one that has not been shown yet, and counts it as shown.
func (f *frame) Refusal() string {
	p := f.v.refusal
	if p == nil || f.placed {
		return ""
	}
	f.placed = true
	return f.v.sentence(strings.TrimPrefix(p.Detail, p.Field+": "))
}

// Refused reports whether the page has a problem to show.
func (f *frame) Refused() bool { return f.v.refusal != nil }

// Path returns that of the page, after the workspace's.
func (f *frame) Path() string {
	return strings.TrimPrefix(f.v.r.URL.Path, "/w/"+f.v.r.PathValue("workspace"))
}

// Under reports whether the page is at or below any of the paths.
func (f *frame) Under(paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(f.Path()+"/", path+"/") })
}

// Query returns a parameter of the page's address.
func (f *frame) Query(name string) string { return f.v.query.Get(name) }

// QueryValues returns all values of a parameter that may be repeated, without the empty ones.
func (f *frame) QueryValues(name string) []string { return filled(f.v.query[name]) }

// Without returns the address of the first page, without one value of a parameter.
func (f *frame) Without(name, value string) string {
	others := slices.DeleteFunc(f.QueryValues(name), func(other string) bool { return other == value })
	return f.Here(name, others, "after", "")
}

// Address returns that of a page of the workspace, with the parameters that are not empty.
func (f *frame) Address(path string, pairs ...any) string { return address(f.Base+path, nil, pairs...) }

// Here returns the page's address with some parameters replaced, and without any that are empty.
func (f *frame) Here(pairs ...any) string {
	query := maps.Clone(f.v.query)
	if f.v.r.Method == http.MethodPost {
		clear(query)
	}
	return address(f.v.r.URL.EscapedPath(), query, pairs...)
}

// InRange returns the address of another page of statistics, for the same time as this one.
func (f *frame) InRange(path string, pairs ...any) string {
	return address(f.Base+path, only(f.v.query, "range", "from", "to", "compare"), pairs...)
}

// Reloaded returns where a page that answers a form is to be loaded from again, or "" for any other page.
func (f *frame) Reloaded() string {
	if f.v.r.Method != http.MethodPost {
		return ""
	}
	return address(f.v.r.URL.EscapedPath(), f.v.query, "do", "")
}

func address(path string, query url.Values, pairs ...any) string {
	return strings.TrimSuffix(path+"?"+withPairs(query, pairs).Encode(), "?")
}

func withPairs(query url.Values, pairs []any) url.Values {
	all := url.Values{}
	maps.Copy(all, query)
	for pair := range slices.Chunk(pairs, 2) {
		values, isList := pair[1].([]string)
		if !isList {
			values = []string{fmt.Sprint(pair[1])}
		}
		all[fmt.Sprint(pair[0])] = values
	}
	maps.DeleteFunc(all, func(_ string, values []string) bool { return strings.Join(values, "") == "" })
	return all
}

// State returns a link's state now.
func (f *frame) State(l links.Link) link.State { return l.State(time.Now()) }

// MayEdit reports whether the user can change a link's fields.
func (f *frame) MayEdit(l links.Link) bool { return f.v.mayEdit(l) }

// HasPassed reports whether a time is set and over.
func (f *frame) HasPassed(t time.Time) bool { return !t.IsZero() && t.Before(time.Now()) }

// When returns a time as the workspace's clocks show it.
func (f *frame) When(t time.Time) string { return f.v.format(t.In(f.v.zone), "time") }

// Ago returns how long ago a time was or, after a week, its date.
func (f *frame) Ago(t time.Time) string {
	switch ago := time.Since(t); {
	case ago < 2*time.Second:
		return f.v.t("just now")
	case ago < time.Minute:
		return f.v.t("%d seconds ago", int(ago.Seconds()))
	case ago < time.Hour:
		return f.v.t("%d minutes ago", int(ago.Minutes()))
	case ago < 24*time.Hour:
		return f.v.t("%d hours ago", int(ago.Hours()))
	case ago < 7*24*time.Hour:
		return f.v.t("%d days ago", int(ago.Hours()/24))
	}
	return f.v.format(t.In(f.v.zone), "date")
}
