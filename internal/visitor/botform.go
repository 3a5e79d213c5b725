package visitor

import (
	"slices"
	"strings"
)

var (
	// Every browser starts with one of these, as do some apps.
	browserPrefixes = []string{"mozilla/", "opera/", "ucweb", "mqqbrowser", "jdapp"}
	engines         = []string{"webkit", "gecko", "msie ", "trident/", "opera", "goanna/", "servo/", "ladybird/"}
	// Phones, tablets and televisions run countless apps and browsers, each with tokens of its own.
	// WebKit 605 is listed because an iPad's apps claim to run on a Mac.
	appPlatforms = []string{
		"android", "; adr ", "iphone", "ipad", "ipod", "mobile", "harmony", "tv", "ucweb", " silk/", "applewebkit/605",
	}

	// botWords say what a bot does, and are unlikely in the name of a browser on any platform.
	botWords = []string{
		"scrap", "fetch", "resolver", "grabber", "monitor", "uptime", "synthetic", "checker", "validator", "verifier",
		"inspector", "analyzer", "indexer", "optimizer", "screenshot", "observatory", "google-", "-user", "-agent",
	}
	// desktopBotWords could also be part of the name of a phone's app, so they count only on other platforms.
	desktopBotWords = []string{
		"agent", "check", "scan", "test", "audit", "survey", "research", "verif", "valid", "inspect", "analy",
		"diagnos", "insight", "measure", "probe", "extract", "capture", "render", "thumb", "shot", "http", "proxy",
		"feed", "rss", "seo", "sitemap", "favicon", "nutch", "cloudflare",
	}
	topLevelDomains = []string{"com", "net", "org", "io", "ai", "co", "info", "edu", "gov", "dev", "eu", "fr", "uk"}
)

// classifyByForm applies heuristics to the form of a lower-case user agent. It returns a kind of bot, or "".
//
// A person who is taken for a bot cannot open a link with a click limit. The rules therefore depend on how much
// real browsers vary: a WebView may carry any tokens, a phone's browser nearly any, and a desktop browser few.
func classifyByForm(agent string) string {
	inApp := isWebView(agent) || matchSignature(apps, agent) != ""
	switch {
	case !inApp && strings.Contains(agent, "scanner"): // Apps that scan QR codes open links for people.
		return botScanner
	case hasBotSuffix(agent):
		return botCrawler
	case !inApp && !startsLikeBrowser(agent):
		return botScript
	case claimsCompatibility(agent), hasTextInEngineComment(agent):
		return botCrawler
	case inApp:
		return ""
	case hasEmailAddress(agent), containsAny(withoutAndroidModel(agent), botWords):
		return botCrawler
	case containsAny(agent, appPlatforms):
		return ""
	case hasDomainName(agent), containsAny(agent, desktopBotWords), endsInBareName(agent):
		return botCrawler
	case lacksEngine(agent):
		return botScript
	}
	return ""
}

// isWebView reports whether a user agent is that of a browser embedded in a phone's app.
func isWebView(agent string) bool {
	if !strings.Contains(agent, "applewebkit/") {
		return false
	}
	onAndroid := containsAny(agent, []string{"; wv)", ";wv)", "version/4.0 chrome/"})
	onIOS := strings.Contains(agent, " mobile/") && !strings.Contains(agent, " safari/")
	return onAndroid || onIOS || strings.Contains(agent, " arkweb/")
}

func startsLikeBrowser(agent string) bool {
	for _, prefix := range browserPrefixes {
		if strings.HasPrefix(agent, prefix) {
			return true
		}
	}
	// In its data-saving mode, UC Browser starts with the name of the device.
	return strings.Contains(agent, "ucbrowser/")
}

// hasBotSuffix reports whether a word ends in "bot". Cubot is a maker of phones.
func hasBotSuffix(agent string) bool {
	for {
		before, after, found := strings.Cut(agent, "bot")
		if !found {
			return false
		}
		endsWord := after == "" || !isWordByte(after[0])
		if endsWord && !strings.HasSuffix(before, "cu") {
			return true
		}
		agent = after
	}
}

// claimsCompatibility finds the convention "(compatible; Name/1.0)", which browsers other than
// Internet Explorer and Konqueror do not use.
func claimsCompatibility(agent string) bool {
	for {
		before, after, found := strings.Cut(agent, "compatible")
		if !found {
			return false
		}
		inComment := strings.HasSuffix(before, "(") || strings.HasPrefix(after, ";")
		name := strings.TrimLeft(after, ";, ")
		if inComment && !hasBrowserName(name) {
			return true
		}
		agent = after
	}
}

func hasBrowserName(text string) bool {
	version, isExplorer := strings.CutPrefix(text, "msie ")
	if isExplorer {
		return version != "" && isDigit(version[0])
	}
	return strings.HasPrefix(text, "konqueror/")
}

// hasTextInEngineComment finds a name added to "(KHTML, like Gecko)", which browsers leave as it is.
func hasTextInEngineComment(agent string) bool {
	_, after, _ := strings.Cut(agent, "(khtml, like gecko")
	if !strings.HasPrefix(after, ";") && !strings.HasPrefix(after, ",") {
		return false
	}
	added, _, _ := strings.Cut(after, ")")
	return !strings.Contains(added, "safari")
}

// withoutAndroidModel drops the first comment of an Android user agent, because a model can have any name.
func withoutAndroidModel(agent string) string {
	platform, rest, found := strings.Cut(agent, ")")
	if found && strings.Contains(platform, "android") {
		return rest
	}
	return agent
}

// hasEmailAddress reports whether the user agent says where to write to its operator.
func hasEmailAddress(agent string) bool {
	_, host, _ := strings.Cut(agent, "@")
	host, _, _ = strings.Cut(host, " ")
	_, suffix, found := strings.Cut(host, ".")
	return found && suffix != "" && isLetter(suffix[0])
}

// hasDomainName finds a name such as "example.com", but not Internet Explorer's ".NET".
func hasDomainName(agent string) bool {
	for i := 1; i < len(agent); i++ {
		if agent[i] != '.' || !isWordByte(agent[i-1]) {
			continue
		}
		end := i + 1
		for end < len(agent) && isWordByte(agent[end]) {
			end++
		}
		if slices.Contains(topLevelDomains, agent[i+1:end]) {
			return true
		}
	}
	return false
}

// endsInBareName reports whether a desktop browser's user agent is followed by a name without a version.
// Browsers and desktop apps that add their name also add their version, or say that they are browsers.
func endsInBareName(agent string) bool {
	start := max(strings.LastIndex(agent, " safari/"), strings.LastIndex(agent, " firefox/"))
	if start < 0 || strings.Contains(agent, " electron/") {
		return false
	}
	_, name, _ := strings.Cut(agent[start+1:], " ")
	if name == "" || !isLetter(name[0]) {
		return false
	}
	return !strings.ContainsAny(name, "0123456789") && !containsAny(name, []string{"browser", "chrome"})
}

// lacksEngine reports whether something follows "Mozilla/5.0" but names neither a rendering engine nor a browser.
func lacksEngine(agent string) bool {
	return strings.Contains(agent, " ") && !containsAny(agent, engines) && !strings.Contains(agent, "browser")
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func isLetter(c byte) bool   { return 'a' <= c && c <= 'z' }
func isDigit(c byte) bool    { return '0' <= c && c <= '9' }
func isWordByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' }
