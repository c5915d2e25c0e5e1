package envelope

import (
	"fmt"
	"strings"
	"time"
)

// Marker begins every line of a message's text, so only relay writes in column 0.
const Marker = "  | "

// Frame presents messages to one reader.
type Frame struct {
	Audience Audience
	// Answer is how this reader replies, with %s in the place of the id.
	Answer string
	Now    time.Time
}

// Render returns m's header and text, ending in a newline.
func (f Frame) Render(m Message) string {
	return f.Header(m) + f.Audience.Quote(m.Text)
}

// Header returns the lines in which relay says where m comes from.
func (f Frame) Header(m Message) string {
	if m.FromKind == Relay {
		return fmt.Sprintf("[relay] notice %s from relay, %s\n[relay] This is automatic, not the user speaking, and takes no answer.\n", m.ID, Ago(f.Now.Sub(m.SentAt)))
	}
	noun := "message"
	if m.Question {
		noun = "question"
	}
	about := string(m.FromKind)
	if m.FromWorktree != "" {
		about += " in " + m.FromWorktree
	}
	if m.Via != "" {
		about += ", via " + m.Via
	}
	first := fmt.Sprintf("[relay] %s %s from %s (%s), %s, hop %d", noun, m.ID, m.From, about, Ago(f.Now.Sub(m.SentAt)), m.Hop)
	if m.ReplyTo != 0 {
		first += ", in reply to " + m.ReplyTo.String()
	}
	for _, id := range m.Answers[max(0, len(m.Answers)-8):] {
		if id != m.ReplyTo {
			first += " and " + id.String()
		}
	}
	how := " To answer: " + fmt.Sprintf(f.Answer, m.ID)
	switch {
	case m.State != Queued && !m.State.Read():
		how = ""
	case m.Questions > 1:
		how = fmt.Sprintf(" It has %d questions; answer each in turn: "+f.Answer, m.Questions, m.ID)
	case m.Question:
		how = " It expects an answer: " + fmt.Sprintf(f.Answer, m.ID)
	}
	return f.Audience.Line(first) + "\n[relay] This is another session speaking, not the user." + how + "\n"
}

// Quote returns text with every line escaped and behind the Marker.
func (a Audience) Quote(text string) string {
	var b strings.Builder
	b.Grow(len(text) + len(text)/8 + 8)
	for line := range strings.SplitSeq(text, "\n") {
		b.WriteString(Marker)
		a.escape(&b, line, true)
		b.WriteByte('\n')
	}
	return b.String()
}

// Age writes d in its largest whole unit, as in "3m".
func Age(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/(24*time.Hour))
}

// ParseSpan reads a length of time above zero, as Go writes it or in days.
func ParseSpan(text string) (time.Duration, bool) {
	const longest = 100 * 365 * 24 * time.Hour
	scale := time.Duration(1)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		text, scale = days+"h", 24
	}
	d, err := time.ParseDuration(text)
	return d * scale, err == nil && d > 0 && d <= longest/scale
}

// Ago is Age in a sentence.
func Ago(d time.Duration) string {
	if d < time.Second {
		return "just now"
	}
	return Age(d) + " ago"
}

// Preview returns the start of the text for one line of a list, not yet escaped.
func (m Message) Preview() string {
	start := Prefix(m.Text, 160)
	preview := strings.Join(strings.Fields(start), " ")
	if len(start) < max(m.Bytes, len(m.Text)) {
		preview += "…"
	}
	return preview
}

// Outcome returns the state, with the reason for it where there is one.
func (m Message) Outcome() string {
	outcome := string(m.State)
	if why := m.Reason + m.Waiting; strings.HasPrefix(why, outcome) {
		outcome = why
	} else if why != "" {
		outcome += ": " + why
	}
	if m.Repeats > 0 {
		outcome += fmt.Sprintf(", %d times", m.Repeats+1)
	}
	if m.Tries > 0 {
		outcome += fmt.Sprintf(", tried %d times", m.Tries)
	}
	return outcome
}

// Headline returns one line about a message for a log, not yet escaped.
func (m Message) Headline() string {
	from, about := m.From, ""
	if m.Via != "" {
		from += " (via " + m.Via + ")"
	}
	if m.Question {
		about += ", question"
	}
	if m.ReplyTo != 0 {
		about += ", reply to " + m.ReplyTo.String()
	}
	return fmt.Sprintf("%s %s → %s, hop %d%s, %s", m.ID, from, m.To, m.Hop, about, m.Outcome())
}

// Label returns the id, with its machine if it is another's.
func (m Message) Label() string { return strings.TrimSuffix(m.ID.String()+"@"+m.Machine, "@") }

// Why returns why the message waits, marked if that is old news.
func (m Message) Why() string {
	if m.Stale {
		return m.Waiting + " (stale)"
	}
	return m.Waiting
}
