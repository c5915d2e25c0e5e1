package owner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/idle"
	"github.com/relay/relay/envelope"
)

// digestLines is how many alerts a notification spells out. Desktops show only a few lines.
const digestLines = 3

// inInbox reports whether an alert is about something that relayctl inbox lists.
func inInbox(a alert.Alert) bool {
	return a.Event != alert.Expired && a.Event != alert.Failed && a.Event != alert.GateUnmet
}

// digest returns one notification for those of the alerts that are in the inbox.
// The title says what to type, since a desktop may cut the body short.
func digest(alerts []alert.Alert) (title, body string) {
	var lines []string
	seen := map[string]bool{}
	for _, a := range alerts {
		if line := envelope.Person.Line(headline(a)); inInbox(a) && !seen[line] {
			lines, seen[line] = append(lines, line), true
		}
	}
	if more := len(lines) - digestLines; more > 1 {
		lines = slices.Replace(lines, digestLines, len(lines), fmt.Sprintf("and %d more", more))
	}
	return "You are needed: relayctl inbox", strings.Join(lines, "\n")
}

// summary is an alert's headline, with the command that tells more.
func summary(a alert.Alert) string {
	switch {
	case a.Event == alert.Inbox:
		return headline(a) + ": see relayctl inbox"
	case a.Event == alert.Held && a.Reserved:
		return fmt.Sprintf("%s: see relayctl show %s", headline(a), a.ID)
	case a.Event == alert.ChainStopped:
		return fmt.Sprintf("%s: see relayctl trace %s", headline(a), a.ID)
	}
	return headline(a)
}

func headline(a alert.Alert) string {
	switch a.Event {
	case alert.Held:
		if a.Reserved {
			return fmt.Sprintf("%s asks to start the helper %s", a.From, a.To)
		}
		return fmt.Sprintf("%s from %s to %s waits for approval", a.ID, a.From, a.To)
	case alert.Inbox:
		if a.Question {
			return a.From + " asks you a question"
		}
		return a.From + " wrote to you"
	case alert.ChainStopped:
		return "a chain stopped at " + a.Session
	case alert.AllowanceSpent:
		return a.Session + " has spent its allowance"
	case alert.GateUnmet:
		return fmt.Sprintf("%s is idle, though the gate has sent it back to work %d times", a.Session, idle.MaxSendbacks)
	case alert.Review:
		return a.Session + " has done a task that awaits your review"
	case alert.Stalled:
		return "tasks are open, and " + a.Session + " and every other agent there have stopped"
	case alert.NeedsInput:
		return a.Session + " needs input"
	default:
		return fmt.Sprintf("%s from %s to %s %s", a.ID, a.From, a.To, a.Event)
	}
}
