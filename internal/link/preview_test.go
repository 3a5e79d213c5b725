package link

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/edgelink/edgelink/internal/visitor"
)

const (
	slackBot      = "Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)"
	mobileSafari  = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0) AppleWebKit/605.1.15 Mobile/15E148 Safari/604.1"
	androidChrome = "Mozilla/5.0 (Linux; Android 15; K) AppleWebKit/537.36 Chrome/140.0.0.0 Mobile Safari/537.36"
)

func visitorWithAgent(agent string) *visitor.Visitor {
	return &visitor.Visitor{
		UserAgent:     agent,
		UserAgentInfo: visitor.ParseUserAgent(agent),
		Bot:           visitor.NewBotDetector(visitor.BotList{}).ClassifyUserAgent(agent),
	}
}

func recordThatDoes(b Behaviour) Record {
	return Record{ID: 1, URL: "https://example.com/", Behaviour: &StrictBehaviour{Behaviour: b}}
}

func TestOnlyTheBotsOfChatAppsGetThePreview(t *testing.T) {
	r := recordThatDoes(Behaviour{Preview: Preview{Title: "Sale"}, OpenInBrowser: true})
	assert.False(t, r.Answer(time.Now()).Replayable())
	for agent, want := range map[string]bool{
		slackBot:                        true,
		"WhatsApp/2.23.20.0 A":          true,
		"TelegramBot (like TwitterBot)": true,
		"Twitterbot/1.0":                true,
		"DingTalkBot-LinkService/1.0":   true,
		"Mozilla/5.0 (compatible; Discordbot/2.0; +https://discordapp.com)":        true,
		"LinkedInBot/1.0 (compatible; Mozilla/5.0; +http://www.linkedin.com)":      true,
		"Mozilla/5.0 (Windows NT 6.1; WOW64) SkypeUriPreview Preview/0.5":          true,
		"Mozilla/5.0 (Macintosh) facebookexternalhit/1.1 Facebot Twitterbot/1.0":   true,
		"Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)": false,
		"Mozilla/5.0 (Windows NT 6.1; WOW64) AppleWebKit/534+ BingPreview/1.0b":    false,
		"DingTalkBot-SecurityService/1.0":                                          false,
		"curl/8.5.0":                                                               false,
		mobileSafari:                                                               false,
		mobileSafari + " MicroMessenger/8.0.50":                                    false,
		mobileSafari + " [FBAN/FBIOS;FBAV/480.0]":                                  false,
		mobileSafari + " Twitter for iPhone/10.60":                                 false,
		mobileSafari + " [LinkedInApp]/9.30":                                       false,
		androidChrome + " Telegram-Android/11.1.3":                                 false,
		androidChrome + " WA4A/2.25.32.75":                                         false,
	} {
		assert.Equal(t, want, r.AnswerFor(visitorWithAgent(agent), time.Now(), "").Preview, agent)
	}
}

func TestAProtectedOrStoppedLinkShowsNoPreview(t *testing.T) {
	for name, change := range map[string]func(*Record){
		"password":     func(r *Record) { r.Behaviour.Password = "hash" },
		"members only": func(r *Record) { r.Behaviour.MembersOnly = true },
		"limited":      func(r *Record) { r.Behaviour.MaxClicks = 5 },
		"scheduled":    func(r *Record) { r.Behaviour.StartsAt = time.Now().Add(time.Hour) },
		"expired":      func(r *Record) { r.ExpiresAt = 1 },
		"disabled":     func(r *Record) { r.Disabled = true },
		"deleted":      func(r *Record) { r.ID = 0 },
		"warned":       func(r *Record) { r.Moderation = ModerationWarn },
		"in review":    func(r *Record) { r.Moderation = ModerationReview },
		"blocked":      func(r *Record) { r.Moderation = ModerationBlock },
	} {
		r := recordThatDoes(Behaviour{Preview: Preview{Title: "Sale"}})
		change(&r)
		_, shown := r.PublicPreview(time.Now())
		assert.False(t, shown, name)
		assert.Empty(t, r.AnswerFor(visitorWithAgent(slackBot), time.Now(), "").Location, name)
		assert.False(t, r.AnswerFor(visitorWithAgent(slackBot), time.Now(), GateWarning).Preview, name)
	}
}

func TestTheAddressesInAPreviewAreDestinations(t *testing.T) {
	r := recordThatDoes(Behaviour{Preview: Preview{
		Title:       "Node.js at HTTP://A.example/x, or (www.b.example).",
		Description: "访问https://c.example/春，领取 http://",
		Image:       "https://d.example/card.png",
	}})
	want := []string{
		"https://example.com/", "http://a.example/x", "https://www.b.example/", "https://c.example/%E6%98%A5",
		"https://d.example/card.png",
	}
	assert.Equal(t, want, r.Destinations())
	assert.Equal(t, want[:1], r.Behaviour.RedirectTargets(r.URL))
	assert.True(t, Bans{{Pattern: "d.example"}}.Match(r))
}

func TestAnAppLinkAnswersAsTheBrowserNeeds(t *testing.T) {
	const store = "https://store.example/?id=1;end"
	answer := func(app, agent string) Answer {
		rule := Rule{Query: map[string]Choices{"a": {"*"}}, URL: app, FallbackURL: store}
		r := recordThatDoes(Behaviour{Status: http.StatusMovedPermanently, ForwardQuery: true, Rules: []Rule{rule}})
		v := visitorWithAgent(agent)
		v.Query = "a=#Intent;package=x"
		return r.AnswerFor(v, time.Now(), "")
	}
	const query = "a=%23Intent;package=x"

	a := answer("shop://item/7", androidChrome)
	assert.Equal(t, http.StatusFound, a.Status)
	assert.Equal(t, "intent://item/7?"+query+"#Intent;scheme=shop;S.browser_fallback_url="+
		"https%3A%2F%2Fstore.example%2F%3Fid%3D1%3Bend%26a%3D%2523Intent%3Bpackage%3Dx;end", a.IntentURL())

	for _, needsPage := range []Answer{
		answer("shop://item/7", mobileSafari),
		answer("shop://item/7", androidChrome+" MicroMessenger/8.0.50"),
		answer("shop://item/7#reviews", androidChrome),
		answer("shop:7", androidChrome),
		answer("shop://item/"+strings.Repeat("7", MaxURLBytes-50), androidChrome),
	} {
		assert.Equal(t, http.StatusOK, needsPage.Status)
		assert.Empty(t, needsPage.IntentURL())
		assert.Equal(t, store+"&"+query, needsPage.Fallback)
	}

	a = answer("shop://item/7", "curl/8.5.0")
	assert.Equal(t, store+"&"+query, a.Location)
	assert.Empty(t, a.Fallback)
}
