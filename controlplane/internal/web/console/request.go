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
	// requestTimeout turns a hung database into an answer.
	requestTimeout = 30 * time.Second
	// longRunningTimeout is for a form that goes through a whole file, or all links.
	longRunningTimeout = time.Hour
	// swapHeader marks a request of the script, for a part of a page.
	swapHeader = "Edgelink-Swap"
	// locationHeader takes the place of a redirect for the script, which would follow one and load the page twice.
	locationHeader = "Edgelink-Location"
)

var errNoPage = problem.New(http.StatusNotFound, "page_not_found", "there is no such page")

// A request is one request on its way to a page.
type request struct {
	*Console
	writer http.ResponseWriter
	http   *http.Request
	ctx    context.Context
	*language
	query url.Values

	// These are set once the visitor has entered a workspace.
	actor     accounts.Actor
	workspace accounts.Workspace
	zone      *time.Location

	// form is what was posted, up to any file.
	form url.Values
	file *multipart.Part
	// problem is the form's problem, and outcome what else it has left for the page to show.
	problem   *problem.Problem
	outcome   any
	responded bool
}

// A page is all that is served at one path.
type page struct {
	// enterWorkspace is nil for a page outside of a workspace.
	enterWorkspace, show handler
	// scopes is the scopes of which a user must have one before a form is read. The subjects make the exact checks.
	scopes  accounts.Scopes
	actions actions
	// repeatable names the parameters of the query, and the fields of the forms, that may be repeated.
	repeatable params.Repeatable
}

func (c *Console) serve(p page) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		req := &request{Console: c, writer: w, http: r, language: c.languages.forRequest(r), query: url.Values{}, zone: time.UTC}
		if err := p.handle(req); err != nil {
			req.renderError(err)
		}
	})
}

// handle carries out any form. Unless that has led elsewhere it then shows the page, which
// has what was typed and what is wrong with it.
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
		r.setProblem(r.run(p.runAction))
	}
	return r.run(p.show)
}

// run runs a step, unless an earlier one has answered.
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

// longRunning takes a step past the server's own limits of time.
func longRunning(do handler) handler {
	return func(r *request) error {
		control := http.NewResponseController(r.writer)
		deadline := time.Now().Add(longRunningTimeout + requestTimeout)
		_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)
		return r.runWithTimeout(longRunningTimeout, do)
	}
}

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
	if r.file != nil { // a browser shows no answer that comes before it has sent all
		_, _ = io.CopyN(io.Discard, r.file, sheet.MaxFileBytes)
	}
	return err
}

// setProblem has the page shown with a problem, if there is one.
func (r *request) setProblem(err error) {
	if err != nil {
		r.problem = problem.FromError(r.http.Context(), r.Log, err)
	}
}

// showIfInvalid is [request.refuse] for a page that can do without what it has asked for, as when
// a search is at fault. It returns any other error.
func (r *request) showIfInvalid(err error) error {
	if p, ok := errors.AsType[*problem.Problem](err); ok && p.Status == http.StatusUnprocessableEntity {
		r.problem = p
		return nil
	}
	return err
}

func (r *request) renderError(err error) {
	if r.problem == nil || problem.Code(err) != "" {
		r.setProblem(err)
	}
	if r.isRemovedResource(err) && r.run((*request).gonePage) == nil {
		return
	}
	if err := r.run(func(r *request) error { return r.render("error", nil) }); err != nil {
		r.workspace = accounts.Workspace{} // the frame around it needs the database
		if err := r.run(func(r *request) error { return r.render("error", nil) }); err != nil {
			http.Error(r.writer, problem.FromError(r.http.Context(), r.Log, err).Detail, http.StatusInternalServerError)
		}
	}
}

// pathID is that in the path. For text that is none, it is one that nothing has.
func (r *request) pathID() int64 { return db.ParseID(r.http.PathValue("id")) }

func (r *request) client() visitor.Client { return visitor.ClientFrom(r.http.Context()) }

func workspacePath(id int64) string { return "/w/" + strconv.FormatInt(id, 10) }

// redirectInWorkspace leads to a page of the workspace.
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

func (r *request) isSwap() bool { return r.http.Header.Get(swapHeader) != "" }

// returnURL returns the address of the page that a form was posted from, with its search or its range.
func (r *request) returnURL() string {
	from, err := url.Parse(r.http.Referer())
	if err != nil || from.Path != r.http.URL.Path || from.Query().Has("do") {
		return r.http.URL.EscapedPath()
	}
	return buildURL(r.http.URL.EscapedPath(), from.Query())
}

// localURL returns an address that a browser has named if it is on this site, and else the front page.
func localURL(address string) string {
	if u, err := url.Parse(address); err != nil || u.Host != "" || !strings.HasPrefix(address, "/") || strings.HasPrefix(address, "//") ||
		strings.Contains(address, `\`) {
		return "/"
	}
	return address
}

// baseURL returns what the console's addresses begin with.
func (r *request) baseURL() string { return cmp.Or(r.URL, "http://"+r.http.Host) }
