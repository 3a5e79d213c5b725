package wire

// A Position is a point in one history of the change log.
//
// A database that loses commits, as in a failover, gives their sequence numbers
// to other changes. The id of the batch tells the two histories apart.
type Position struct {
	Epoch string `json:"epoch"`
	Seq   int64  `json:"seq"`
	// BatchID is the id of the batch that ends at Seq. It is zero where that is
	// not known, as at the start of an epoch.
	BatchID int64 `json:"batch_id,omitempty"`
}

// Contradicts reports whether the two positions have different batches at the
// same sequence number, so that no history holds both.
func (p Position) Contradicts(other Position) bool {
	known := p.BatchID != 0 && other.BatchID != 0
	return known && p.Epoch == other.Epoch && p.Seq == other.Seq && p.BatchID != other.BatchID
}
