package visitor

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	iPhone  = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) "
	android = "Mozilla/5.0 (Linux; Android 14; K) AppleWebKit/537.36 (KHTML, like Gecko) " +
		"Chrome/126.0.0.0 Mobile Safari/537.36"
	inApp = "Mozilla/5.0 (Linux; Android 13; V2227A Build/TP1A; wv) AppleWebKit/537.36 (KHTML, like Gecko) " +
		"Version/4.0 Chrome/116.0.0.0 Mobile Safari/537.36 "
	windows = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) " +
		"Chrome/126.0.0.0 Safari/537.36"
)

func TestPhonesAndInAppBrowsersArePeople(t *testing.T) {
	bots := NewBotDetector(BotList{})
	onIPhone := func(app string) UserAgentInfo { return UserAgentInfo{"Phone", "iOS", "WebView", app} }
	onAndroid := func(browser, app string) UserAgentInfo { return UserAgentInfo{"Phone", "Android", browser, app} }
	for agent, want := range map[string]UserAgentInfo{
		iPhone + "Version/17.5 Mobile/15E148 Safari/604.1":                 {"Phone", "iOS", "Safari", ""},
		iPhone + "CriOS/126.0 Mobile/15E148 Safari/604.1":                  {"Phone", "iOS", "Chrome", ""},
		iPhone + "Mobile/15E148":                                           onIPhone(""),
		iPhone + "Mobile/15E148 MicroMessenger/8.0.49 NetType/WIFI":        onIPhone("WeChat"),
		iPhone + "Mobile/15E148 wxwork/4.1.26 MicroMessenger/7.0.1":        onIPhone("WeCom"),
		iPhone + "Mobile/15E148 AliApp(DingTalk/7.6.0) Channel/201200":     onIPhone("DingTalk"),
		iPhone + "Mobile/15E148 AliApp(AP/10.6.0) AlipayClient/10.6.0":     onIPhone("Alipay"),
		iPhone + "Mobile/15E148 Weibo (iPhone15,2__weibo__14.6.0__iphone)": onIPhone("Weibo"),
		iPhone + "Mobile/21F79 [FBAN/FBIOS;FBAV/467.0;FBDV/iPhone15,2]":    onIPhone("Facebook"),
		iPhone + "Mobile/21F79 Instagram 337.0.3 (iPhone15,2; iOS 17_5)":   onIPhone("Instagram"),
		iPhone + "Mobile/15E148 Twitter for iPhone/10.48":                  onIPhone("X"),
		iPhone + "Mobile/15E148 [Pinterest/iOS]":                           onIPhone("Pinterest"),
		iPhone + "Mobile/15E148 Safari Line/14.9.0":                        onIPhone("LINE"),
		inApp + "MQQBrowser/6.2 TBS/046279 V1_AND_SQ_9.0.6 QQ/9.0.60.178":  onAndroid("WebView", "QQ"),
		inApp + "aweme_300400 AppName/aweme BytedanceWebview/d8a21c6":      onAndroid("WebView", "Douyin"),
		inApp + "musical_ly_2023501030 BytedanceWebview/d8a21c6":           onAndroid("WebView", "TikTok"),
		inApp + "[FB_IAB/FB4A;FBAV/470.0.0.61.82;]":                        onAndroid("WebView", "Facebook"),
		inApp + "Telegram-Android/10.14 (Android 13; SDK 33)":              onAndroid("WebView", "Telegram"),
		inApp + "VivoBrowser/20.6.0":                                       onAndroid("vivo Browser", ""),
		"jdapp;android;13.1.0;;;appBuild/99208;" + inApp:                   onAndroid("WebView", "JD"),
		android:                              onAndroid("Chrome", ""),
		android + " MQQBrowser/15.1":         onAndroid("QQ Browser", ""),
		android + " XiaoMi/MiuiBrowser/18.4": onAndroid("Mi Browser", ""),
		"Mozilla/5.0 (Linux; Android 10; CUBOT X30) " +
			"AppleWebKit/537.36 Chrome/120.0 Mobile Safari/537.36": onAndroid("Chrome", ""),
		"Mozilla/5.0 (Android 14; Mobile; rv:127.0) Gecko/127.0 Firefox/127.0": onAndroid("Firefox", ""),
		"Mozilla/5.0 (Linux; Android 13; SM-X700) AppleWebKit/537.36 SamsungBrowser/25.0 Chrome/121 Safari/537.36": {
			"Tablet", "Android", "Samsung Internet", "",
		},
		"Mozilla/5.0 (iPad; CPU OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148 Safari/604.1": {
			"Tablet", "iOS", "Safari", "",
		},
		"Mozilla/5.0 (Phone; OpenHarmony 5.0) Chrome/114.0 Safari/537.36 ArkWeb/4.1 Mobile HuaweiBrowser/5.0": {
			"Phone", "HarmonyOS", "Huawei Browser", "",
		},
		"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 Version/17.5 Safari/605.1.15": {
			"Desktop", "macOS", "Safari", "",
		},
		"Mozilla/5.0 (X11; Ubuntu; Linux x86_64; rv:127.0) Gecko/20100101 Firefox/127.0": {
			"Desktop", "Linux", "Firefox", "",
		},
		windows + " Edg/126.0.0.0":                      {"Desktop", "Windows", "Edge", ""},
		windows + " MicroMessenger/7.0.2 WindowsWechat": {"Desktop", "Windows", "WebView", "WeChat"},
		"Mozilla/5.0": {},
	} {
		assert.Equal(t, want, ParseUserAgent(agent), agent)
		assert.Empty(t, bots.ClassifyUserAgent(agent), agent)
	}
}

