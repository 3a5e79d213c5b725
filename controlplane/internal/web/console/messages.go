package console

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/feeds"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/internal/link"
)

// The subjects write their messages in English, and many are stored that way: the reasons of cases, the faults of an
// import's rows, the failures of deliveries. So the console translates the finished text. It finds the format that
// the text was made from, and puts the format's arguments into the language's own sentence.
//
// In a language's file of messages, {1} stands for the first argument as it is. {~1} stands for one that is a message
// or the name of a field, and is translated too. English has only the messages that it words differently.

// A translation is one entry of such a file.
type translation struct {
	english *regexp.Regexp
	// fixedBytes is the length of the format without its verbs. Of two formats that fit, the longer is meant.
	fixedBytes int
	own        string
}

var (
	formatVerb  = regexp.MustCompile(`%[.\d\[\]]*[a-z%]`)
	placeholder = regexp.MustCompile(`\{(~?)(\d)}`)
)

func readMessages(code string) (messages map[string]string) {
	must(code, json.Unmarshal(must(files.ReadFile("languages/messages."+code+".json")), &messages))
	return messages
}

// loadTranslations compiles a language's entries when the first message is shown.
func loadTranslations(code string) func() []translation {
	return sync.OnceValue(func() (all []translation) {
		for format, own := range readMessages(code) {
			all = append(all, translation{matcherOf(format), len(formatVerb.ReplaceAllString(format, "")), own})
		}
		slices.SortFunc(all, func(a, b translation) int {
			return cmp.Or(b.fixedBytes-a.fixedBytes, strings.Compare(a.own, b.own))
		})
		return all
	})
}

// matcherOf returns what matches the texts of a format, with a group for each of its verbs.
func matcherOf(format string) *regexp.Regexp {
	parts := formatVerb.Split(format, -1)
	for i := range parts {
		parts[i] = regexp.QuoteMeta(parts[i])
	}
	for i, verb := range formatVerb.FindAllString(format, -1) {
		parts[i] += patternOfVerb(verb[len(verb)-1])
	}
	return regexp.MustCompile(`(?s)^` + strings.Join(parts, "") + `$`)
}

func patternOfVerb(letter byte) string {
	switch letter {
	case '%':
		return `%`
	case 'd', 'f':
		return `(-?[\d.]+)`
	case 'q':
		return `("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')`
	default:
		return `(.*?)`
	}
}

// maxNesting is how deep messages are looked for in the arguments of others.
const maxNesting = 4

// message translates a message of the subjects, or returns it as it is.
func (l *language) message(english string) string { return l.translate(english, maxNesting) }

func (l *language) translate(english string, depth int) string {
	if name := cmp.Or(l.words["condition."+english], l.words["field."+english], l.words["term."+english]); name != "" {
		return name
	}
	for _, t := range l.translations() {
		arguments := t.english.FindStringSubmatch(english)
		if arguments == nil || depth == 0 {
			continue
		}
		return placeholder.ReplaceAllStringFunc(t.own, func(match string) string {
			parts := placeholder.FindStringSubmatch(match)
			i, _ := strconv.Atoi(parts[2]) // It is a digit.
			if parts[1] == "" {
				return link.Readable(arguments[i])
			}
			return l.translate(arguments[i], depth-1)
		})
	}
	return english
}

// sentence is [language.message] with a capital and a full stop.
func (l *language) sentence(english string) string {
	text := l.message(english)
	// A first word with anything but small letters may be a user's text.
	if word, _, _ := strings.Cut(text, " "); word != "" && strings.Trim(word, "abcdefghijklmnopqrstuvwxyz") == "" {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return text + l.words["layout.full_stop"]
}

func isPerson(who audit.Who) bool { return who.User != 0 || who.Key != 0 }

// who returns the name of a person or a key as it is, and that of a job translated.
func (l *language) who(who audit.Who) string {
	if isPerson(who) {
		return who.Name
	}
	return l.name("job_name", l.message(who.Name))
}

// reason translates the reason of a job's decision, and the one that the removal of a feed gives. What a person has
// written stays as it is.
func (l *language) reason(who audit.Who, text string) string {
	if isPerson(who) && text != feeds.RemovedReason {
		return text
	}
	return l.message(text)
}
