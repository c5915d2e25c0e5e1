package envelope

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Audience is who reads what relay prints.
type Audience int

// For a Model, the tags in which an agent's host gives it instructions are escaped too.
const (
	Person Audience = iota
	Model
)

// hostTags are the beginnings of the tag names that agent hosts give authority
// to, with "_" spelled "-". Other tags pass, so that markup in code stays whole.
var hostTags = [...]string{
	"system", "cross-session-", "task-notification", "teammate-", "user-", "command-", "local-command-",
	"bash-", "function-", "tool-", "antml", "invoke", "persisted-output", "hook-", "session-", "state-snapshot",
	"environment-context", "permissions", "instructions", "turn-aborted", "subagent-", "collaboration-mode",
	"loaded-context", "untrusted-", "|",
}

// Line makes s safe to print within one line: whatever could move the cursor,
// reorder the text or pose as the host is shown as an escape.
func (a Audience) Line(s string) string {
	var b strings.Builder
	a.escape(&b, s, false)
	return b.String()
}

func (a Audience) escape(b *strings.Builder, s string, keepTabs bool) {
	plain := 0
	for i := 0; i < len(s); {
		if c := s[i]; c >= ' ' && c < 0x7f && c != '<' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		invalid := r == utf8.RuneError && size == 1
		if invalid || a.mustEscape(r, s[i+size:]) && (r != '\t' || !keepTabs) {
			b.WriteString(s[plain:i])
			writeEscape(b, r, s[i], invalid)
			plain = i + size
		}
		i += size
	}
	b.WriteString(s[plain:])
}

func writeEscape(b *strings.Builder, r rune, first byte, invalid bool) {
	switch {
	case r == '\n':
		b.WriteString(`\n`)
	case r == '\t':
		b.WriteString(`\t`)
	case invalid || r < utf8.RuneSelf:
		fmt.Fprintf(b, `\x%02x`, first)
	case r > 0xffff:
		fmt.Fprintf(b, `\U%08x`, r)
	default:
		fmt.Fprintf(b, `\u%04x`, r)
	}
}

// mustEscape reports whether r, which rest follows, is unsafe to print for a.
func (a Audience) mustEscape(r rune, rest string) bool {
	if r == '<' {
		return a == Model && opensHostTag(rest)
	}
	// Tag characters spell text that a model reads and its user cannot see.
	return Unprintable(r) || a == Model && r >= 0xe0000 && r <= 0xe007f
}

// Unprintable reports whether r acts on a display instead of showing on it.
func Unprintable(r rune) bool {
	return unicode.IsControl(r) || r == '\u2028' || r == '\u2029' ||
		r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
}

func opensHostTag(rest string) bool {
	name := strings.TrimLeft(Prefix(rest, 48), "/ \t")
	name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
	for _, tag := range hostTags {
		if strings.HasPrefix(name, tag) {
			return true
		}
	}
	return false
}
