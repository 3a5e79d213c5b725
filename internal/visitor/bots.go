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

// previewBots holds the substrings that mark a bot which makes the card of a shared link. iMessage names Facebook's and
// Twitter's bots, Signal names WhatsApp's, and the bots of Teams, Skype and Snapchat have "preview" in their names.
var previewBots = []string{
	"whatsapp/", "facebookexternal", "facebot", "slackbot", "slack-imgproxy", "twitterbot", "telegrambot", "discordbot",
	"linkedinbot", "pinterestbot", "preview", "embedly", "iframely", "vkshare", "kakaotalk-scrap", "mastodon/",
	"cardyb", "google-pagerenderer", "googlemessages", "/web/snippet", "dingtalkbot", "mpcrawler",
	"wechatshareextension", "redditbot", "mattermost-bot", "matrix-org/synapse", "groupmebot", "unfurl",
}

// nonCardBots have one of the substrings of previewBots, but work for a search engine or check a link's safety.
var nonCardBots = []string{"bingpreview", "google web preview", "dingtalkbot-security"}

// IsPreviewBot reports whether a user agent is that of a bot which makes a card from a page's Open Graph tags.
func IsPreviewBot(agent string) bool {
	agent = strings.ToLower(agent[:min(len(agent), MaxUserAgentBytes)])
	return containsAny(agent, previewBots) && !containsAny(agent, nonCardBots)
}

// knownBots holds the substrings that mark a bot anywhere in a user agent, even that of an app's WebView.
// Bots that are not named here are recognised by [classifyByForm].
var knownBots = []signature{
	newSignature(botPreview, previewBots...),
	newSignature(botScanner,
		"barracuda", "proofpoint", "mimecast", "safelinks", "ironport", "ciscosecure", "trendmicro", "trend micro",
		"symantec", "forcepoint", "fortiguard", "sophos", "zscaler", "virustotal", "urlscan", "google-safety",
		"microsoft office", "ms-office", "msoffice", "microsoft outlook", "googleimageproxy", "yahoomailproxy",
		"zgrab"),
	newSignature(botCrawler, "spider", "crawl", "slurp", "http://", "https://", "googleother", "google-inspectiontool",
		"-google", "meta-external", "archiver", "lighthouse"),
	newSignature(botScript, "headless", "phantomjs", "windowspowershell", "selenium", "puppeteer", "playwright"),
	// These services load pages in real browsers, and their names do not say what they do.
	newSignature(botCrawler, "pingdom", " ptst/", " ptst ", "gtmetrix", "dareboost"),
}

// A BotList holds the networks and user agents that an operator counts as bots, in addition to the known ones.
type BotList struct {
	Networks []netip.Prefix `json:"networks"`
	// UserAgents are substrings of user agents, matched case-insensitively.
	UserAgents []string `json:"agents"`
}

// A BotDetector tells bots from people. Its methods return a kind of bot, or "" for a person.
type BotDetector struct {
	networks *netipx.IPSet
	agents   []signature
}

// NewBotDetector returns a detector of the known bots and the listed ones.
func NewBotDetector(list BotList) *BotDetector {
	agents := newSignature(botListed)
	for _, text := range list.UserAgents {
		agents.substrings = append(agents.substrings, strings.ToLower(text))
	}
	return &BotDetector{networks: newIPSet(list.Networks), agents: append([]signature{agents}, knownBots...)}
}

// ClassifyUserAgent classifies a user agent. It is slow enough that callers should cache its result.
func (b *BotDetector) ClassifyUserAgent(agent string) string {
	agent = strings.ToLower(agent)
	kind := matchSignature(b.agents, agent)
	if kind != "" {
		return kind
	}
	return classifyByForm(agent)
}

// ClassifyRequest classifies a request by everything but its user agent. purpose is the value of the
// headers with which browsers announce a prefetch.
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

// IsExpectedBot reports whether traffic from a kind of bot is normal: the kind appears in numbers wherever
// a link is sent or shared, or the operator has listed it.
func IsExpectedBot(kind string) bool {
	return kind == botPreview || kind == botScanner || kind == botPrefetch || kind == botListed
}
