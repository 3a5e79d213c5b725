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

// stranger makes the visitor the actor of the public page, if there is one.
func (v *visit) stranger() (accounts.Actor, error) {
	actor, open, err := v.Enforcer.Public(v.ctx)
	actor.From = v.from()
	if err == nil && !open {
		err = errNoPage
	}
	return actor, err
}

func (v *visit) publicPage() error {
	if _, err := v.stranger(); err != nil {
		return err
	}
	var page struct {
		Challenge string
		// Made is the short URL in the page's address. It is not looked up, so the page tells nothing about any link.
		Made string
	}
	code := v.query.Get("made")
	if link.ValidateCode(code) != nil {
		page.Challenge = v.Captcha.New()
		return v.render("public", page)
	}
	d, err := v.Domains.Default(v.ctx)
	if err != nil {
		return err
	}
	page.Made = d.ShortURL(code)
	return v.render("public", page)
}

func (v *visit) shortenPublicly() error {
	actor, err := v.stranger()
	if err != nil {
		return err
	}
	if err := v.Captcha.Check(v.ctx, actor.From, v.form.Get("challenge"), v.form.Get("captcha")); err != nil {
		return err
	}
	made, _, err := v.Links.WriteOne(
		v.ctx,
		actor,
		"",
		links.Op{Fields: links.Fields{URL: patch.Set(v.form.Get("url"))}},
	)
	if err != nil {
		return err
	}
	inReview := made.Link.State(time.Now()) == link.InReview
	return v.redirect(address("/shorten", valuesOf(map[string]any{"made": made.Link.Code, "review": inReview})))
}

// challenge serves one as ID.png or ID.wav.
func (v *visit) challenge() error {
	actor, err := v.stranger()
	if err != nil {
		return err
	}
	var drawn io.WriterTo
	id, extension, _ := strings.Cut(v.r.PathValue("file"), ".")
	mediaType := "image/png"
	if extension == "wav" {
		mediaType = "audio/wav"
		drawn, err = v.Captcha.Sound(v.ctx, actor.From, id, v.code)
	} else {
		drawn, err = v.Captcha.Picture(v.ctx, actor.From, id)
	}
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", mediaType)
	_, _ = drawn.WriteTo(v.w) // a visitor who has left is no error
	return nil
}
