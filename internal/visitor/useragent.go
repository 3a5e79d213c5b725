package visitor

import "strings"

// MaxUserAgentBytes is how much of a user agent is read. A redirect and its click use the same limit.
const MaxUserAgentBytes = 1024

// UserAgentInfo is a parsed user agent. A field that could not be determined is empty.
type UserAgentInfo struct {
	Device, OS, Browser string
	// App is the app in whose in-app browser the link was opened.
	App string
}

// A signature is a name with the lower-case substrings that each identify it. In a list of signatures the first
// match wins, because a user agent also names the browsers that it descends from.
type signature struct {
	name       string
	substrings []string
}

func newSignature(name string, texts ...string) signature { return signature{name, texts} }

func matchSignature(signatures []signature, agent string) string {
	for _, s := range signatures {
		for _, text := range s.substrings {
			if strings.Contains(agent, text) {
				return s.name
			}
		}
	}
	return ""
}

// These tables are our own because the general-purpose libraries know neither China's apps nor HarmonyOS,
// and the one with the most rules takes a millisecond for each user agent.
var (
	apps = []signature{
		newSignature("WeCom", "wxwork/"),
		newSignature("WeChat", "micromessenger"),
		newSignature("QQ", " qq/", " qzone/"),
		newSignature("DingTalk", "dingtalk"),
		newSignature("Alipay", "alipayclient", "aliapp(ap/"),
		newSignature("Taobao", "aliapp(tb"),
		newSignature("Weibo", "weibo"),
		newSignature("Douyin", "aweme"),
		newSignature("Toutiao", "newsarticle"),
		newSignature("TikTok", "musical_ly", "trill_", "tiktok"),
		newSignature("Kuaishou", "kwai", "ksnebula"),
		newSignature("Xiaohongshu", "xhsdiscover", " discover/"),
		newSignature("Feishu", " lark/", "feishu"),
		newSignature("Bilibili", "biliapp"),
		newSignature("Zhihu", "zhihuhybrid"),
		newSignature("Baidu", "baiduboxapp"),
		newSignature("JD", "jdapp"),
		newSignature("Instagram", "instagram"),
		newSignature("Threads", " barcelona "),
		newSignature("Messenger", "fban/messenger", "fb_iab/messenger", "fb_iab/orca"),
		newSignature("Facebook", "fban/", "fbav/", "fb_iab/"),
		newSignature("X", "twitter"),
		newSignature("LinkedIn", "linkedinapp"),
		newSignature("Snapchat", "snapchat"),
		newSignature("Pinterest", "[pinterest/"),
		newSignature("LINE", " line/"),
		newSignature("KakaoTalk", "kakaotalk"),
		newSignature("Telegram", "telegram-android"),
		newSignature("WhatsApp", " wa4a/", " waios/"),
		newSignature("Google", " gsa/"),
	}
	browsers = []signature{
		newSignature("Edge", " edg/", " edga/", " edgios/", " edge/"),
		newSignature("Opera", " opr/", " opt/", "opera"),
		newSignature("Samsung Internet", "samsungbrowser/"),
		newSignature("Huawei Browser", "huaweibrowser/"),
		newSignature("Mi Browser", "miuibrowser/"),
		newSignature("vivo Browser", "vivobrowser/"),
		newSignature("OPPO Browser", "heytapbrowser/", "oppobrowser/"),
		newSignature("Quark", " quark/", " quarkpc/"),
		newSignature("UC Browser", "ucbrowser/"),
		newSignature("QQ Browser", "qqbrowser/"),
		newSignature("Sogou Browser", "sogoumobilebrowser", " metasr "),
		newSignature("Yandex Browser", "yabrowser/", "yasearchbrowser/"),
		newSignature("DuckDuckGo", "duckduckgo/", " ddg/"),
		newSignature("Vivaldi", "vivaldi/"),
		newSignature("Firefox", "firefox/", "fxios/"),
		newSignature(webView, "; wv)", ";wv)"),
		newSignature("Chrome", "chrome/", "crios/"),
		newSignature("Internet Explorer", "trident/", "msie "),
		newSignature("Safari", "safari/"),
		newSignature(webView, "applewebkit/"),
	}
	systems = []signature{
		newSignature("HarmonyOS", "harmonyos", "openharmony"),
		newSignature("Android", "android", "; adr ", "(adr "),
		newSignature("iOS", "iphone", "ipad", "ipod"),
		// In desktop mode an iPhone says "Macintosh", but keeps the token of its browser or its WebView.
		newSignature("iOS", "crios/", "edgios/", "fxios/", "mobile/15e148"),
		newSignature("Windows", "windows"),
		newSignature("ChromeOS", " cros "),
		newSignature("macOS", "macintosh"),
		newSignature("Linux", "linux", "x11"),
	}
	devices = []signature{
		newSignature("TV", "smart-tv", "smarttv", "android tv", "web0s", "crkey"),
		newSignature("Tablet", "ipad", "tablet;"),
		newSignature("Phone", "mobile", "phone", "crios/", "edgios/", "fxios/"),
		newSignature("Tablet", "android"),
		newSignature("Desktop", "windows", "macintosh", "x11", "(pc;"),
	}
)

const webView = "WebView"

// ParseUserAgent returns the device, the operating system, the browser and the app of a user agent.
func ParseUserAgent(agent string) UserAgentInfo {
	agent = strings.ToLower(agent)
	s := UserAgentInfo{
		Device:  matchSignature(devices, agent),
		OS:      matchSignature(systems, agent),
		App:     matchSignature(apps, agent),
		Browser: webView,
	}
	if s.App == "" { // An app's user agent names the browser that it embeds, but counts as a WebView.
		s.Browser = matchSignature(browsers, agent)
	}
	return s
}
