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

// publicActor returns the anonymous actor of the public shortening page. It returns errNoPage if that page is turned
// off.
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
		// Made is the short URL of the code in the page's query. The code is not looked up, so the page reveals nothing
		// about any link.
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
	op := links.Op{Fields: links.Fields{URL: patch.Set(r.form.Get("url"))}}
	made, _, err := r.Links.WriteOne(r.ctx, actor, "", op)
	if err != nil {
		return err
	}
	inReview := made.Link.State(time.Now()) == link.InReview
	return r.redirect(buildURL("/shorten", valuesOf(map[string]any{"made": made.Link.Code, "review": inReview})))
}

// serveCaptcha serves a CAPTCHA challenge as ID.png or ID.wav.
func (r *request) serveCaptcha() error {
	actor, err := r.publicActor()
	if err != nil {
		return err
	}
	var media io.WriterTo
	id, extension, _ := strings.Cut(r.http.PathValue("file"), ".")
	mediaType := "image/png"
	if extension == "wav" {
		mediaType = "audio/wav"
		media, err = r.Captcha.Sound(r.ctx, actor.From, id, r.code)
	} else {
		media, err = r.Captcha.Picture(r.ctx, actor.From, id)
	}
	if err != nil {
		return err
	}
	r.writer.Header().Set("Content-Type", mediaType)
	// A write fails only if the browser has disconnected, which is not an error of the console.
	_, _ = media.WriteTo(r.writer)
	return nil
}
