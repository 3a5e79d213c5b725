package db

import (
	"math"
	"strconv"

	"github.com/edgelink/edgelink/internal/problem"
)

// Before reads the cursor of a list that has the greatest id first.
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

// ParseID returns -1, which no row has and no filter takes for "any", for text that is no id.
func ParseID(text string) int64 {
	if id, err := strconv.ParseInt(text, 10, 64); err == nil && id > 0 {
		return id
	}
	return -1
}