func TestBotsAreToldByKind(t *testing.T) {
	bots := NewBotDetector(BotList{
		Networks:   []netip.Prefix{netip.MustParsePrefix("192.0.2.7/32")},
		UserAgents: []string{"SMS-Gate"},
	})
	for agent, want := range map[string]string{
		"WhatsApp/2.23.20.0 A": botPreview,
		"Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)":                botPreview,
		"facebookexternalhit/1.1 (+http://www.facebook.com/externalhit_uatext.php)": botPreview,
		"TelegramBot (like TwitterBot)":                                             botPreview,
		windows + " SkypeUriPreview Preview/0.5":                                    botPreview,
		android + " (compatible; Googlebot/2.1; +http://www.google.com/bot.html)":   botCrawler,
		android + " (compatible; Bytespider)":                                       botCrawler,
		"Mozilla/5.0 (compatible; GPTBot/1.2)":                                      botCrawler,
		"Barracuda Sentinel (EE)":                                                   botScanner,
		"Mozilla/4.0 (compatible; ms-office; MSOffice 16)":                          botScanner,
		"Mozilla/5.0 (X11; Linux x86_64) HeadlessChrome/126.0.0.0":                  botScript,
		"curl/8.5.0": botScript, "python-requests/2.32": botScript, "": botScript,
		android + " sms-gate/2": botListed,
	} {
		assert.Equal(t, want, bots.ClassifyUserAgent(agent), agent)
	}

	person := netip.MustParseAddr("192.0.2.8")
	assert.Empty(t, bots.ClassifyRequest(person, "GET", ""))
	assert.Equal(t, botHead, bots.ClassifyRequest(person, "HEAD", ""))
	assert.Equal(t, botPrefetch, bots.ClassifyRequest(person, "GET", "prefetch;prerender"))
	assert.Equal(t, botListed, bots.ClassifyRequest(person.Prev(), "GET", ""))
}

func TestAForwardingHeaderIsBelievedOnlyAsFarAsProxiesAreTrusted(t *testing.T) {
	proxies, err := ParseProxies([]string{" 10.1.2.3/8"})
	require.NoError(t, err)
	for _, c := range [][3]string{
		{"10.0.0.1", "81.2.69.142, 10.0.0.8", "81.2.69.142"},
		{"203.0.113.7", "81.2.69.142, 10.0.0.8", "203.0.113.7"},
		{"10.0.0.1", "198.51.100.1,81.2.69.142", "81.2.69.142"},
		{"::ffff:10.0.0.1", "[2001:db8::1]:443", "2001:db8::1"},
		{"10.0.0.1", "81.2.69.142:5678", "81.2.69.142"},
		{"10.0.0.1", "81.2.69.142, unknown, 10.0.0.8", "10.0.0.8"},
		{"10.0.0.1", "", "10.0.0.1"},
	} {
		trace := proxies.Resolve(Route{Peer: c[0], Forwarded: c[1]})
		assert.Equal(t, Client{Address: netip.MustParseAddr(c[2])}, trace.Client, c)
		assert.Equal(t, c[0] != "203.0.113.7", trace.Trusted, c)
	}
	assert.Equal(t, "255.2.69.0/24", Mask(netip.MustParseAddr("255.2.69.142")).String())
	assert.Equal(t, "fe01:db8:aaaa::/48", Mask(netip.MustParseAddr("fe01:db8:aaaa:bbbb::1")).String())
	assert.Empty(t, Mask(netip.Addr{}).String())
}

func TestReferrersAreSitesAndChannelsComeFromTheQuery(t *testing.T) {
	for header, want := range map[string]string{
		"https://WWW.Example.org:8443/inbox/100%?token=x": "example.org",
		"https://me:secret@example.org/":                  "example.org",
		"android-app://com.tencent.mm/":                   "com.tencent.mm",
		"t.co/abc":                                        "t.co",
		"not a site":                                      "",
	} {
		assert.Equal(t, want, ReferrerHost(header), header)
	}
	for query, want := range map[string]string{
		"channel=sms":                           "sms",
		"channel=sms&utm_source=mail":           "mail",
		"bad=%zz&utm_source=%E7%9F%AD%E4%BF%A1": "短信",
		"fbclid=1":                              "",
	} {
		assert.Equal(t, want, Channel(query), query)
	}
}
