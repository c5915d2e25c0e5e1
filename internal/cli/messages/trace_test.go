package messages

import (
	"strings"
	"testing"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
)

// chainOf returns messages m1, m2 and so on, with these causes.
func chainOf(causes ...client.ID) (chain []client.Message) {
	for i, cause := range causes {
		sent := time.Date(2027, 1, 31, 23, 59, 55+i, 0, time.Local)
		chain = append(chain, client.Message{ID: client.ID(i + 1), Cause: cause, From: "a", To: "b", Hop: 1, State: envelope.Queued, SentAt: sent, Text: "text"})
	}
	return chain
}

func TestATraceIndentsOnlyTheSmallerBranches(t *testing.T) {
	chain := chainOf(0, 1, 1, 2, 3, 4)
	chain[0].State, chain[0].DeliveredAt = envelope.Delivered, chain[0].SentAt.Add(1400*time.Millisecond)
	chain[5].State, chain[5].Reason = envelope.Refused, "hop_limit"
	want := `2027-01-31
23:59:55 m1 a → b, hop 1, delivered, read in 1s
  | text
├─ 23:59:57 m3 a → b, hop 1, queued
│    | text
│  23:59:59 m5 a → b, hop 1, queued
│    | text
23:59:56 m2 a → b, hop 1, queued
  | text
23:59:58 m4 a → b, hop 1, queued
  | text
2027-02-01
00:00:00 m6 a → b, hop 1, refused: hop_limit; STOPPED HERE
  | text`
	if got := strings.Join(traceLines(chain), "\n"); got != want {
		t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
}

func TestFortyRoundsWithANoteInEachStayInOneColumn(t *testing.T) {
	causes := []client.ID{0}
	for question := client.ID(1); question < 120; question += 3 {
		causes = append(causes, question, question, question+1) // An answer, a note to a third session, and the next question.
	}
	text := strings.Join(traceLines(chainOf(causes...)), "\n")
	if all, notes := strings.Count(text, "a → b"), strings.Count(text, "\n├─ "); all != 121 || notes != 40 || strings.Contains(text, "│  ├─") {
		t.Fatalf("%d messages, of which %d are indented once:\n%s", all, notes, text)
	}
}
