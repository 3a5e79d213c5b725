package console

import (
	"io"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
)

// publicActor makes the visitor the actor of the public page, if there is one.
func (r *request) publicActor() (accounts.Actor, error) {
	actor, open, err := r.Enforcer.Public(r.ctx)
	actor.From = r.client()
	if err == nil && !open {
		err = errNoPage
	}
	return actor, err
}

func (r *request) publicPage() error {
	if _, err := r.publicActor(); err != nil {
		return err
	}
	var page struct {
		Challenge string
		// Made is the short URL in the page's address. It is not looked up, so the page tells nothing about any link.
		Made string
	}
	code := r.query.Get("made")
	if link.ValidateCode(code) != nil {
		page.Challenge = r.Captcha.New()
		return r.render("public", page)
	}
	d, err := r.Domains.Default(r.ctx)
	if err != nil {
		return err
	}
	page.Made = d.ShortURL(code)
	return r.render("public", page)
}

func (r *request) shortenPublicly() error {
	actor, err := r.publicActor()
	if err != nil {
		return err
	}
	if err := r.Captcha.Check(r.ctx, actor.From, r.form.Get("challenge"), r.form.Get("captcha")); err != nil {
		return err
	}
	made, _, err := r.Links.WriteOne(
		r.ctx,
		actor,
		"",
		links.Op{Fields: links.Fields{URL: patch.Set(r.form.Get("url"))}},
	)
	if err != nil {
		return err
	}
	inReview := made.Link.State(time.Now()) == link.InReview
	return r.redirect(buildURL("/shorten", valuesOf(map[string]any{"made": made.Link.Code, "review": inReview})))
}

// serveCaptcha serves one as ID.png or ID.wav.
func (r *request) serveCaptcha() error {
	actor, err := r.publicActor()
	if err != nil {
		return err
	}
	var drawn io.WriterTo
	id, extension, _ := strings.Cut(r.http.PathValue("file"), ".")
	mediaType := "image/png"
	if extension == "wav" {
		mediaType = "audio/wav"
		drawn, err = r.Captcha.Sound(r.ctx, actor.From, id, r.code)
	} else {
		drawn, err = r.Captcha.Picture(r.ctx, actor.From, id)
	}
	if err != nil {
		return err
	}
	r.writer.Header().Set("Content-Type", mediaType)
	_, _ = drawn.WriteTo(r.writer) // a visitor who has left is no error
	return nil
}
