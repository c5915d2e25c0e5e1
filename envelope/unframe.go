package envelope

import "strings"

// Framed is a message as [Unframe] finds it.
type Framed struct {
	// Noun is the frame's word for the message, such as "question".
	Noun string
	ID   ID
	From string
	// Text still has the escapes that the frame gave it.
	Text string
}

// Unframe returns the messages that a [Frame] has written into text, in order, and skips all other lines.
// A message's text cannot pose as another message, because each of its lines is behind the Marker.
func Unframe(text string) []Framed {
	var found []Framed
	var quoted [][]string
	for line := range strings.SplitSeq(text, "\n") {
		if m, ok := parseHeader(line); ok {
			found, quoted = append(found, m), append(quoted, nil)
		} else if rest, ok := strings.CutPrefix(line, Marker); ok && found != nil {
			last := len(found) - 1
			quoted[last] = append(quoted[last], rest)
		}
	}
	for i, lines := range quoted {
		found[i].Text = strings.Join(lines, "\n")
	}
	return found
}

// parseHeader reads a line that starts "[relay] NOUN ID from NAME".
func parseHeader(line string) (Framed, bool) {
	rest, ours := strings.CutPrefix(line, "[relay] ")
	if !ours {
		return Framed{}, false
	}
	words := strings.SplitN(rest, " ", 5)
	if len(words) < 4 || words[2] != "from" {
		return Framed{}, false
	}
	id, err := ParseID(words[1])
	return Framed{Noun: words[0], ID: id, From: strings.TrimSuffix(words[3], ",")}, err == nil
}
