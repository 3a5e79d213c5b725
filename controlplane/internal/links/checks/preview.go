package checks

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// Preview requests a page, and returns the preview that its Open Graph tags describe. A missing tag is replaced by its
// Twitter card tag, or by the page's title or description. The image is not requested.
func (c *Checker) Preview(ctx context.Context, actor accounts.Actor, url string) (link.Preview, error) {
	if err := c.allow(ctx, actor); err != nil {
		return link.Preview{}, err
	}
	destination, err := link.ParseDestination(url, nil)
	if err != nil {
		return link.Preview{}, problem.WithField("url", err)
	}
	var found link.Preview
	check := c.request(ctx, destination.URL, func(res *http.Response) { found = previewOf(res) })
	if check.Error == "" && check.Status >= http.StatusBadRequest {
		check.Error = problem.Textf("it answers with status %d", check.Status)
	}
	switch {
	case ctx.Err() != nil:
		return link.Preview{}, ctx.Err()
	case check.Error != "":
		return link.Preview{}, problem.Invalid("url", "preview_unavailable", "the page cannot be read: %s", check.Error)
	case found == link.Preview{}:
		return found, problem.Invalid("url", "preview_unavailable", "the page has no title, description or image")
	}
	return found, nil
}

func previewOf(res *http.Response) link.Preview {
	tags := readTags(res, "")
	title := cmp.Or(tags["og:title"], tags["twitter:title"], tags[titleElement])
	description := cmp.Or(tags["og:description"], tags["twitter:description"], tags["description"])
	p := link.Preview{
		Title:       truncate(title, links.MaxPreviewTitle),
		Description: truncate(description, links.MaxPreviewDescription),
	}
	image := cmp.Or(tags["og:image:secure_url"], tags["og:image"], tags["og:image:url"], tags["twitter:image"])
	absolute, err := res.Request.URL.Parse(image)
	if image == "" || err != nil {
		return p
	}
	// An image that a link cannot have, such as a data: URL, is left out.
	if d, err := link.ParseDestination(absolute.String(), nil); err == nil {
		p.Image = d.URL
	}
	return p
}

func truncate(text string, limit int) string {
	return strings.TrimSpace(fmt.Sprintf("%.*s", limit, text))
}

// titleElement is the key of the page's title among the results of [readTags].
const titleElement = "<title>"

// readTags returns the first content of each meta tag, by its lower-case name, and the page's title. Each is one line
// of UTF-8. A response that is not HTML has none. If stopAt is not empty, the page is read only up to that tag.
func readTags(res *http.Response, stopAt string) map[string]string {
	kind := res.Header.Get("Content-Type")
	if !strings.Contains(strings.ToLower(kind), "html") {
		return nil
	}
	text, err := charset.NewReader(io.LimitReader(res.Body, maxPageBytes), kind)
	if err != nil {
		return nil
	}
	tags := map[string]string{}
	add := func(name, content string) {
		words := strings.FieldsFunc(content, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
		tags[name] = cmp.Or(tags[name], strings.ToValidUTF8(strings.Join(words, " "), ""))
	}
	for page := html.NewTokenizer(text); page.Next() != html.ErrorToken; {
		switch t := page.Token(); {
		case t.Type == html.StartTagToken && t.Data == "title" && page.Next() == html.TextToken:
			add(titleElement, page.Token().Data)
		case t.Data == "meta":
			name := cmp.Or(attribute(t, "property"), attribute(t, "name"))
			add(strings.ToLower(name), attribute(t, "content"))
		}
		if stopAt != "" && tags[stopAt] != "" {
			break
		}
	}
	return tags
}

func attribute(t html.Token, name string) string {
	for _, a := range t.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}
