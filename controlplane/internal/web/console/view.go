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

// A view is the data that a template gets: the page's own data, and the frame that all pages have.
type view struct {
	*frame
	Page any
	// Item is the value that a partial template renders.
	Item any
}

// A frame holds the data of the layout around a page. Its methods are the helpers that every template can call.
type frame struct {
	req   *request
	Lang  string
	Theme string
	// Workspace is zero for a page outside of a workspace. Base is the prefix of the workspace's paths.
	Workspace  accounts.Workspace
	Workspaces []accounts.Workspace
	Base       string
	Email      string
	Can        permissions
	HasSSO     bool
	Outcome    any
	Notice     *notice
	Content    template.HTML
	// problemShown is true once the request's problem has been rendered, so that it appears only once.
	problemShown bool
	// formIDs counts how often each form id has been used on the page.
	formIDs map[string]int
}

// permissions decide which controls a page offers. The domain packages decide what is allowed.
type permissions struct{ Write, Manage, Moderate, Administer bool }

func (r *request) frame() (f *frame, err error) {
	actor := r.actor
	f = &frame{
		req:       r,
		Lang:      r.Tag.String(),
		Theme:     cookie(r.http, themeCookie),
		Workspace: r.workspace,
		Base:      workspacePath(r.workspace.ID),
		Email:     actor.Name,
		HasSSO:    r.SSO != nil,
		Outcome:   r.outcome,
		formIDs:   map[string]int{},
		Can: permissions{
			Write:      actor.Can(accounts.WriteLinks),
			Manage:     actor.Can(accounts.ManageWorkspace),
			Moderate:   actor.Can(accounts.Moderate),
			Administer: actor.Can(accounts.Administer),
		},
	}
	if r.workspace.ID == 0 {
		return f, nil
	}
	if f.Workspaces, err = r.Accounts.Workspaces(r.ctx, actor); err != nil {
		return nil, err
	}
	f.Notice, err = r.takeNotice()
	return f, err
}

// render writes a page. It renders the content before the layout, so that the layout shows a problem only if no field
// has shown it.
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
	// A write fails only if the browser has disconnected, which is not an error of the console.
	_, _ = whole.WriteTo(r.writer)
	return nil
}

// With returns a copy of the view for a partial template that renders the item.
func (w view) With(item any) view {
	w.Item = item
	return w
}

// TakeProblem returns the text of the request's problem and marks it as shown. It returns "" if there is no problem, or
// if the problem has been shown already.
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

// Path returns the page's path without the workspace's prefix.
func (f *frame) Path() string {
	return strings.TrimPrefix(f.req.http.URL.Path, "/w/"+f.req.http.PathValue("workspace"))
}

// Under reports whether the page is at or below any of the paths.
func (f *frame) Under(paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(f.Path()+"/", path+"/") })
}

// Query returns a query parameter of the page's URL.
func (f *frame) Query(name string) string { return f.req.query.Get(name) }

// QueryValues returns all values of a parameter that may be repeated, without the empty ones.
func (f *frame) QueryValues(name string) []string { return nonEmpty(f.req.query[name]) }

// URLWithout returns the URL of the list's first page, with one value of a parameter removed.
func (f *frame) URLWithout(name, value string) string {
	others := slices.DeleteFunc(f.QueryValues(name), func(other string) bool { return other == value })
	return f.CurrentURL(name, others, "after", "")
}

// WorkspaceURL returns the URL of a page of the workspace. The pairs are the names and values of its parameters, of
// which the empty ones are left out.
func (f *frame) WorkspaceURL(path string, pairs ...any) string {
	return buildURL(f.Base+path, nil, pairs...)
}

// CurrentURL returns the page's URL with some parameters replaced, and without the empty ones.
func (f *frame) CurrentURL(pairs ...any) string {
	query := maps.Clone(f.req.query)
	if f.req.http.Method == http.MethodPost {
		clear(query)
	}
	return buildURL(f.req.http.URL.EscapedPath(), query, pairs...)
}

// URLInRange returns the URL of another statistics page with the same time range as this page.
func (f *frame) URLInRange(path string, pairs ...any) string {
	return buildURL(f.Base+path, pick(f.req.query, "range", "from", "to", "compare"), pairs...)
}

// ReloadURL returns the URL from which the browser should reload a page that responds to a form. It returns "" for any
// other page.
func (f *frame) ReloadURL() string {
	if f.req.http.Method != http.MethodPost {
		return ""
	}
	return buildURL(f.req.http.URL.EscapedPath(), f.req.query, "do", "")
}

// buildURL joins a path and a query. The pairs replace parameters, as in [withPairs].
func buildURL(path string, query url.Values, pairs ...any) string {
	return strings.TrimSuffix(path+"?"+withPairs(query, pairs).Encode(), "?")
}

// withPairs returns a copy of the query in which the pairs of names and values are set and empty parameters are
// removed. A value may be a list of strings.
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

// State returns a link's current state.
func (f *frame) State(l links.Link) link.State { return l.State(time.Now()) }

// MayEdit reports whether the user can change a link's fields.
func (f *frame) MayEdit(l links.Link) bool { return f.req.mayEdit(l) }

// HasPassed reports whether a time is set and in the past.
func (f *frame) HasPassed(t time.Time) bool { return !t.IsZero() && t.Before(time.Now()) }

// When formats a time in the workspace's time zone.
func (f *frame) When(t time.Time) string { return f.req.format(t.In(f.req.zone), "time") }

// Ago says how long ago a time was. After a week it returns the date instead.
func (f *frame) Ago(t time.Time) string {
	ago := time.Since(t)
	switch {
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
