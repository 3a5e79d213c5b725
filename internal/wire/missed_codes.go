package wire

// MissedCodesSubject carries [MissedCodes] from an edge to one control plane. A message that is lost is not sent again.
const MissedCodesSubject = "edgelink.v1.misses"

// These limits keep a message of [MissedCodes] small.
const (
	MaxMissedCodes     = 1000
	MaxMissedCodeBytes = 100
)

// MissedCodes lists the codes that people have asked an edge for in vain, since its previous message.
type MissedCodes struct {
	Codes []MissedCode `json:"codes"`
}

// A MissedCode is a code that no link has, with the number of requests for it.
type MissedCode struct {
	Domain int64  `json:"domain"`
	Code   string `json:"code"`
	Misses int64  `json:"misses"`
}
