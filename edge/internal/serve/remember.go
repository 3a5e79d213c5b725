package serve

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/page"
)

// Some answers depend on nothing but one request header, so Lua can remember them for later visitors who send the same
// value. See lua/edgelink/remembered.lua.
//
// In the request, rememberHeader has "=" and the value as Lua has read it. In the response, it has the name of a
// question and the answer, with a space between them. The question is named here and not by Lua, because the link may
// have changed since Lua read it.
const rememberHeader = "X-Edgelink-Remember"

// luaAsksAbout reports whether Lua would remember an answer for the same value of a header that the agent has read.
// The two may differ if the visitor has sent the header twice.
func (x *exchange) luaAsksAbout(header string) bool {
	return x.behindNginx() && x.r.Header.Get(rememberHeader) == "="+x.r.Header.Get(header)
}

// offerRule tells Lua which rule the visitor's user agent has matched.
func (x *exchange) offerRule(a link.Answer) {
	if !x.luaAsksAbout("User-Agent") {
		return
	}
	if choice, ok := x.rec.UserAgentChoice(x.now); ok {
		x.w.Header().Set(rememberHeader, choice.Conditions+" "+strconv.Itoa(a.Rule))
	}
}

// offerGonePage gives Lua the page that visitors with this Accept-Language header get for a link in the given state.
func (x *exchange) offerGonePage(state link.State) {
	if !x.luaAsksAbout("Accept-Language") {
		return
	}
	theme := x.theme()
	if x.siteErr != nil { // The page lacks the domain's brand.
		return
	}
	p := theme.Prepare(x.r, inactivePages[state])
	if len(p.HTML) <= maxRememberedPageBytes {
		x.w.Header().Set(rememberHeader, fmt.Sprintf("%d%s %s", x.domain.ID, state, encodePage(p)))
	}
}

// maxRememberedPageBytes keeps the response's headers within nginx's proxy_buffer_size.
const maxRememberedPageBytes = 16 << 10

func encodePage(p page.Response) string {
	text := strings.Join([]string{p.SecurityPolicy, p.Language, string(p.HTML)}, "\n")
	return base64.StdEncoding.EncodeToString([]byte(text))
}
