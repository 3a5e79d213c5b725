package links

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

var errETagDiffers = problem.New(http.StatusPreconditionFailed, "precondition_failed",
	"the link has been changed since that ETag was read")

// ETag returns the link's entity tag, with its quotes. Each edit changes it, and clicks do not.
func (l Link) ETag() string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%d %d %s", l.ID, l.deletedSeq, plainjson.Encode(l.logged())))
	return fmt.Sprintf(`"%x"`, digest[:12])
}

// matchesETag reports whether the value of an If-Match header accepts the link. A weak tag matches too, because a proxy
// that compresses a response weakens its tag.
func (l Link) matchesETag(ifMatch string) bool {
	current := strings.Trim(l.ETag(), `"`)
	for tag := range strings.SplitSeq(ifMatch, ",") {
		tag = strings.TrimPrefix(strings.TrimSpace(tag), "W/")
		if tag == "*" || strings.Trim(tag, `"`) == current {
			return true
		}
	}
	return false
}
