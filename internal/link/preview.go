package link

// PreviewImagePath begins the path at which an edge serves the uploaded image of a link's preview.
const PreviewImagePath = "/-/preview/"

// A Preview is the card that chat apps show for a link.
type Preview struct {
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	Image       string `json:"image,omitempty"`
}
