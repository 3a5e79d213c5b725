package spool

import (
	"bytes"
	"strconv"
)

// A line's first field is its version. Each version adds one field at the end, and changes no other. So an agent
// reads the lines of older and of newer writers, and can tell a whole line by its number of fields.
const (
	// fieldsOfVersion1 is fixed for good, as spools hold such lines.
	fieldsOfVersion1 = 18
	// version is that of the lines that this agent and its nginx write.
	version = fields - fieldsOfVersion1 + 1
	// maxVersionDigits keeps a damaged line from declaring a huge number of fields.
	maxVersionDigits = 3
)

// declaredFields returns how many fields a line has by its version, or zero if it names none.
func declaredFields(text []byte) int {
	end := bytes.IndexByte(text, '\t')
	if end < 1 || end > maxVersionDigits {
		return 0
	}
	v := int(digits(text[:end]))
	if v < 1 {
		return 0
	}
	return fieldsOfVersion1 + v - 1
}

// split puts a line's fields into those that the reader knows, and reports whether the line has as many as its
// version declares. Fields that an older line lacks are empty, and those that a newer line adds are passed over.
func split(text []byte, known [][]byte) bool {
	if bytes.Count(text, []byte{'\t'})+1 != declaredFields(text) {
		return false
	}
	for i := range known {
		known[i], text, _ = bytes.Cut(text, []byte{'\t'})
	}
	return true
}

// fragmentLength returns how many bytes at the start of a line are left of an earlier one, which a full disk has
// cut short. The whole line that was written next is found by counting its fields from the end.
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
		// The fragment's last field has run into the version of the whole line.
		end := -1
		for range surplus + 1 {
			end += 1 + bytes.IndexByte(line[end+1:], '\t')
		}
		if fragment, found := bytes.CutSuffix(line[:end], []byte(strconv.Itoa(v))); found {
			return len(fragment)
		}
	}
	return 0
}
