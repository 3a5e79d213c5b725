package webhooks

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/outbound"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

const standard = "standard"

// A format is how one kind of receiver takes events.
type format struct {
	// A request has up to so many events, and is followed by a gap. Chats take only so
	// many messages: Slack one a second, DingTalk and WeCom twenty a minute.
	maxEvents int
	pause     time.Duration
	request   func(hook, []Event) (request, error)
	// replyError finds an error in a reply whose status says that all is well.
	replyError func(reply []byte) error
}

type request struct {
	url    string
	header http.Header
	body   []byte
}

const (
	// eventsPerMessage lines of maxLineBytes fit WeCom's 2,048 bytes.
	eventsPerMessage, maxLineBytes = 5, 400
	robotPause                     = 3100 * time.Millisecond
)

var formats = map[string]format{
	standard:   {maxEvents: 1, request: standardRequest},
	"slack":    {maxEvents: eventsPerMessage, pause: time.Second, request: slackRequest},
	"dingtalk": {maxEvents: eventsPerMessage, pause: robotPause, request: dingTalkRequest, replyError: robotError},
	"wecom":    {maxEvents: eventsPerMessage, pause: robotPause, request: robotRequest, replyError: robotError},
}

func standardRequest(h hook, events []Event) (r request, err error) {
	r = request{url: h.URL, body: plainjson.Encode(events[0])}
	r.header, err = outbound.SignedHeaders(h.SigningKey, events[0].ID, time.Now(), r.body)
	return r, err
}

func chatRequest(h hook, body map[string]any) request {
	return request{h.URL, http.Header{"Content-Type": {"application/json; charset=utf-8"}}, plainjson.Encode(body)}
}

// slackRequest is told not to open the links, which may be harmful or have a limit.
func slackRequest(h hook, events []Event) (request, error) {
	text := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(chatText(events))
	return chatRequest(h, map[string]any{"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false}), nil
}

// robotRequest has no way to escape the tags that WeCom reads in plain text.
func robotRequest(h hook, events []Event) (request, error) {
	text := strings.NewReplacer("<", "(", ">", ")").Replace(chatText(events))
	return chatRequest(h, map[string]any{"msgtype": "text", "text": map[string]string{"content": text}}), nil
}

func dingTalkRequest(h hook, events []Event) (request, error) {
	if u, err := url.Parse(h.URL); err == nil && h.SigningKey != "" {
		now := strconv.FormatInt(time.Now().UnixMilli(), 10)
		query := u.Query()
		mac := hmac.New(sha256.New, []byte(h.SigningKey))
		mac.Write([]byte(now + "\n" + h.SigningKey))
		query.Set("timestamp", now)
		query.Set("sign", base64.StdEncoding.EncodeToString(mac.Sum(nil)))
		u.RawQuery = query.Encode()
		h.URL = u.String()
	}
	return robotRequest(h, events)
}

func robotError(reply []byte) error {
	var r struct {
		Code    int    `json:"errcode"`
		Message string `json:"errmsg"`
	}
	if err := json.Unmarshal(reply, &r); err != nil {
		return problem.Errorf("the answer is not that of a robot")
	} else if r.Code != 0 {
		return problem.Errorf("the robot answers with error %d: %.200q", r.Code, r.Message)
	}
	return nil
}

// chatText begins each with "Edgelink", which can be a DingTalk robot's keyword.
func chatText(events []Event) string {
	var all []string
	for _, e := range events {
		line := "Edgelink: Test message"
		if i := slices.IndexFunc(eventTypes, func(t eventType) bool { return t.name == e.Type }); i >= 0 {
			line = "Edgelink: " + eventTypes[i].headline
		}
		if strings.HasPrefix(e.Type, "case.") || strings.HasPrefix(e.Type, "report.") {
			line += " | case " + e.text("id")
		}
		for _, name := range []string{"short_url", "subject", "name", "kind", "category", "effect", "links", "clicks", "created", "updated", "failed", "reason", "disabled_reason", "error", "url"} {
			if value := e.text(name); value != "" {
				line += " | " + strings.ReplaceAll(name, "_", " ") + ": " + value
			}
		}
		if e.Actor.Name != "" {
			line += " | by " + e.Actor.Name
		}
		line = strings.Join(strings.Fields(line), " ")
		all = append(all, strings.ToValidUTF8(line[:min(len(line), maxLineBytes)], ""))
	}
	return strings.Join(all, "\n")
}
