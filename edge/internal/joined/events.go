package joined

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/edgelink/edgelink/internal/gatewayapi"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/retrylog"
)

const (
	// A stream that has been silent for this long, and for some round trips more, is given up.
	maxSilence     = 4 * gatewayapi.KeepAliveEvery
	reconnectAfter = 200 * time.Millisecond
	// maxEventBytes is well above the size of any NATS message.
	maxEventBytes = 16 << 20
	// maxQueuedRequests bounds the events that wait for their reply. Any more are dropped.
	maxQueuedRequests = 16
)

var errSilent = errors.New("the stream of changes is silent; a proxy must pass it on without buffering")

// receive keeps a stream of events open until ctx ends. While there is none, the edge finds changes by polling.
func (c *Client) receive(ctx context.Context) {
	requests := make(chan gatewayapi.Event, maxQueuedRequests)
	var replies sync.WaitGroup
	defer replies.Wait()
	replies.Go(func() { loop.InBatches(ctx, requests, c.reply) })

	retries := retrylog.New(c.cfg.Log, "receive changes from a control plane")
	handle := func(event gatewayapi.Event) {
		retries.Record(ctx, nil)
		c.dispatch(event, requests)
	}
	named := false
	for wait := time.Duration(0); loop.Sleep(ctx, wait); wait = reconnectAfter {
		// An edge that has joined before does so again, because it may have been given another name.
		if !named {
			if err := c.join(ctx); err != nil {
				retries.Record(ctx, err)
				continue
			}
			named = true
		}
		retries.Record(ctx, c.readEvents(ctx, handle))
	}
}

// readEvents opens one stream, and reads it until it fails.
func (c *Client) readEvents(ctx context.Context, handle func(gatewayapi.Event)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	used := c.current.Load()
	watchdog := time.AfterFunc(c.RoundTrip.Timeout(maxSilence), func() {
		c.current.CompareAndSwap(used, used+1)
		cancel(errSilent)
	})
	defer watchdog.Stop()
	res, err := c.post(ctx, gatewayapi.EventsPath, false, nil)
	if err != nil {
		return err
	}
	defer res.Body.Close()

	// A large event may take long to arrive, so every read counts as a sign of life.
	lines := bufio.NewScanner(watchedReader{res.Body, func() { watchdog.Reset(c.RoundTrip.Timeout(maxSilence)) }})
	lines.Buffer(nil, maxEventBytes)
	for lines.Scan() {
		data, isData := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if !isData {
			continue
		}
		var event gatewayapi.Event
		if err := json.Unmarshal(data, &event); err != nil {
			return fmt.Errorf("read an event: %w", err)
		}
		handle(event)
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return io.ErrUnexpectedEOF
}

type watchedReader struct {
	io.Reader
	beforeRead func()
}

func (r watchedReader) Read(p []byte) (int, error) {
	r.beforeRead()
	return r.Reader.Read(p)
}

// dispatch hands an event to its subscriber. One that needs a reply is queued, so that it delays no change.
func (c *Client) dispatch(event gatewayapi.Event, requests chan<- gatewayapi.Event) {
	handle := c.handlers[event.Subject]
	switch {
	case handle == nil:
	case event.ReplyTo == "":
		handle(event.Data)
	default:
		select {
		case requests <- event:
		default:
		}
	}
}

func (c *Client) reply(ctx context.Context, requests []gatewayapi.Event) {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	for _, event := range requests {
		reply := gatewayapi.InspectReply{ReplyTo: event.ReplyTo, Contents: c.handlers[event.Subject](event.Data)}
		if _, err := call(ctx, c, gatewayapi.ReplyToInspect, reply); err != nil {
			c.cfg.Log.Debug("a reply was not sent", "subject", event.Subject, "error", err)
		}
	}
}
