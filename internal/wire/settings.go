package wire

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/visitor"
)

// Settings holds the configuration that all edges share.
type Settings struct {
	Bots visitor.BotList `json:"bots"`
	// AdminURL is the address of the control plane, where visitors of members-only links sign in.
	AdminURL string `json:"admin_url"`
	// AdminURLConfigured is false if no operator has set AdminURL, so that it is just one control plane's own address.
	AdminURLConfigured bool `json:"admin_url_named,omitempty"`
	// PassKey signs passes. A pass is the short-lived token with which a signed-in visitor returns to an edge.
	PassKey string `json:"pass_key"`
	// ErasedSeq is the change that announced the last erasure. An edge then replaces the files that may hold its text.
	ErasedSeq int64 `json:"erased_seq,omitempty"`
}

// GatePath is the control plane's path at which a link's visitors sign in. The link's id follows it.
// The parameter "q" carries the query of the visitor's original request, and "p" the path that the link forwards.
const GatePath = "/go/"

// passTTL is how long a pass is valid. It allows for a slow phone and for clock skew.
const passTTL = 2 * time.Minute

// IssuePass returns a short-lived token that admits its bearer to one members-only link.
func (s Settings) IssuePass(link int64, now time.Time) string {
	return s.sign(link, now.Add(passTTL).Unix())
}

// VerifyPass reports whether a pass was issued for the link and has not expired.
func (s Settings) VerifyPass(pass string, link int64, now time.Time) bool {
	number, _, _ := strings.Cut(pass, ".")
	until, err := strconv.ParseInt(number, 10, 64)
	return err == nil && now.Unix() < until && hmac.Equal([]byte(pass), []byte(s.sign(link, until)))
}

func (s Settings) sign(link, until int64) string {
	return fmt.Sprint(until, ".", s.mac(fmt.Sprint(link, until)))
}

func (s Settings) mac(text string) string {
	mac := hmac.New(sha256.New, []byte(s.PassKey))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}
