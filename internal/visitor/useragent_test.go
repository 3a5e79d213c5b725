package visitor

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnIPhoneInDesktopModeIsNotAMac(t *testing.T) {
	bots := NewBotDetector(BotList{})
	for tokens, want := range map[string]UserAgentInfo{
		"CriOS/147 Version/11.1.1 Safari/605.1.15": {"Phone", "iOS", "Chrome", ""},
		"EdgiOS/147 Version/18.0 Safari/605.1.15":  {"Phone", "iOS", "Edge", ""},
		"FxiOS/147 Safari/605.1.15":                {"Phone", "iOS", "Firefox", ""},
		"Mobile/15E148 MicroMessenger/8.0.60":      {"Phone", "iOS", "WebView", "WeChat"},
		"MicroMessenger/6.8.0 MacWechat/3.8":       {"Desktop", "macOS", "WebView", "WeChat"},
		"Version/18.0 Safari/605.1.15":             {"Desktop", "macOS", "Safari", ""},
	} {
		assert.Equal(t, want, ParseUserAgent(macWebKit+tokens), tokens)
		assert.Empty(t, bots.ClassifyUserAgent(macWebKit+tokens), tokens)
	}
}

func TestLessCommonAndroidTokensAreRecognised(t *testing.T) {
	for agent, browser := range map[string]string{
		strings.Replace(inApp, "; wv)", ";wv)", 1): "WebView",
		android + " YaSearchBrowser/25.1":          "Yandex Browser",
		ucMini:                                     "UC Browser",
	} {
		assert.Equal(t, UserAgentInfo{"Phone", "Android", browser, ""}, ParseUserAgent(agent), agent)
	}
}
