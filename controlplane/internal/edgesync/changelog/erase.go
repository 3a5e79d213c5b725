package changelog

import (
	"slices"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

// RedactBatch returns a stored batch without the erased links, and without the domains that have been removed.
//
// Each record of an erased link becomes the record of a deletion. The batch keeps its id and its sequence numbers, so
// the log stays gapless. An edge that is behind then learns of the deletion early, which is correct, because the link
// has been deleted by now. A damaged batch, which no reader can use, is replaced.
func RedactBatch(body []byte, isErased func(link.Record) bool, domains link.Domains) []byte {
	batch, err := wire.DecodeBatch(body)
	if err != nil {
		return []byte("erased")
	}
	isRemoved := func(d link.Domain) bool {
		_, exists := domains.ByID(d.ID)
		return !exists && !d.Default
	}
	for i := range batch.Changes {
		c := &batch.Changes[i]
		c.Domains = slices.DeleteFunc(c.Domains, isRemoved)
		if c.Link != nil && isErased(*c.Link) {
			c.Link = &link.Record{Key: c.Link.Key, Seq: c.Link.Seq}
			c.Retagged = nil
		}
	}
	return plainjson.Encode(batch)
}
