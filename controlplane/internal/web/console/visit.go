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
	// patientTimeout is for a form that goes through a whole file, or all links.
	patientTimeout = time.Hour
	// swapHeader marks a request of the script, for a part of a page.
	swapHeader = "Edgelink-Swap"
	// locationHeader takes the place of a redirect for the script, which would follow one and load the page twice.
	locationHeader = "Edgelink-Location"
)

var errNoPage = problem.New(http.StatusNotFound, "page_not_found", "there is no such page")

// A visit is one request on its way to a page.
type visit struct {
	*Console
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context
	*language
	query url.Values

	// These are set once the visitor has entered a workspace.
	actor     accounts.Actor
	workspace accounts.Workspace
	zone      *time.Location

	// form is what was posted, up to any file.
	form url.Values
	file *multipart.Part
	// refusal is the form's problem, and outcome what else it has left for the page to show.
	refusal  *problem.Problem
	outcome  any
	answered bool
}

// A page is all that is served at one path.
type page struct {
	// enter is nil for a page outside of a workspace.
	enter, show step
	// need is the scopes of which a user must have one before a form is read. The subjects make the exact checks.
	need  accounts.Scopes
	forms actions
	// lists names the parameters of the query, and the fields of the forms, that may be repeated.
	lists params.Repeatable
}

func (c *Console) serve(p page) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Console: c, w: w, r: r, language: c.languages.of(r), query: url.Values{}, zone: time.UTC}
		if err := p.answer(v); err != nil {
			v.fail(err)
		}
	})
}

// answer carries out any form. Unless that has led elsewhere it then shows the page, which
// has what was typed and what is wrong with it.
func (p page) answer(v *visit) error {
	query, err := params.Parse(v.r.URL.RawQuery, p.lists)
	if err != nil {
		return err
	}
	v.query = query
	if p.enter != nil {
		if err := v.take(p.enter); err != nil {
			return err
		}
	}
	if v.r.Method != http.MethodGet && v.r.Method != http.MethodHead {
		v.refuse(v.take(p.carryOut))
	}
	return v.take(p.show)
}

// take runs a step, unless an earlier one has answered.
func (v *visit) take(do step) (err error) {
	if v.answered {
		return nil
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = problem.PanicError(cause)
		}
	}()
	return v.within(requestTimeout, do)
}

func (v *visit) within(limit time.Duration, do step) error {
	ctx, cancel := context.WithTimeout(v.r.Context(), limit)
	defer cancel()
	v.ctx = ctx
	return do(v)
}

// patient takes a step past the server's own limits of time.
func patient(do step) step {
	return func(v *visit) error {
		control := http.NewResponseController(v.w)
		deadline := time.Now().Add(patientTimeout + requestTimeout)
		_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)
		return v.within(patientTimeout, do)
	}
}

func (p page) carryOut(v *visit) error {
	do := p.forms[v.query.Get("do")]
	if do == nil || v.r.Method != http.MethodPost {
		return problem.New(http.StatusBadRequest, "request_invalid", "the page has no such form")
	}
	if p.enter != nil {
		if err := v.actor.Need(p.need); err != nil {
			return err
		}
	}
	if err := v.readForm(p.lists); err != nil {
		return err
	}
	err := do(v)
	if v.file != nil { // a browser shows no answer that comes before it has sent all
		_, _ = io.CopyN(io.Discard, v.file, sheet.MaxFileBytes)
	}
	return err
}

// refuse has the page shown with a problem, if there is one.
func (v *visit) refuse(err error) {
	if err != nil {
		v.refusal = problem.FromError(v.r.Context(), v.Log, err)
	}
}

// tolerate is [visit.refuse] for a page that can do without what it has asked for, as when
// a search is at fault. It returns any other error.
func (v *visit) tolerate(err error) error {
	if p, ok := errors.AsType[*problem.Problem](err); ok && p.Status == http.StatusUnprocessableEntity {
		v.refusal = p
		return nil
	}
	return err
}

func (v *visit) fail(err error) {
	if v.refusal == nil || problem.Code(err) != "" {
		v.refuse(err)
	}
	if v.isAboutRemoved(err) && v.take((*visit).gonePage) == nil {
		return
	}
	if err := v.take(func(v *visit) error { return v.render("error", nil) }); err != nil {
		v.workspace = accounts.Workspace{} // the frame around it needs the database
		if err := v.take(func(v *visit) error { return v.render("error", nil) }); err != nil {
			http.Error(v.w, problem.FromError(v.r.Context(), v.Log, err).Detail, http.StatusInternalServerError)
		}
	}
}

// id is that in the path. For text that is none, it is one that nothing has.
func (v *visit) id() int64 { return db.ParseID(v.r.PathValue("id")) }

func (v *visit) from() visitor.Client { return visitor.ClientFrom(v.r.Context()) }

func workspacePath(id int64) string { return "/w/" + strconv.FormatInt(id, 10) }

// goTo leads to a page of the workspace.
func (v *visit) goTo(format string, args ...any) error {
	return v.redirect(workspacePath(v.workspace.ID) + fmt.Sprintf(format, args...))
}

func (v *visit) redirect(to string) error {
	v.answered = true
	if v.isSwap() {
		v.w.Header().Set(locationHeader, to)
		v.w.WriteHeader(http.StatusNoContent)
		return nil
	}
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

func (v *visit) isSwap() bool { return v.r.Header.Get(swapHeader) != "" }

// pageAddress returns the address of the page that a form was posted from, with its search or its range.
func (v *visit) pageAddress() string {
	from, err := url.Parse(v.r.Referer())
	if err != nil || from.Path != v.r.URL.Path || from.Query().Has("do") {
		return v.r.URL.EscapedPath()
	}
	return address(v.r.URL.EscapedPath(), from.Query())
}

// local returns an address that a browser has named if it is on this site, and else the front page.
func local(address string) string {
	if u, err := url.Parse(
		address,
	); err != nil || u.Host != "" || !strings.HasPrefix(address, "/") || strings.HasPrefix(address, "//") ||
		strings.Contains(address, `\`) {
		return "/"
	}
	return address
}

// origin returns what the console's addresses begin with.
func (v *visit) origin() string { return cmp.Or(v.URL, "http://"+v.r.Host) }
