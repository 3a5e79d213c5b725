package db

import (
	"math"
	"strconv"

	"github.com/edgelink/edgelink/internal/problem"
)

// Before parses the page cursor of a list that is sorted by descending id. The page holds the rows whose
// ids are below the result.
func Before(cursor string) (int64, error) {
	if cursor == "" {
		return math.MaxInt64, nil
	}
	id, err := strconv.ParseInt(cursor, 10, 64)
	if err != nil {
		return 0, problem.Invalid("cursor", "cursor_invalid", "the cursor is not the next of an earlier page")
	}
	return id, nil
}

// ParseID parses a row's id. It returns -1 for invalid text: no row has that id, and unlike zero, no filter
// takes it to mean "any".
func ParseID(text string) int64 {
	if id, err := strconv.ParseInt(text, 10, 64); err == nil && id > 0 {
		return id
	}
	return -1
}
