package link

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"reflect"
	"time"

	"github.com/edgelink/edgelink/internal/plainjson"
)

// A UserAgentChoice describes a link whose rules depend on nothing but the User-Agent header. A tier that remembers
// which rule a user agent has matched can then answer without evaluating the rules.
type UserAgentChoice struct {
	// Conditions is a digest of the rules without their destinations. A user agent gets the same [Answer.Rule] from all
	// links that have the same digest.
	Conditions string
	Status     int
	// Targets has the target for each [Answer.Rule]. The first is for a visitor who matches no rule.
	Targets []string
}

// UserAgentChoice returns the choice that holds from the given time until [Answer.Until], if the link has one.
func (r Record) UserAgentChoice(now time.Time) (UserAgentChoice, bool) {
	b := r.behaviour()
	if len(b.Rules) == 0 || !r.Supported() || r.State(now) != Active || r.Moderation != ModerationNone {
		return UserAgentChoice{}, false
	}
	// The fields that are known to be harmless are listed, so that any new field rules the link out.
	harmless := Behaviour{
		Status:      b.Status,
		StartsAt:    b.StartsAt,
		FallbackURL: b.FallbackURL,
		UTM:         b.UTM,
		Rules:       b.Rules,
	}
	if !reflect.DeepEqual(*b, harmless) {
		return UserAgentChoice{}, false
	}
	choice := UserAgentChoice{Status: cmp.Or(b.Status, http.StatusFound), Targets: []string{b.UTM.AddTo(r.URL)}}
	var conditions []Rule
	for _, rule := range b.Rules {
		choice.Targets = append(choice.Targets, b.UTM.AddTo(rule.URL))
		rule.URL = ""
		byUserAgent := Rule{Device: rule.Device, OS: rule.OS, Browser: rule.Browser, App: rule.App}
		if !reflect.DeepEqual(rule, byUserAgent) {
			return UserAgentChoice{}, false
		}
		conditions = append(conditions, rule)
	}
	// The hash is cryptographic, so that nobody can craft rules that share the digest of another workspace's.
	digest := sha256.Sum256(plainjson.Encode(conditions))
	choice.Conditions = base64.RawURLEncoding.EncodeToString(digest[:15])
	return choice, true
}
