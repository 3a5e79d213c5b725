package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/params"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/visitor"
)

const (
	// requestTimeout limits each handler, so that a hung database leads to an error page.
	requestTimeout = 30 * time.Second
	// longRunningTimeout limits an action that processes a whole file or all links.
	longRunningTimeout = time.Hour
	// swapHeader marks a request from the console's script, which replaces only a part of the page with the response.
	swapHeader = "Edgelink-Swap"
	// locationHeader replaces a redirect in a response to the script. XMLHttpRequest would follow a real redirect, and
	// the page would be loaded twice.
	locationHeader = "Edgelink-Location"
)

var errNoPage = problem.New(http.StatusNotFound, "page_not_found", "there is no such page")

// A request holds the state of one HTTP request to a console page.
type request struct {
	*Console
	writer http.ResponseWriter
	http   *http.Request
	ctx    context.Context
	*language
	query url.Values

	// enterWorkspace sets the actor, the workspace and its time zone.
	actor     accounts.Actor
	workspace accounts.Workspace
	zone      *time.Location

	// form has the posted fields that come before any file.
	form url.Values
	file *multipart.Part
	// problem is the error to show on the page, and outcome is any other result that the action has left for the page.
	problem *problem.Problem
	outcome any
	// responded is true once a response has been written.
	responded bool
}

// A page describes what is served at one path.
type page struct {
	// enterWorkspace is nil for a page outside of a workspace.
	enterWorkspace, show handler
	// The user must have one of these scopes before a form is read. The domain packages make the exact checks.
	scopes  accounts.Scopes
	actions actions
	// repeatable names the query parameters and form fields that may occur more than once.
	repeatable params.Repeatable
}

func (c *Console) serve(p page) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		req := &request{
			Console:  c,
			writer:   w,
			http:     r,
			language: c.languages.forRequest(r),
			query:    url.Values{},
			zone:     time.UTC,
		}
		if err := p.handle(req); err != nil {
			req.renderError(err)
		}
	})
}

// handle runs the action of a posted form, if there is one. Unless the action has responded, handle then shows the
// page, with what the user typed and any problem.
func (p page) handle(r *request) error {
	query, err := params.Parse(r.http.URL.RawQuery, p.repeatable)
	if err != nil {
		return err
	}
	r.query = query
	if p.enterWorkspace != nil {
		if err := r.run(p.enterWorkspace); err != nil {
			return err
		}
	}
	if r.http.Method != http.MethodGet && r.http.Method != http.MethodHead {
		err := r.run(p.runAction)
		r.setProblem(err)
	}
	return r.run(p.show)
}

// run calls a handler with the request timeout, unless an earlier handler has responded. A panic becomes an error.
func (r *request) run(do handler) (err error) {
	if r.responded {
		return nil
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = problem.PanicError(cause)
		}
	}()
	return r.runWithTimeout(requestTimeout, do)
}

func (r *request) runWithTimeout(limit time.Duration, do handler) error {
	ctx, cancel := context.WithTimeout(r.http.Context(), limit)
	defer cancel()
	r.ctx = ctx
	return do(r)
}

// longRunning wraps a handler so that it may outlast the request timeout and the server's read and write deadlines.
func longRunning(do handler) handler {
	return func(r *request) error {
		control := http.NewResponseController(r.writer)
		deadline := time.Now().Add(longRunningTimeout + requestTimeout)
		// If a deadline cannot be extended, the server's own deadline applies.
		_ = control.SetReadDeadline(deadline)
		_ = control.SetWriteDeadline(deadline)
		return r.runWithTimeout(longRunningTimeout, do)
	}
}

// runAction reads the posted form and calls the action that the query names.
func (p page) runAction(r *request) error {
	do := p.actions[r.query.Get("do")]
	if do == nil || r.http.Method != http.MethodPost {
		return problem.New(http.StatusBadRequest, "request_invalid", "the page has no such form")
	}
	if p.enterWorkspace != nil {
		if err := r.actor.Need(p.scopes); err != nil {
			return err
		}
	}
	if err := r.readForm(p.repeatable); err != nil {
		return err
	}
	err := do(r)
	// A browser does not show a response until it has sent the whole file, so the rest of the file is discarded.
	if r.file != nil {
		_, _ = io.CopyN(io.Discard, r.file, sheet.MaxFileBytes)
	}
	return err
}

// setProblem records an error for the page to show. It ignores nil.
func (r *request) setProblem(err error) {
	if err != nil {
		r.problem = problem.FromError(r.http.Context(), r.Log, err)
	}
}

// showIfInvalid records a validation error, such as that of a malformed search, so that the page is still shown. It
// returns any other error.
func (r *request) showIfInvalid(err error) error {
	p, ok := errors.AsType[*problem.Problem](err)
	if ok && p.Status == http.StatusUnprocessableEntity {
		r.problem = p
		return nil
	}
	return err
}

// renderError responds with an error page. If that fails, it tries the page without a workspace, and then plain text.
func (r *request) renderError(err error) {
	if r.problem == nil || problem.Code(err) != "" {
		r.setProblem(err)
	}
	if r.isRemovedResource(err) {
		if err := r.run((*request).gonePage); err == nil {
			return
		}
	}
	if err := r.run((*request).errorPage); err == nil {
		return
	}
	// The layout of a workspace needs the database, which may be what has failed.
	r.workspace = accounts.Workspace{}
	if err := r.run((*request).errorPage); err != nil {
		detail := problem.FromError(r.http.Context(), r.Log, err).Detail
		http.Error(r.writer, detail, http.StatusInternalServerError)
	}
}

func (r *request) errorPage() error { return r.render("error", nil) }

// pathID returns the id in the path. For malformed text it returns an id that no row has.
func (r *request) pathID() int64 { return db.ParseID(r.http.PathValue("id")) }

func (r *request) client() visitor.Client { return visitor.ClientFrom(r.http.Context()) }

func workspacePath(id int64) string { return "/w/" + strconv.FormatInt(id, 10) }

// redirectInWorkspace redirects to a path that is relative to the current workspace.
func (r *request) redirectInWorkspace(format string, args ...any) error {
	return r.redirect(workspacePath(r.workspace.ID) + fmt.Sprintf(format, args...))
}

func (r *request) redirect(to string) error {
	r.responded = true
	if r.isSwap() {
		r.writer.Header().Set(locationHeader, to)
		r.writer.WriteHeader(http.StatusNoContent)
		return nil
	}
	http.Redirect(r.writer, r.http, to, http.StatusSeeOther)
	return nil
}

// isSwap reports whether the console's script has sent the request.
func (r *request) isSwap() bool { return r.http.Header.Get(swapHeader) != "" }

// returnURL returns the URL of the page that the form was posted from, including its search or its time range.
func (r *request) returnURL() string {
	from, err := url.Parse(r.http.Referer())
	if err != nil || from.Path != r.http.URL.Path || from.Query().Has("do") {
		return r.http.URL.EscapedPath()
	}
	return buildURL(r.http.URL.EscapedPath(), from.Query())
}

// localURL returns an address from a browser if it is on this site, and otherwise the front page. This prevents open
// redirects.
func localURL(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host != "" {
		return "/"
	}
	if !strings.HasPrefix(address, "/") || strings.HasPrefix(address, "//") || strings.Contains(address, `\`) {
		return "/"
	}
	return address
}

// baseURL returns the prefix of the console's absolute URLs.
func (r *request) baseURL() string { return cmp.Or(r.URL, "http://"+r.http.Host) }
