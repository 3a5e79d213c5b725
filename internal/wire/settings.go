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

// Settings is what all edges go by.
type Settings struct {
	Bots visitor.BotList `json:"bots"`
	// AdminURL is where visitors reach a control plane, to sign in.
	AdminURL string `json:"admin_url"`
	// AdminURLConfigured is false while AdminURL is only some control plane's own address.
	AdminURLConfigured bool `json:"admin_url_named,omitempty"`
	// PassKey signs the passes with which they come back.
	PassKey string `json:"pass_key"`
}

// GatePath is where the visitors of a link sign in, with its id after it. The parameter
// "q" has the query that they came with.
const GatePath = "/go/"

// passLife allows for a slow phone, and for clocks that differ.
const passLife = 2 * time.Minute

// IssuePass returns what lets its bearer through to one members-only link, briefly.
func (s Settings) IssuePass(link int64, now time.Time) string {
	return s.sign(link, now.Add(passLife).Unix())
}

// VerifyPass reports whether a pass is good for a link.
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
