package serve

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"net/http"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
)

//go:embed preview_card.html
var cardSource string

// cardLayout neither refreshes nor names the destination as canonical, because a bot would follow either, and show the
// destination's card.
var cardLayout = template.Must(template.New("card").Parse(cardSource))

// A card is the content of the page that gives a link's preview to a chat app's bot.
type card struct {
	Title, Description, ImageURL, ShortURL string
	// Location is where the link leads, for a person who has been mistaken for a bot. It was validated on write.
	Location template.URL
}

// sendCard sends the link's preview as a page with Open Graph tags.
func (x *exchange) sendCard(a link.Answer) int {
	p := x.rec.Behaviour.Preview
	var html strings.Builder
	err := cardLayout.Execute(&html, card{
		// Most apps show no card without a title.
		Title:       cmp.Or(p.Title, link.Readable(x.domain.Host)),
		Description: p.Description,
		ImageURL:    p.ImageURL(x.domain, x.rec.Code),
		ShortURL:    x.shortURL(),
		Location:    template.URL(a.Location),
	})
	if err != nil {
		panic(fmt.Sprintf("serve: %v", err)) // Only a bug in the layout can cause this.
	}
	x.logTarget(a.Target)
	x.w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	x.w.Header().Set("Vary", "User-Agent")
	return sendBody(x.w, http.StatusOK, "text/html; charset=utf-8", html.String())
}
