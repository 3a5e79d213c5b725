package joined

import (
	"bytes"
	"context"
	"fmt"
	"strconv"

	"github.com/edgelink/edgelink/internal/gatewayapi"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

// A filterDownload is the part of a Bloom filter's snapshot that has arrived.
type filterDownload struct {
	generation int64
	received   bytes.Buffer
}

// ReadFilter downloads a snapshot from [gatewayapi.FilterPath]. If the download breaks, the next call for the same
// generation resumes it. The snapshot's checksum exposes parts that do not belong together.
func (c *Client) ReadFilter(ctx context.Context, generation int64) (wire.Snapshot, error) {
	download := c.brokenDownload.Swap(nil)
	if download == nil || download.generation != generation {
		download = &filterDownload{generation: generation}
	}
	if err := c.resume(ctx, download); err != nil {
		c.brokenDownload.Store(download)
		return wire.Snapshot{}, fmt.Errorf("download the filter: %w", err)
	}
	return wire.ReadSnapshot(&download.received, int64(download.received.Len()))
}

func (c *Client) resume(ctx context.Context, download *filterDownload) error {
	request := gatewayapi.FilterRequest{Generation: download.generation, Offset: download.received.Len()}
	res, err := c.post(ctx, gatewayapi.FilterPath, true, plainjson.Encode(request))
	if err != nil {
		return err
	}
	defer res.Body.Close()
	size, err := strconv.Atoi(res.Header.Get(gatewayapi.SizeHeader))
	if err != nil {
		return fmt.Errorf("read its size: %w", err)
	}
	download.received.Grow(max(0, size-request.Offset) + bytes.MinRead)
	if _, err := download.received.ReadFrom(res.Body); err != nil {
		return err
	}
	if download.received.Len() < size {
		return fmt.Errorf("the response has ended after %d of %d bytes", download.received.Len(), size)
	}
	return nil
}
