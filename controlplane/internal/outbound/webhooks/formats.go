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

// A format describes the requests that one kind of receiver accepts.
type format struct {
	// A request has up to maxEvents events, and is followed by a pause. Chat services limit their messages: Slack to
	// one a second, and DingTalk and WeCom to twenty a minute.
	maxEvents int
	pause     time.Duration
	request   func(hook, []Event) (request, error)
	// replyError, if set, finds an error in the body of a response whose status is 2xx.
	replyError func(reply []byte) error
}

type request struct {
	url    string
	header http.Header
	body   []byte
}

const (
	// A message of eventsPerMessage lines, each of maxLineBytes, fits WeCom's limit of 2,048 bytes.
	eventsPerMessage = 5
	maxLineBytes     = 400
	robotPause       = 3100 * time.Millisecond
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
	header := http.Header{"Content-Type": {"application/json; charset=utf-8"}}
	return request{url: h.URL, header: header, body: plainjson.Encode(body)}
}

// slackRequest tells Slack not to unfurl links, because a link may be harmful or have a click limit.
func slackRequest(h hook, events []Event) (request, error) {
	text := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(chatText(events))
	body := map[string]any{"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false}
	return chatRequest(h, body), nil
}

// robotRequest returns a message for a WeCom or DingTalk robot. It replaces angle brackets, because WeCom reads tags in
// plain text and has no way to escape them.
func robotRequest(h hook, events []Event) (request, error) {
	text := strings.NewReplacer("<", "(", ">", ")").Replace(chatText(events))
	return chatRequest(h, map[string]any{"msgtype": "text", "text": map[string]string{"content": text}}), nil
}

// dingTalkRequest is [robotRequest] with DingTalk's signature in the URL, if the webhook has a secret.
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
	}
	if r.Code != 0 {
		return problem.Errorf("the robot answers with error %d: %.200q", r.Code, r.Message)
	}
	return nil
}

// chatFields are the fields of an event's data that a chat message shows, in order.
var chatFields = []string{
	"short_url", "subject", "name", "kind", "category", "effect", "links", "clicks",
	"created", "updated", "failed", "reason", "disabled_reason", "error", "url",
}

// chatText returns the text of a chat message, with one line for each event.
func chatText(events []Event) string {
	var lines []string
	for _, e := range events {
		lines = append(lines, chatLine(e))
	}
	return strings.Join(lines, "\n")
}

// chatLine describes an event. The line begins with "Edgelink", which can serve as a DingTalk robot's keyword.
func chatLine(e Event) string {
	line := "Edgelink: Test message"
	if i := slices.IndexFunc(eventTypes, func(t eventType) bool { return t.name == e.Type }); i >= 0 {
		line = "Edgelink: " + eventTypes[i].headline
	}
	if strings.HasPrefix(e.Type, "case.") || strings.HasPrefix(e.Type, "report.") {
		line += " | case " + e.text("id")
	}
	for _, name := range chatFields {
		if value := e.text(name); value != "" {
			line += " | " + strings.ReplaceAll(name, "_", " ") + ": " + value
		}
	}
	if e.Actor.Name != "" {
		line += " | by " + e.Actor.Name
	}
	line = strings.Join(strings.Fields(line), " ")
	return strings.ToValidUTF8(line[:min(len(line), maxLineBytes)], "")
}
