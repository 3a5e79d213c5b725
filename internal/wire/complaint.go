package wire

import "github.com/edgelink/edgelink/internal/visitor"

// ComplaintsSubject carries a [Complaint] from an edge to one control plane. The reply
// is empty unless it has been stored.
const ComplaintsSubject = "edgelink.v1.complaints"

// The limits of a complaint's texts, in characters.
const (
	MaxDetails = 2000
	MaxContact = 200
)

// A Complaint is a visitor's report of a link.
type Complaint struct {
	Link     int64  `json:"link"`
	Category string `json:"category"`
	Details  string `json:"details,omitempty"`
	Contact  string `json:"contact,omitempty"`
	// Reporter is a keyed hash of their address.
	Reporter string          `json:"reporter"`
	Network  visitor.Network `json:"network"`
}

// Reporter returns what tells a visitor's complaints from those of others.
func (s Settings) Reporter(subscriber string) string { return s.mac("reporter " + subscriber)[:16] }
