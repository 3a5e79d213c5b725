package history

import "slices"

// A Rewind is a span of time whose commits the database has lost.
type Rewind Span

// rewound reports whether a commit during the span may have been lost.
func (h *History) rewound(s Span) bool {
	return slices.ContainsFunc(h.Rewinds, func(r Rewind) bool { return s.Overlaps(Span(r)) })
}

// survivingWrites returns a copy of the writes in which those that the database may have lost are marked undecided.
// A lost create takes its link's id, code and clicks with it, so nothing is promised about those.
func (h *History) survivingWrites() []Write {
	writes := slices.Clone(h.Writes)
	for i, w := range writes {
		if h.rewound(w.Span) {
			w.Seq = 0
			w.Ban = 0
			w.Generated = false
			if w.Creates {
				w.Link = 0
			}
			writes[i] = w
		}
	}
	return writes
}

// survivingConfirmations leaves out the receipts of commits that may have been lost.
func (h *History) survivingConfirmations() []Confirmation {
	return slices.DeleteFunc(slices.Clone(h.Confirmations), func(c Confirmation) bool { return h.rewound(c.Span) })
}
