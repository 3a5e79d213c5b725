package wire

import "github.com/edgelink/edgelink/internal/visitor"

// AbuseReportsSubject carries a [AbuseReport] from an edge to one control plane. The reply
// is empty unless it has been stored.
const AbuseReportsSubject = "edgelink.v1.complaints"

// The limits of a complaint's texts, in characters.
const (
	MaxAbuseReportDetails = 2000
	MaxAbuseReportContact = 200
)

// A AbuseReport is a visitor's report of a link.
type AbuseReport struct {
	Link     int64  `json:"link"`
	Category string `json:"category"`
	Details  string `json:"details,omitempty"`
	Contact  string `json:"contact,omitempty"`
	// Reporter is a keyed hash of their address.
	Reporter string          `json:"reporter"`
	Network  visitor.Network `json:"network"`
}

// ReporterID returns what tells a visitor's complaints from those of others.
func (s Settings) ReporterID(subscriber string) string { return s.mac("reporter " + subscriber)[:16] }
