package visitor

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	macWebKit    = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) "
	iPhoneSafari = iPhone + "Version/17.5 Mobile/15E148 Safari/604.1"
	ucMini       = "UCWEB/2.0 (MIDP-2.0; U; Adr 10; en-US; Example_5) U2/1.0.0 UCBrowser/12.1.0 U2/1.0.0 Mobile"
)

func TestBotsThatNameThemselvesAreFoundInAnyBrowsersUserAgent(t *testing.T) {
	bots := NewBotDetector(BotList{})
	for _, name := range []string{
		"Google-Youtube-Links", "Claude-User/1.0", "zgrab/0.x", "TrendsmapResolver/0.1", "PingdomTMS/2026.1",
		"Example-User", "ExampleFetcher/2", "Example Uptime Monitor", "ExampleBot/3", "(ops@example.org)",
	} {
		for _, agent := range []string{
			windows + " " + name,
			android + " " + name,
			iPhoneSafari + " " + name,
			"Mozilla/5.0 (compatible; " + name + ")",
			"Mozilla/5.0 " + name,
		} {
			assert.NotEmpty(t, bots.ClassifyUserAgent(agent), agent)
		}
	}
}

func TestUnknownBotsAreFoundByTheirForm(t *testing.T) {
	bots := NewBotDetector(BotList{})
	for agent, want := range map[string]string{
		"Mozilla/5.0 (compatible; Quince/1.0)":                              botCrawler,
		"Mozilla/5.0 (compatible; MSIE or not) Quince/4":                    botCrawler,
		"Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; Quince) Safari": botCrawler,
		"Mozilla/5.0 (X11; Linux x86_64) Quince/1.0":                        botScript,
		"Dalvik/2.1.0 (Linux; U; Android 14; K Build/UP1A)":                 botScript,

		inApp + "(compatible; Quince/1.0)": botCrawler,
		windows + " quince.io/1.0":         botCrawler,
		windows + " QuinceAudit/1.0":       botCrawler,
		windows + " Quince":                botCrawler,
		windows + " QuinceScanner/1.0":     botScanner,
	} {
		assert.Equal(t, want, bots.ClassifyUserAgent(agent), agent)
	}
}

func TestUnknownAppsAndBrowsersArePeople(t *testing.T) {
	bots := NewBotDetector(BotList{})
	for _, token := range []string{
		"Quince", "QRScanner/4.2", "Quince.com/8.1", "com.example.shop/3.0", "BabyMonitor/2", "AgentWeb/5.0",
		"quince-user/7", "uid/a@example.org", "某某银行/6.1 NetType/5G",
	} {
		for _, agent := range []string{
			inApp + token,
			token + " " + inApp,
			strings.Replace(inApp, "; wv)", ";wv)", 1) + token,
			iPhone + "Mobile/15E148 " + token,
			macWebKit + "Mobile/15E148 " + token,
		} {
			assert.Empty(t, bots.ClassifyUserAgent(agent), agent)
		}
	}
	for _, agent := range []string{
		android + " Quince",
		android + " (Quince android@126.0.0.0)",
		iPhoneSafari + " Quince.com/8.1 CheckIn/2",
		macWebKit + "Version/18.0 Safari/605.1.15 Quince",
		windows + " Quince/2.1",
		windows + " QIHU 360SE",
		windows + " QUINCEBROWSER",
		windows + " OPR/112.0.0.0 (Edition std)",
		windows + " MicroMessenger/7.0.20 WindowsWechat Flue",
		strings.Replace(android, "; K)", "; Monitor X2)", 1),
		"Mozilla/5.0 (compatible; MSIE 10.0; Windows NT 6.2; Trident/6.0; .NET CLR 3.5.30729; .NET4.0C)",
		"Mozilla/5.0 (compatible; Konqueror/4.14; Linux) KHTML/4.14.2 (like Gecko)",
		"dv(Example 5);pr(UCBrowser/13.4.0);ov(Android 10);",
		ucMini,
	} {
		assert.Empty(t, bots.ClassifyUserAgent(agent), agent)
	}
}

func BenchmarkByAgent(b *testing.B) {
	bots := NewBotDetector(BotList{})
	for name, agent := range map[string]string{
		"desktop": windows,
		"phone":   android,
		"longest": (windows + strings.Repeat(" a.b/1 (c; bote)", 64))[:MaxUserAgentBytes],
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				bots.ClassifyUserAgent(agent)
			}
		})
	}
}
