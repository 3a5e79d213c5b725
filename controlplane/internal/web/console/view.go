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
	// Item is the item that a part is about.
	Item any
}

// A frame is what is around a page.
type frame struct {
	req   *request
	Lang  string
	Theme string
	// Workspace is zero for the pages outside of one, and Base is what the paths inside begin with.
	Workspace  accounts.Workspace
	Workspaces []accounts.Workspace
	Base       string
	Email      string
	Can        permissions
	HasSSO     bool
	Outcome    any
	Notice     *notice
	Content    template.HTML
	// problemShown is true once the refusal has been shown beside its field.
	problemShown bool
	// formIDs counts the forms by their id.
	formIDs map[string]int
}

// permissions decide what is offered. What is allowed is for the subjects to say.
type permissions struct{ Write, Manage, Moderate, Administer bool }

func (r *request) frame() (f *frame, err error) {
	a := r.actor
	f = &frame{
		req:       r,
		Lang:      r.Tag.String(),
		Theme:     cookie(r.http, themeCookie),
		Workspace: r.workspace,
		Base:      workspacePath(r.workspace.ID),
		Email:     a.Name,
		HasSSO:    r.SSO != nil,
		Outcome:   r.outcome,
		formIDs:   map[string]int{},
		Can: permissions{
			a.Can(accounts.WriteLinks),
			a.Can(accounts.ManageWorkspace),
			a.Can(accounts.Moderate),
			a.Can(accounts.Administer),
		},
	}
	if r.workspace.ID == 0 {
		return f, nil
	}
	if f.Workspaces, err = r.Accounts.Workspaces(r.ctx, a); err != nil {
		return nil, err
	}
	f.Notice, err = r.takeNotice()
	return f, err
}

// render makes the content before the layout, which shows a refusal that no field has.
func (r *request) render(name string, data any) error {
	f, err := r.frame()
	if err != nil {
		return err
	}
	var content strings.Builder
	page := r.pages[name]()
	must(f, page.ExecuteTemplate(&content, "content", view{frame: f, Page: data}))
	f.Content = template.HTML(content.String())
	var whole bytes.Buffer
	must(f, page.ExecuteTemplate(&whole, "layout", view{frame: f, Page: data}))

	r.writer.Header().Set("Content-Type", "text/html; charset=utf-8")
	if r.problem != nil {
		r.writer.WriteHeader(r.problem.Status)
	}
	r.responded = true
	_, _ = whole.WriteTo(r.writer) // a visitor who has left is no error
	return nil
}

// With returns the view for a part.
func (w view) With(item any) view {
	w.Item = item
	return w
}

// TakeProblem returns the one that has not been shown yet, and counts it as shown.
func (f *frame) TakeProblem() string {
	p := f.req.problem
	if p == nil || f.problemShown {
		return ""
	}
	f.problemShown = true
	return f.req.sentence(strings.TrimPrefix(p.Detail, p.Field+": "))
}

// HasProblem reports whether the page has a problem to show.
func (f *frame) HasProblem() bool { return f.req.problem != nil }

// Path returns that of the page, after the workspace's.
func (f *frame) Path() string {
	return strings.TrimPrefix(f.req.http.URL.Path, "/w/"+f.req.http.PathValue("workspace"))
}

// Under reports whether the page is at or below any of the paths.
func (f *frame) Under(paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(f.Path()+"/", path+"/") })
}

// Query returns a parameter of the page's address.
func (f *frame) Query(name string) string { return f.req.query.Get(name) }

// QueryValues returns all values of a parameter that may be repeated, without the empty ones.
func (f *frame) QueryValues(name string) []string { return nonEmpty(f.req.query[name]) }

// URLWithout returns the address of the first page, without one value of a parameter.
func (f *frame) URLWithout(name, value string) string {
	others := slices.DeleteFunc(f.QueryValues(name), func(other string) bool { return other == value })
	return f.CurrentURL(name, others, "after", "")
}

// WorkspaceURL returns that of a page of the workspace, with the parameters that are not empty.
func (f *frame) WorkspaceURL(path string, pairs ...any) string {
	return buildURL(f.Base+path, nil, pairs...)
}

// CurrentURL returns the page's address with some parameters replaced, and without any that are empty.
func (f *frame) CurrentURL(pairs ...any) string {
	query := maps.Clone(f.req.query)
	if f.req.http.Method == http.MethodPost {
		clear(query)
	}
	return buildURL(f.req.http.URL.EscapedPath(), query, pairs...)
}

// URLInRange returns the address of another page of statistics, for the same time as this one.
func (f *frame) URLInRange(path string, pairs ...any) string {
	return buildURL(f.Base+path, pick(f.req.query, "range", "from", "to", "compare"), pairs...)
}

// ReloadURL returns where a page that answers a form is to be loaded from again, or "" for any other page.
func (f *frame) ReloadURL() string {
	if f.req.http.Method != http.MethodPost {
		return ""
	}
	return buildURL(f.req.http.URL.EscapedPath(), f.req.query, "do", "")
}

func buildURL(path string, query url.Values, pairs ...any) string {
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
func (f *frame) MayEdit(l links.Link) bool { return f.req.mayEdit(l) }

// HasPassed reports whether a time is set and over.
func (f *frame) HasPassed(t time.Time) bool { return !t.IsZero() && t.Before(time.Now()) }

// When returns a time as the workspace's clocks show it.
func (f *frame) When(t time.Time) string { return f.req.format(t.In(f.req.zone), "time") }

// Ago returns how long ago a time was or, after a week, its date.
func (f *frame) Ago(t time.Time) string {
	switch ago := time.Since(t); {
	case ago < 2*time.Second:
		return f.req.t("just now")
	case ago < time.Minute:
		return f.req.t("%d seconds ago", int(ago.Seconds()))
	case ago < time.Hour:
		return f.req.t("%d minutes ago", int(ago.Minutes()))
	case ago < 24*time.Hour:
		return f.req.t("%d hours ago", int(ago.Hours()))
	case ago < 7*24*time.Hour:
		return f.req.t("%d days ago", int(ago.Hours()/24))
	}
	return f.req.format(t.In(f.req.zone), "date")
}
