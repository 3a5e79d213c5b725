package checks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/outbound"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	timeout      = 10 * time.Second
	maxHops      = 10
	maxPageBytes = 512 << 10
	// maxTitleLength is in characters.
	maxTitleLength = 200
)

// A Check is the result of requesting a destination.
type Check struct {
	URL    string `json:"url"`
	Status int    `json:"status" doc:"The HTTP status of the last response, or 0 for none."`
	Chain  []Hop  `json:"chain" nullable:"false" doc:"Each request that was made, in order."`
	Title  string `json:"title"`
	Broken bool   `json:"broken"`
	Error  string `json:"error,omitempty" doc:"Why the destination is broken, or could not be checked."`
}

// A Hop is one request.
type Hop struct {
	URL    string `json:"url"`
	Status int    `json:"status"`
}

// open requests a URL, and reads the title of its page.
func (c *Checker) open(ctx context.Context, url string) Check {
	title := ""
	r := c.request(ctx, url, func(res *http.Response) { title = readTags(res, titleElement)[titleElement] })
	r.Title = truncate(title, maxTitleLength)
	return r
}

// request follows a URL's redirects, and passes the last response to read. A site that only refuses robots does not
// count as broken.
func (c *Checker) request(ctx context.Context, url string, read func(*http.Response)) Check {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	r := Check{URL: url}
	err := c.follow(ctx, &r, read)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		r.Broken = true
		r.Error = problem.Textf("there is no answer in %s", timeout)
	case err != nil:
		r.Broken = !errors.Is(err, outbound.ErrRefused)
		r.Error = fmt.Sprintf("%.200s", err)
	case r.Status == http.StatusNotFound || r.Status == http.StatusGone || r.Status >= http.StatusInternalServerError:
		r.Broken = true
		r.Error = problem.Textf("it answers with status %d", r.Status)
	}
	return r
}

func (c *Checker) follow(ctx context.Context, r *Check, read func(*http.Response)) error {
	client := outbound.WithoutRedirects(c.Client)
	client.Jar, _ = cookiejar.New(nil) // New never fails.
	for url := r.URL; len(r.Chain) < maxHops; {
		r.Status = 0
		r.Chain = append(r.Chain, Hop{URL: url})
		if !strings.HasPrefix(url, "http:") && !strings.HasPrefix(url, "https:") { // The URL opens an app.
			return nil
		}
		res, err := outbound.Do(ctx, client, http.MethodGet, url, http.Header{"Accept": {"text/html,*/*"}}, nil)
		if err != nil {
			return err
		}
		r.Status = res.StatusCode
		r.Chain[len(r.Chain)-1].Status = res.StatusCode
		next, err := res.Location()
		if err != nil || res.StatusCode/100 != 3 {
			read(res)
			return res.Body.Close()
		}
		url = next.String()
		_ = res.Body.Close()
	}
	return problem.Errorf("it still redirects after %d requests", maxHops)
}
