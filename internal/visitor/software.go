package visitor

import "strings"

// MaxAgentBytes is how much of a user agent is read, for a redirect and for its click alike.
const MaxAgentBytes = 1024

// Software is what a user agent tells. A field is empty if it tells nothing.
type Software struct {
	Device, OS, Browser string
	// App is the app in whose own browser the link was opened.
	App string
}

// A sign is a name, and the lower-case texts that each give it away. In a list
// of signs the first that fits holds, as user agents also name their ancestors.
type sign struct {
	name  string
	texts []string
}

func named(name string, texts ...string) sign { return sign{name, texts} }

func recognise(signs []sign, agent string) string {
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
	apps = []sign{
		named("WeCom", "wxwork/"),
		named("WeChat", "micromessenger"),
		named("QQ", " qq/", " qzone/"),
		named("DingTalk", "dingtalk"),
		named("Alipay", "alipayclient", "aliapp(ap/"),
		named("Taobao", "aliapp(tb"),
		named("Weibo", "weibo"),
		named("Douyin", "aweme"),
		named("Toutiao", "newsarticle"),
		named("TikTok", "musical_ly", "trill_", "tiktok"),
		named("Kuaishou", "kwai", "ksnebula"),
		named("Xiaohongshu", "xhsdiscover", " discover/"),
		named("Feishu", " lark/", "feishu"),
		named("Bilibili", "biliapp"),
		named("Zhihu", "zhihuhybrid"),
		named("Baidu", "baiduboxapp"),
		named("JD", "jdapp"),
		named("Instagram", "instagram"),
		named("Threads", " barcelona "),
		named("Messenger", "fban/messenger", "fb_iab/messenger", "fb_iab/orca"),
		named("Facebook", "fban/", "fbav/", "fb_iab/"),
		named("X", "twitter"),
		named("LinkedIn", "linkedinapp"),
		named("Snapchat", "snapchat"),
		named("Pinterest", "[pinterest/"),
		named("LINE", " line/"),
		named("KakaoTalk", "kakaotalk"),
		named("Telegram", "telegram-android"),
		named("WhatsApp", " wa4a/", " waios/"),
		named("Google", " gsa/"),
	}
	browsers = []sign{
		named("Edge", " edg/", " edga/", " edgios/", " edge/"),
		named("Opera", " opr/", " opt/", "opera"),
		named("Samsung Internet", "samsungbrowser/"),
		named("Huawei Browser", "huaweibrowser/"),
		named("Mi Browser", "miuibrowser/"),
		named("vivo Browser", "vivobrowser/"),
		named("OPPO Browser", "heytapbrowser/", "oppobrowser/"),
		named("Quark", " quark/", " quarkpc/"),
		named("UC Browser", "ucbrowser/"),
		named("QQ Browser", "qqbrowser/"),
		named("Sogou Browser", "sogoumobilebrowser", " metasr "),
		named("Yandex Browser", "yabrowser/", "yasearchbrowser/"),
		named("DuckDuckGo", "duckduckgo/", " ddg/"),
		named("Vivaldi", "vivaldi/"),
		named("Firefox", "firefox/", "fxios/"),
		named(webView, "; wv)", ";wv)"),
		named("Chrome", "chrome/", "crios/"),
		named("Internet Explorer", "trident/", "msie "),
		named("Safari", "safari/"),
		named(webView, "applewebkit/"),
	}
	systems = []sign{
		named("HarmonyOS", "harmonyos", "openharmony"),
		named("Android", "android", "; adr ", "(adr "),
		named("iOS", "iphone", "ipad", "ipod"),
		// In desktop mode an iPhone says "Macintosh", but keeps the token of its browser or its WebView.
		named("iOS", "crios/", "edgios/", "fxios/", "mobile/15e148"),
		named("Windows", "windows"),
		named("ChromeOS", " cros "),
		named("macOS", "macintosh"),
		named("Linux", "linux", "x11"),
	}
	devices = []sign{
		named("TV", "smart-tv", "smarttv", "android tv", "web0s", "crkey"),
		named("Tablet", "ipad", "tablet;"),
		named("Phone", "mobile", "phone", "crios/", "edgios/", "fxios/"),
		named("Tablet", "android"),
		named("Desktop", "windows", "macintosh", "x11", "(pc;"),
	}
)

const webView = "WebView"

// ReadSoftware returns what a user agent tells.
func ReadSoftware(agent string) Software {
	agent = strings.ToLower(agent)
	s := Software{
		Device:  recognise(devices, agent),
		OS:      recognise(systems, agent),
		App:     recognise(apps, agent),
		Browser: webView,
	}
	if s.App == "" { // an app names the browser that it borrows
		s.Browser = recognise(browsers, agent)
	}
	return s
}
