package visitor

import (
	"net/netip"
	"strings"

	"go4.org/netipx"
)

// The kinds of bot.
const (
	botHead     = "head"
	botPrefetch = "prefetch"
	botPreview  = "preview"
	botScanner  = "scanner"
	botCrawler  = "crawler"
	botScript   = "script"
	botListed   = "listed"
)

// knownBots holds the texts that mark a bot wherever they stand, even in an app's WebView.
// Bots that are not named here are recognised by [classifyByForm].
var knownBots = []signature{
	newSignature(botPreview, "whatsapp/", "facebookexternal", "facebot", "slackbot", "slack-imgproxy", "twitterbot",
		"telegrambot", "discordbot", "linkedinbot", "pinterestbot", "preview", "embedly", "iframely", "vkshare",
		"kakaotalk-scrap", "mastodon/", "cardyb", "google-pagerenderer", "googlemessages", "/web/snippet",
		"dingtalkbot", "mpcrawler"),
	newSignature(
		botScanner,
		"barracuda",
		"proofpoint",
		"mimecast",
		"safelinks",
		"ironport",
		"ciscosecure",
		"trendmicro",
		"trend micro",
		"symantec",
		"forcepoint",
		"fortiguard",
		"sophos",
		"zscaler",
		"virustotal",
		"urlscan",
		"google-safety",
		"microsoft office",
		"ms-office",
		"msoffice",
		"microsoft outlook",
		"googleimageproxy",
		"yahoomailproxy",
		"zgrab",
	),
	newSignature(botCrawler, "spider", "crawl", "slurp", "http://", "https://", "googleother", "google-inspectiontool",
		"-google", "meta-external", "archiver", "lighthouse"),
	newSignature(botScript, "headless", "phantomjs", "windowspowershell", "selenium", "puppeteer", "playwright"),
	// These services load pages in real browsers, and their names do not say what they do.
	newSignature(botCrawler, "pingdom", " ptst/", " ptst ", "gtmetrix", "dareboost"),
}

// A BotList is what an operator counts as bots besides the known ones.
type BotList struct {
	Networks []netip.Prefix `json:"networks"`
	// UserAgents are parts of user agents, in any case.
	UserAgents []string `json:"agents"`
}

// BotDetector tells bots from people. Its methods return a kind of bot, or "".
type BotDetector struct {
	networks *netipx.IPSet
	agents   []signature
}

// NewBotDetector returns the known bots together with the listed ones.
func NewBotDetector(list BotList) *BotDetector {
	agents := newSignature(botListed)
	for _, text := range list.UserAgents {
		agents.texts = append(agents.texts, strings.ToLower(text))
	}
	return &BotDetector{networks: newIPSet(list.Networks), agents: append([]signature{agents}, knownBots...)}
}

// ClassifyUserAgent judges a user agent. It is the slow part, and worth remembering.
func (b *BotDetector) ClassifyUserAgent(agent string) string {
	agent = strings.ToLower(agent)
	kind := matchSignature(b.agents, agent)
	if kind != "" {
		return kind
	}
	return classifyByForm(agent)
}

// ClassifyRequest judges the rest of a request. The purpose is the text of the headers
// with which browsers announce that nobody has asked for the page yet.
func (b *BotDetector) ClassifyRequest(client netip.Addr, method, purpose string) string {
	switch {
	case b.networks.Contains(client):
		return botListed
	case method == "HEAD":
		return botHead
	case purpose != "" && matchSignature(purposes, strings.ToLower(purpose)) != "":
		return botPrefetch
	}
	return ""
}

var purposes = []signature{newSignature(botPrefetch, "prefetch", "prerender", "preview")}

// IsExpectedBot reports whether a kind of bot comes, in numbers, wherever a link is sent
// or shared, or is one that the operator expects.
func IsExpectedBot(kind string) bool {
	return kind == botPreview || kind == botScanner || kind == botPrefetch || kind == botListed
}
