package outbound

import (
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"strconv"
	"time"

	"github.com/edgelink/edgelink/internal/problem"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// NewSecret returns a random signing secret in the format of Standard Webhooks.
func NewSecret() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // rand.Read never fails.
	return "whsec_" + base64.StdEncoding.EncodeToString(key)
}

// SignedHeaders returns the headers for a JSON body, signed as Standard Webhooks describes.
func SignedHeaders(secret, id string, now time.Time, body []byte) (http.Header, error) {
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return nil, problem.Errorf("a signing secret is whsec_ and a key in base64")
	}
	signature, err := signer.Sign(id, now, body)
	return http.Header{
		"Content-Type":      {"application/json"},
		"Webhook-Id":        {id},
		"Webhook-Timestamp": {strconv.FormatInt(now.Unix(), 10)},
		"Webhook-Signature": {signature},
	}, err
}
