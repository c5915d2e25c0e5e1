package envelope

import (
	"errors"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// DefaultMaxBytes is the longest text a broker takes unless set otherwise.
	DefaultMaxBytes = 64 << 10
	// CeilingBytes is the longest text a broker can be set to take.
	CeilingBytes = 1 << 20
)

// The reasons for which Clean refuses a text.
var (
	ErrInvalid = errors.New("the text is not valid UTF-8")
	ErrNUL     = errors.New("the text contains a NUL byte")
	ErrEmpty   = errors.New("the text is empty")
)

// terminalEscapes matches control sequences, control strings and two-part
// escapes. A control string must end on its own line, so that a stray opener
// cannot swallow the rest of the text, as it would in a terminal's parser.
var terminalEscapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[(-+#%]?[0-~])`)
})

// Normalize decodes raw by its byte order mark, turns CRLF and CR into LF, and
// removes terminal escape sequences and trailing newlines. It refuses nothing.
func Normalize(raw string) string {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		text = raw
	}
	if strings.Contains(text, "\x1b") {
		text = terminalEscapes().ReplaceAllLiteralString(text, "")
	}
	text = strings.ReplaceAll(text, "\r\n", "\n")
	return strings.TrimRight(strings.ReplaceAll(text, "\r", "\n"), "\n")
}

// Clean returns raw as relay stores it, or the reason that it is no message.
// The length is for the caller to check.
func Clean(raw string) (string, error) {
	text := Normalize(raw)
	switch {
	case !utf8.ValidString(text):
		return "", ErrInvalid
	case strings.Contains(text, "\x00"):
		return "", ErrNUL
	case strings.TrimSpace(text) == "":
		return "", ErrEmpty
	}
	return text, nil
}

// Prefix returns the longest start of text that has at most n bytes and does
// not end inside a character.
func Prefix(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:n]
}

// Mend is Normalize that also replaces NUL bytes and invalid UTF-8, so that a
// command's output can always be sent.
func Mend(raw string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(Normalize(raw), "\x00", "\ufffd"), "\ufffd")
}
