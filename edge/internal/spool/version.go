package spool

import (
	"bytes"
	"strconv"
)

// A line's first field is its format version. Each version adds one field at the end, and changes no other field.
// An agent can therefore read lines from older and newer writers, and recognize a complete line by its field count.
const (
	// fieldsOfVersion1 must never change, because existing spools hold lines of version 1.
	fieldsOfVersion1 = 18
	// version is the format version that this agent and its nginx write.
	version = fieldCount - fieldsOfVersion1 + 1
	// maxVersionDigits keeps a damaged line from declaring a huge number of fields.
	maxVersionDigits = 3
)

// declaredFields returns how many fields a line should have according to its version, or zero if it has no version.
func declaredFields(text []byte) int {
	end := bytes.IndexByte(text, '\t')
	if end < 1 || end > maxVersionDigits {
		return 0
	}
	v := int(parseDigits(text[:end]))
	if v < 1 {
		return 0
	}
	return fieldsOfVersion1 + v - 1
}

// splitFields stores a line's fields in known, and reports whether the line has as many fields as its version declares.
// Fields that an older line lacks are left empty, and fields that a newer line adds are ignored.
func splitFields(text []byte, known [][]byte) bool {
	if bytes.Count(text, []byte{'\t'})+1 != declaredFields(text) {
		return false
	}
	cutFields(text, known)
	return true
}

// cutFields stores the first fields of a line. Those that the line lacks are left empty.
func cutFields(text []byte, fields [][]byte) {
	for i := range fields {
		end := 0
		if len(text) > 0 && text[0] != '\t' { // Half of all fields are empty, and need no search.
			end = bytes.IndexByte(text, '\t')
		}
		if end < 0 {
			end = len(text)
		}
		fields[i] = text[:end]
		text = text[min(end+1, len(text)):]
	}
}

// fragmentLength returns how many bytes at the start of a line belong to an earlier line that a full disk truncated.
// It finds the start of the complete line that was appended next by counting fields from the end.
func fragmentLength(line []byte) int {
	count := bytes.Count(line, []byte{'\t'}) + 1
	if count == declaredFields(line) || !bytes.HasSuffix(line, []byte{'\n'}) {
		return 0
	}
	for v := version; v >= 1; v-- {
		surplus := count - (fieldsOfVersion1 + v - 1)
		if surplus < 0 {
			continue
		}
		// The fragment's last field is joined to the version field of the complete line.
		end := -1
		for range surplus + 1 {
			end += 1 + bytes.IndexByte(line[end+1:], '\t')
		}
		fragment, found := bytes.CutSuffix(line[:end], []byte(strconv.Itoa(v)))
		if found {
			return len(fragment)
		}
	}
	return 0
}
