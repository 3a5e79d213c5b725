package spool

import "bytes"

// An Outcome is the fields of a line that the agent's counters need. Its slices alias the line.
type Outcome struct {
	Status int
	// Millis is how long the request took.
	Millis int
	// Key is the key of the link that matched, or empty if none did.
	Key []byte
	// Tier is empty for a response that Lua has served itself.
	Tier []byte

	// time is in Unix milliseconds. It is negative if the line is incomplete.
	time    int64
	isClick bool
}

// readOutcome reads only the two ends of a line, and so is much faster than [Line.Parse]. The line is not validated: a
// damaged one usually yields an invalid status.
func readOutcome(line []byte) Outcome {
	text, whole := bytes.CutSuffix(line, []byte{'\n'})
	var first [Target + 1][]byte
	cutFields(text, first[:])
	o := Outcome{Status: int(parseDigits(first[fieldStatus])), time: -1}
	if colon := bytes.IndexByte(first[Link], ':'); colon >= 0 {
		o.Key = first[Link][colon+1:]
	}
	o.isClick = len(o.Key) > 0 && isClick(first[fieldStatus], first[Target])
	if whole {
		o.time = parseDigits(first[fieldTime])
	}

	for range declaredFields(text) - (fieldTier + 1) { // Later versions have added these fields.
		text, _ = cutLastField(text)
	}
	text, o.Tier = cutLastField(text)
	_, took := cutLastField(text)
	o.Millis = int(parseDigits(took))
	return o
}

func cutLastField(text []byte) (rest, field []byte) {
	tab := bytes.LastIndexByte(text, '\t')
	return text[:max(0, tab)], text[tab+1:]
}
