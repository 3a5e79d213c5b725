package visitor

import (
	"net/netip"
	"strings"

	"go4.org/netipx"
)

// The kinds of bot.
const (
	head     = "head"
	prefetch = "prefetch"
	preview  = "preview"
	scanner  = "scanner"
	crawler  = "crawler"
	script   = "script"
	listed   = "listed"
)

// bots holds the texts that mark a bot wherever they stand, even in an app's WebView.
// Bots that are not named here are recognised by [botByForm].
var bots = []sign{
	named(preview, "whatsapp/", "facebookexternal", "facebot", "slackbot", "slack-imgproxy", "twitterbot",
		"telegrambot", "discordbot", "linkedinbot", "pinterestbot", "preview", "embedly", "iframely", "vkshare",
		"kakaotalk-scrap", "mastodon/", "cardyb", "google-pagerenderer", "googlemessages", "/web/snippet",
		"dingtalkbot", "mpcrawler"),
	named(scanner, "barracuda", "proofpoint", "mimecast", "safelinks", "ironport", "ciscosecure", "trendmicro",
		"trend micro", "symantec", "forcepoint", "fortiguard", "sophos", "zscaler", "virustotal", "urlscan",
		"google-safety", "microsoft office", "ms-office", "msoffice", "microsoft outlook", "googleimageproxy",
		"yahoomailproxy", "zgrab"),
	named(crawler, "spider", "crawl", "slurp", "http://", "https://", "googleother", "google-inspectiontool",
		"-google", "meta-external", "archiver", "lighthouse"),
	named(script, "headless", "phantomjs", "windowspowershell", "selenium", "puppeteer", "playwright"),
	// These services load pages in real browsers, and their names do not say what they do.
	named(crawler, "pingdom", " ptst/", " ptst ", "gtmetrix", "dareboost"),
}

// A BotList is what an operator counts as bots besides the known ones.
type BotList struct {
	Networks []netip.Prefix `json:"networks"`
	// Agents are parts of user agents, in any case.
	Agents []string `json:"agents"`
}

// Bots tells bots from people. Its methods return a kind of bot, or "".
type Bots struct {
	networks *netipx.IPSet
	agents   []sign
}

// NewBots returns the known bots together with the listed ones.
func NewBots(list BotList) *Bots {
	agents := named(listed)
	for _, text := range list.Agents {
		agents.texts = append(agents.texts, strings.ToLower(text))
	}
	return &Bots{networks: setOf(list.Networks), agents: append([]sign{agents}, bots...)}
}

// ByAgent judges a user agent. It is the slow part, and worth remembering.
func (b *Bots) ByAgent(agent string) string {
	agent = strings.ToLower(agent)
	kind := recognise(b.agents, agent)
	if kind != "" {
		return kind
	}
	return botByForm(agent)
}

// ByRequest judges the rest of a request. The purpose is the text of the headers
// with which browsers announce that nobody has asked for the page yet.
func (b *Bots) ByRequest(client netip.Addr, method, purpose string) string {
	switch {
	case b.networks.Contains(client):
		return listed
	case method == "HEAD":
		return head
	case purpose != "" && recognise(purposes, strings.ToLower(purpose)) != "":
		return prefetch
	}
	return ""
}

var purposes = []sign{named(prefetch, "prefetch", "prerender", "preview")}

// FollowsMessages reports whether a kind of bot comes, in numbers, wherever a link is sent
// or shared, or is one that the operator expects.
func FollowsMessages(kind string) bool {
	return kind == preview || kind == scanner || kind == prefetch || kind == listed
}
