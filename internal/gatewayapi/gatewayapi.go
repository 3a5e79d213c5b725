// Package gatewayapi defines the HTTP protocol between a joined edge and a control plane's gateway. It uses only short
// requests and one streamed response, so that it passes ordinary reverse proxies. Every request carries the edge's
// credential as a bearer token, and a failed one gets a problem as its response.
//
// Control planes are upgraded first, so they must go on serving every call of an earlier release.
package gatewayapi

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/imagefile"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/wire"
)

// Prefix begins the path of every request, so that a proxy can publish the gateway alone.
const Prefix = "/edge/"

// These paths are not calls with JSON bodies.
const (
	// EventsPath streams one [Event] after another, as the data of server-sent events.
	EventsPath = Prefix + "v1/events"
	// MessagesPath is followed by a NATS subject. The bodies are the message and its reply.
	MessagesPath = Prefix + "v1/messages/"
	// FilterPath takes a [FilterRequest], and responds with the rest of an encoded [wire.Snapshot]. SizeHeader has the
	// size of the whole, because a proxy may remove Content-Length.
	FilterPath = Prefix + "v1/filter"
	SizeHeader = "X-Edgelink-Size"
)

const (
	// MaxRequestBytes is the size limit of a request's body, and also that of nginx as a proxy.
	MaxRequestBytes = 1 << 20
	// MaxKeys is the most keys that one look-up may have.
	MaxKeys = 500
	// KeepAliveEvery is how often the gateway sends an empty event.
	KeepAliveEvery = 500 * time.Millisecond
)

// These are the codes of the problems that an edge acts on.
const (
	// EdgeUnknown means that the edge must join first.
	EdgeUnknown = "edge_unknown"
	// EdgeRevoked means that the edge must stop, and delete its links.
	EdgeRevoked = "edge_revoked"
	// TokenRefused means that the join token is missing, unknown, expired or revoked.
	TokenRefused = "edge_token_refused"
)

// EdgeID returns the id of the edge that has a credential. It is a hash, so an edge cannot choose another's id, and a
// control plane need not store the credential.
func EdgeID(credential string) string {
	sum := sha256.Sum256([]byte(credential))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:20]))
}

// A Call is a POST request with the JSON of In, whose response is the JSON of Out.
type Call[In, Out any] struct {
	Name string
	// Bulk is true if the call may carry a lot of data. It then travels on other connections than a takedown does.
	Bulk bool
}

// Path returns the path of the call's request.
func (c Call[In, Out]) Path() string { return Prefix + "v1/" + c.Name }

// None is the input or the output of a call that has none.
type None struct{}

// Most calls mirror the function of the same name in package origin.
var (
	// Join makes a new credential valid. For a credential that is valid already, it only renames the edge.
	Join           = Call[JoinRequest, JoinReply]{Name: "join"}
	TakeTokens     = Call[TokenRequest, TokenReply]{Name: "rate-limits"}
	ReplyToInspect = Call[InspectReply, None]{Name: "inspected"}

	ReadHead                   = Call[None, HeadReply]{Name: "head"}
	IsPositionLost             = Call[LostRequest, bool]{Name: "position-lost"}
	ReadBatches                = Call[int64, []json.RawMessage]{Name: "batches"}
	CheckComplete              = Call[None, None]{Name: "complete"}
	ReadDomains                = Call[None, link.Domains]{Name: "domains"}
	ReadBans                   = Call[None, link.Bans]{Name: "bans"}
	ReadSettings               = Call[None, wire.Settings]{Name: "settings"}
	ReadSite                   = Call[int64, link.Site]{Name: "site"}
	ReadLinks                  = Call[[]link.Key, origin.LinkSet]{Name: "links"}
	ReadFoldedCodes            = Call[[]link.Key, origin.FoldedCodes]{Name: "folded-codes"}
	ReadNewestFilterGeneration = Call[None, int64]{Name: "filter-generation"}
	ReadVisitorKey             = Call[None, []byte]{Name: "visitor-key"}
	ReadClickLog               = Call[string, origin.ClickLog]{Name: "click-log"}

	ReadPrefixRules = Call[None, link.PrefixRules]{Name: "prefix-rules", Bulk: true}
	ReadImage       = Call[imagefile.ID, imagefile.File]{Name: "image", Bulk: true}
	ReadTopLinks    = Call[TopLinksRequest, TopLinksReply]{Name: "top-links", Bulk: true}
	// ReadLinkPages returns many consecutive pages, so that a distant edge needs few round trips.
	ReadLinkPages = Call[int64, []origin.LinkPage]{Name: "link-pages", Bulk: true}
)

// A JoinRequest is the input of [Join].
type JoinRequest struct {
	Token string `json:"token"`
	Name  string `json:"name"`
	// Ephemeral is true for an edge whose identity may be deleted once it has been away for long.
	Ephemeral bool `json:"ephemeral,omitempty"`
}

// A FilterRequest is the body of a request for [FilterPath].
type FilterRequest struct {
	Generation int64 `json:"generation"`
	// Offset is how many bytes the edge has from an earlier attempt.
	Offset int `json:"offset"`
}

// A JoinReply has the edge's name, which differs from the requested one if another edge has that.
type JoinReply struct {
	Name string `json:"name"`
}

// A TokenRequest is the input of [ratelimit.Shared.Take].
type TokenRequest struct {
	N       int                `json:"n"`
	Buckets []ratelimit.Bucket `json:"buckets"`
}

// A TokenReply is the result of [ratelimit.Shared.Take].
type TokenReply struct {
	Short ratelimit.Bucket `json:"short"`
	Wait  time.Duration    `json:"wait"`
}

// An InspectReply answers an [Event] that has ReplyTo.
type InspectReply struct {
	ReplyTo  string          `json:"reply_to"`
	Contents json.RawMessage `json:"contents"`
}

// A HeadReply is the output of [ReadHead].
type HeadReply struct {
	Head       origin.Head `json:"head"`
	Registered bool        `json:"registered"`
}

// A LostRequest is the input of [IsPositionLost].
type LostRequest struct {
	Head     origin.Head   `json:"head"`
	Position wire.Position `json:"position"`
}

// A TopLinksRequest is the input of [ReadTopLinks].
type TopLinksRequest struct {
	Epoch    string `json:"epoch"`
	MaxLinks int    `json:"max_links"`
	MaxBytes int    `json:"max_bytes"`
}

// A TopLinksReply is the output of [ReadTopLinks].
type TopLinksReply struct {
	Links []link.Record `json:"links"`
	Head  wire.Position `json:"head"`
}

// An Event is a NATS message for all edges. One without a subject only shows that the stream is alive. As on NATS, an
// event may be lost.
type Event struct {
	Subject string          `json:"subject,omitempty"`
	Data    json.RawMessage `json:"data,omitempty"`
	ReplyTo string          `json:"reply_to,omitempty"`
}
