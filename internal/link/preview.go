package link

import (
	"regexp"
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/imagefile"
)

// PreviewImagePath begins the path at which an edge serves the uploaded image of a link's preview. The image's id, a
// slash and the link's code follow it.
const PreviewImagePath = "/-/preview/"

// A Preview is the card that chat apps show for a link.
type Preview struct {
	Title       string `json:"title,omitempty" doc:"One line of at most 200 characters."`
	Description string `json:"description,omitempty" doc:"One line of at most 500 characters."`
	Image       string `json:"image,omitempty" doc:"An http or https URL, or an uploaded image as upload:ID."`
}

// UploadedImage returns the id of the preview's image, or "" if the image is not an upload.
func (p Preview) UploadedImage() imagefile.ID {
	id, _ := imagefile.ParseReference(p.Image)
	return id
}

// ImageURL returns the absolute URL of the preview's image, for the link at the given address.
func (p Preview) ImageURL(d Domain, code string) string {
	if id := p.UploadedImage(); id != "" {
		return d.ShortURL(PreviewImagePath[1:] + string(id) + "/" + code)
	}
	return p.Image
}

// urlInText matches a web address in a sentence. The address ends at a space, a quote or punctuation beyond ASCII.
var urlInText = regexp.MustCompile(`(?i)(?:https?://|\bwww\.)(?:[!#-;=?-~]|[\pL\pN\pM])+`)

// URLs returns the addresses that the preview shows or loads: those in its texts, and its image's.
func (p Preview) URLs() (urls []string) {
	if p == (Preview{}) {
		return nil
	}
	for _, text := range urlInText.FindAllString(p.Title+" "+p.Description, -1) {
		if d, err := ParseDestination(strings.TrimRight(text, ".,;:!?')]"), nil); err == nil {
			urls = append(urls, d.URL)
		}
	}
	if p.Image != "" && p.UploadedImage() == "" {
		urls = append(urls, p.Image)
	}
	return urls
}

// PublicPreview returns the link's preview if anybody may see it now. A protected link shows none, because a preview
// tells what is behind the link, and is often a copy of the destination's own.
func (r Record) PublicPreview(now time.Time) (_ Preview, shown bool) {
	b := r.behaviour()
	if b.Preview == (Preview{}) || b.isProtected() {
		return Preview{}, false
	}
	if r.State(now) != Active || r.Moderation != ModerationNone || !r.Supported() {
		return Preview{}, false
	}
	return b.Preview, true
}
