// Package signin is where the visitors of members-only links sign in. A member is
// sent back to the link with a pass, so the destination never comes by here.
package signin

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/page"
	"github.com/edgelink/edgelink/internal/params"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	maxFormBytes = 8 << 10
	timeout      = 15 * time.Second
)

var (
	signIn = page.New(
		"Sign in to open this link",
		"It is only for the members of its workspace.",
		"登录后打开此链接",
		"此链接仅限所属工作区的成员访问。",
	)
	wrong  = page.New("That didn’t work", "The email address or the password is wrong.", "登录失败", "邮箱或密码错误。")
	denied = page.New(
		"You can’t open this link",
		"It is only for the members of its workspace. You can sign in as someone else.",
		"您无权打开此链接",
		"此链接仅限所属工作区的成员访问。您可以换一个账号登录。",
	)
	onward = page.New("You are signed in", "Taking you to the link.", "已登录", "正在前往链接。")
)

// A Gate serves [wire.GatePath].
type Gate struct {
	Accounts *accounts.Store
	Links    *links.Store
	DB       sqlscan.Querier
	// Secure is true if visitors come by HTTPS.
	Secure bool
	// SingleSignOn is the path where that begins, if there is any.
	SingleSignOn string
	Log          *slog.Logger
}

// Handler takes no form from another site.
func (g *Gate) Handler() http.Handler {
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(g.serve))
}

func (g *Gate) serve(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	if err := params.ValidateForm(r); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	shown := onward
	status := http.StatusOK
	token, err := g.session(ctx, w, r)
	if err == nil {
		shown.Form, err = g.pass(ctx, token, r)
	}
	if p, refused := errors.AsType[*problem.Problem](err); refused {
		shown, status = refusal(w, p)
		shown.Form = &page.Form{AskEmail: true, AskPassword: true, Email: r.PostFormValue("email")}
		if g.SingleSignOn != "" {
			shown.Form.SingleSignOnURL = g.SingleSignOn + "?next=" + url.QueryEscape(r.URL.RequestURI())
		}
	} else if err != nil {
		shown, status = failure(problem.FromError(r.Context(), g.Log, err))
	}
	shown.Send(w, r, status)
}

// failure returns the page for an error of the server's own.
func failure(p *problem.Problem) (page.Page, int) {
	if p.Status == http.StatusServiceUnavailable {
		return page.Unavailable(), p.Status
	}
	return page.New("Something went wrong", "The server’s log has the cause under the id "+p.ID+".",
		"出错了", "服务器日志中记录了原因，编号为 "+p.ID+"。"), p.Status
}

func refusal(w http.ResponseWriter, p *problem.Problem) (page.Page, int) {
	switch {
	case p.Status == http.StatusTooManyRequests:
		page.SetRetryAfter(w, p.RetryAfter)
		return page.TooManyAttempts(), p.Status
	case p.Code == "sign_in_failed":
		return wrong, http.StatusForbidden
	case p.Status == http.StatusUnauthorized:
		return signIn, http.StatusOK
	}
	return denied, http.StatusForbidden // also for a link that is not there
}

// session returns the token of the visitor's cookie, or of their sign-in.
func (g *Gate) session(ctx context.Context, w http.ResponseWriter, r *http.Request) (token string, _ error) {
	if r.Method != http.MethodPost {
		return SessionToken(r), nil
	}
	s, err := g.Accounts.SignIn(ctx, accounts.SignIn{
		Email: r.PostFormValue("email"), Password: r.PostFormValue("password"),
		From: visitor.ClientFrom(ctx), UserAgent: r.UserAgent(),
	})
	if err == nil {
		SetCookie(w, s, g.Secure)
	}
	return s.Token, err
}

// pass returns the form that takes a member back to the link.
func (g *Gate) pass(ctx context.Context, token string, r *http.Request) (*page.Form, error) {
	if _, err := g.Accounts.Authenticate(ctx, token, ""); err != nil {
		return nil, err
	}
	id, _ := strconv.ParseInt(strings.TrimPrefix(r.URL.Path, wire.GatePath), 10, 64) // no link has zero
	l, err := g.Links.Get(ctx, accounts.SystemActor("gate"), id)
	if err != nil {
		return nil, err
	}
	if _, err := g.Accounts.Authenticate(ctx, token, strconv.FormatInt(l.Workspace, 10)); err != nil {
		return nil, err
	}
	if !l.MembersOnly {
		return nil, links.NotFound()
	}
	settings, err := origin.ReadSettings(ctx, g.DB)
	return &page.Form{
		Action: l.Domain.ShortURLWithQuery(l.Code, r.URL.Query().Get("q")),
		Pass:   settings.IssuePass(l.ID, time.Now()),
	}, err
}
