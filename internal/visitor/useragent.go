package visitor

import "strings"

// MaxUserAgentBytes is how much of a user agent is read, for a redirect and for its click alike.
const MaxUserAgentBytes = 1024

// UserAgentInfo is what a user agent tells. A field is empty if it tells nothing.
type UserAgentInfo struct {
	Device, OS, Browser string
	// App is the app in whose own browser the link was opened.
	App string
}

// A signature is a name, and the lower-case texts that each give it away. In a list
// of signs the first that fits holds, as user agents also name their ancestors.
type signature struct {
	name  string
	texts []string
}

func newSignature(name string, texts ...string) signature { return signature{name, texts} }

func matchSignature(signs []signature, agent string) string {
	for _, s := range signs {
		for _, text := range s.texts {
			if strings.Contains(agent, text) {
				return s.name
			}
		}
	}
	return ""
}

// The general libraries know neither China's apps nor HarmonyOS, and the one
// with the most rules takes a millisecond for a user agent.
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

// ParseUserAgent returns what a user agent tells.
func ParseUserAgent(agent string) UserAgentInfo {
	agent = strings.ToLower(agent)
	s := UserAgentInfo{
		Device:  matchSignature(devices, agent),
		OS:      matchSignature(systems, agent),
		App:     matchSignature(apps, agent),
		Browser: webView,
	}
	if s.App == "" { // an app names the browser that it borrows
		s.Browser = matchSignature(browsers, agent)
	}
	return s
}
