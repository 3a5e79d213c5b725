package client

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"reflect"
	"strconv"
	"strings"
	"time"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// setIfGiven adds a flag's value to a request body, unless the flag was not given.
func setIfGiven[T any](body fields, name string, flag *T) {
	if flag != nil {
		body[name] = *flag
	}
}

// taggedFields returns a request body with the given flags of a struct, each under the name in its field tag. Flags
// without that tag are left out. A flag must be a pointer or a slice if its zero value can be given.
func taggedFields(flags any) fields {
	body := fields{}
	for flag, value := range reflect.ValueOf(flags).Fields() {
		name := flag.Tag.Get("field")
		if name != "" && !value.IsZero() {
			body[name] = reflect.Indirect(value).Interface()
		}
	}
	return body
}

// setTime is [setIfGiven] for a time flag. It converts a span from now, and a date, which starts at midnight in this
// machine's time zone. Other values are left for the server to parse.
func setTime(body fields, name string, flag *string) {
	setIfGiven(body, name, flag)
	if flag == nil {
		return
	}
	if t, ok := fromNow(flag); ok {
		body[name] = t
		return
	}
	date, err := time.ParseInLocation(time.DateOnly, *flag, time.Local)
	if err == nil {
		body[name] = date
	}
}

// fromNow parses a span such as 90m or 7d, and returns the time that is that far from now.
func fromNow(flag *string) (t time.Time, ok bool) {
	if flag == nil {
		return t, false
	}
	number, inDays := strings.CutSuffix(*flag, "d")
	if days, err := strconv.Atoi(number); inDays && err == nil {
		return time.Now().AddDate(0, 0, days), true
	}
	d, err := time.ParseDuration(*flag)
	return time.Now().Add(d), err == nil && d != 0
}

// setJSON is [setIfGiven] for a flag that holds JSON, or "@" and the name of a JSON file. An empty flag means null.
func setJSON(body fields, name string, flag *string) (err error) {
	if flag == nil {
		return nil
	}
	text := cmp.Or(*flag, "null")
	if path, isFile := strings.CutPrefix(text, "@"); isFile {
		text, err = readText(path)
		if err != nil {
			return err
		}
	}
	var value json.RawMessage
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return usageErrorf("--%s is not JSON: %v", name, err)
	}
	body[name] = value
	return nil
}

// openFile opens a file for reading, or returns standard input for "-".
func openFile(path string) (*os.File, error) {
	if path == stdio {
		return os.Stdin, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, usageErrorf("%v", err)
	}
	if info, err := file.Stat(); err == nil && info.IsDir() {
		_ = file.Close()
		return nil, usageErrorf("%s is a folder", path)
	}
	return file, nil
}

// maxTextBytes limits [readText]. It is larger than any text that the server accepts.
const maxTextBytes = 4 << 20

// readText reads a text file. A byte order mark, which some editors add, selects the encoding and is removed.
func readText(path string) (string, error) {
	file, err := openFile(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxTextBytes+1))
	if len(text) > maxTextBytes {
		return "", usageErrorf("%s has more than %d MiB, which is the limit", path, maxTextBytes>>20)
	}
	return string(text), err
}

// askPassword reads a password from the terminal or standard input. A password is never a flag, because other users can
// see a process's command line.
func askPassword() (string, error) {
	if fd := int(os.Stdin.Fd()); term.IsTerminal(fd) {
		fmt.Fprint(os.Stderr, "Password: ")
		defer fmt.Fprintln(os.Stderr)
		text, err := term.ReadPassword(fd)
		if err == nil && len(text) == 0 {
			return "", usageErrorf("the password is empty")
		}
		return string(text), err
	}
	lines := bufio.NewScanner(os.Stdin)
	if !lines.Scan() || lines.Text() == "" {
		return "", usageErrorf("type the password at a terminal, or give it on standard input")
	}
	return lines.Text(), nil
}
