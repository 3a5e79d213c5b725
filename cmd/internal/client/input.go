package client

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// set adds a flag to a body if it was given.
func set[T any](body fields, name string, flag *T) {
	if flag != nil {
		body[name] = *flag
	}
}

// setTime also takes a date, which begins in this machine's zone.
func setTime(body fields, name string, flag *string) {
	set(body, name, flag)
	if flag == nil {
		return
	}
	if t, ok := fromNow(flag); ok {
		body[name] = t
	} else if date, err := time.ParseInLocation(time.DateOnly, *flag, time.Local); err == nil {
		body[name] = date
	}
}

// fromNow reads a flag such as 90m or 7d.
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

// setJSON takes the JSON itself, or "@" and the name of a file that has it.
func setJSON(body fields, name string, flag *string) (err error) {
	if flag == nil {
		return nil
	}
	text := cmp.Or(*flag, "null")
	if path, isFile := strings.CutPrefix(text, "@"); isFile {
		if text, err = readText(path); err != nil {
			return err
		}
	}
	var value json.RawMessage
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return usage("--%s is not JSON: %v", name, err)
	}
	body[name] = value
	return nil
}

// openFile takes "-" for standard input.
func openFile(path string) (*os.File, error) {
	if path == stdio {
		return os.Stdin, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, usage("%v", err)
	}
	if info, err := file.Stat(); err == nil && info.IsDir() {
		_ = file.Close()
		return nil, usage("%s is a folder", path)
	}
	return file, nil
}

// maxTextBytes is above what the server takes of any file that [readText] reads.
const maxTextBytes = 4 << 20

// readText reads a file as editors save it.
func readText(path string) (string, error) {
	file, err := openFile(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxTextBytes+1))
	if len(text) > maxTextBytes {
		return "", usage("%s has more than %d MiB, which is the limit", path, maxTextBytes>>20)
	}
	return string(text), err
}

// askPassword keeps it off the command line, where other users could see it.
func askPassword() (string, error) {
	if fd := int(os.Stdin.Fd()); term.IsTerminal(fd) {
		fmt.Fprint(os.Stderr, "Password: ")
		defer fmt.Fprintln(os.Stderr)
		text, err := term.ReadPassword(fd)
		if err == nil && len(text) == 0 {
			return "", usage("the password is empty")
		}
		return string(text), err
	}
	lines := bufio.NewScanner(os.Stdin)
	if !lines.Scan() || lines.Text() == "" {
		return "", usage("type the password at a terminal, or give it on standard input")
	}
	return lines.Text(), nil
}
