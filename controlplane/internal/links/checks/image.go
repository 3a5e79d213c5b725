package checks

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/images"
	"github.com/edgelink/edgelink/controlplane/internal/outbound"
	"github.com/edgelink/edgelink/internal/imagefile"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/ratelimit"
)

const (
	// imagesPerMinute allows for a few pages of a moderator's list of links.
	imagesPerMinute = 200
	// maxImageBytes is about the most that chat apps load for a card.
	maxImageBytes = 5 << 20
)

// Image fetches a preview's image for the console to show, so that the image's host never sees a user's browser.
func (c *Checker) Image(ctx context.Context, actor accounts.Actor, url string) (imagefile.File, error) {
	if err := actor.Need(accounts.WriteLinks | accounts.Moderate); err != nil {
		return imagefile.File{}, err
	}
	bucket := ratelimit.Bucket{Name: fmt.Sprint("preview images ", actor.Creator()), PerMinute: imagesPerMinute}
	if _, wait := c.Limiter.TakeAll(ctx, 1, bucket); wait > 0 {
		return imagefile.File{}, problem.TooManyRequests(wait, "rate_limited",
			"a user may load %d images a minute; wait a moment", imagesPerMinute)
	}
	destination, err := link.ParseDestination(url, nil)
	if err != nil {
		return imagefile.File{}, err
	}
	f, err := c.download(ctx, destination.URL)
	if err != nil {
		return imagefile.File{}, problem.Invalid("url", "preview_unavailable", "the image cannot be read: %.200s", err)
	}
	return f, nil
}

func (c *Checker) download(ctx context.Context, url string) (imagefile.File, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	res, err := outbound.Do(ctx, c.Client, http.MethodGet, url, nil, nil)
	if err != nil {
		return imagefile.File{}, err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return imagefile.File{}, problem.Errorf("it answers with status %d", res.StatusCode)
	}
	data, err := io.ReadAll(io.LimitReader(res.Body, maxImageBytes+1))
	if err != nil {
		return imagefile.File{}, err
	}
	if len(data) > maxImageBytes {
		return imagefile.File{}, problem.Errorf("it has over %d MiB", maxImageBytes>>20)
	}
	contentType, err := images.ContentType(data)
	return imagefile.File{ContentType: contentType, Data: data}, err
}
