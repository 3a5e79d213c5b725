package wire

import "github.com/edgelink/edgelink/internal/visitor"

// AbuseReportsSubject carries an [AbuseReport] from an edge to one control plane. An empty reply means
// that the report was not stored.
const AbuseReportsSubject = "edgelink.v1.complaints"

// The length limits of an abuse report's texts, in characters.
const (
	MaxAbuseReportDetails = 2000
	MaxAbuseReportContact = 200
)

// An AbuseReport is a visitor's complaint about a link.
type AbuseReport struct {
	Link     int64  `json:"link"`
	Category string `json:"category"`
	Details  string `json:"details,omitempty"`
	Contact  string `json:"contact,omitempty"`
	// Reporter is a keyed hash of the visitor's address; see [Settings.ReporterID].
	Reporter string          `json:"reporter"`
	Network  visitor.Network `json:"network"`
}

// ReporterID returns a pseudonym that tells one visitor's abuse reports from those of others.
func (s Settings) ReporterID(subscriber string) string { return s.mac("reporter " + subscriber)[:16] }
