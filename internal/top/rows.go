package top

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"charm.land/lipgloss/v2"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

var (
	urgent = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	failed = lipgloss.NewStyle().Foreground(lipgloss.Red)
)

var groups = []struct {
	title  string
	style  lipgloss.Style
	states []protocol.SessionState
}{
	{"NEEDS INPUT", urgent, []protocol.SessionState{protocol.NeedsInput}},
	{"BUSY", lipgloss.NewStyle().Foreground(lipgloss.Cyan), []protocol.SessionState{protocol.Busy}},
	{"IDLE", lipgloss.NewStyle().Foreground(lipgloss.Green), []protocol.SessionState{protocol.Idle, protocol.Listening}},
	{"OFFLINE", faint, []protocol.SessionState{protocol.Offline, protocol.Away}},
}

func sessionRows(sessions []client.Session) (rows []row) {
	client.SortSessions(sessions)
	// A helper stands under its parent, unless it needs input.
	grouped := map[string]protocol.SessionState{}
	for _, s := range sessions {
		grouped[s.Address] = s.State
		if s.Stale {
			grouped[s.Address] = protocol.Offline
		} else if s.State != protocol.NeedsInput && grouped[s.Parent] != "" {
			grouped[s.Address] = grouped[s.Parent]
		}
	}
	for _, g := range groups {
		var members []row
		count := 0
		for _, s := range sessions {
			if !slices.Contains(g.states, grouped[s.Address]) {
				continue
			}
			count++
			text := " " + s.Address
			if s.Parent != "" && grouped[s.Parent] == grouped[s.Address] {
				text, s.Parent = fmt.Sprintf(" └ %s, %s", s.Address, s.State), ""
			}
			if s.Unread > 0 {
				text += fmt.Sprintf(" [%d unread]", s.Unread)
			}
			members = append(members, row{key: s.Address, to: s.Address, text: text})
			if activity := s.Activity(); activity != "" {
				members = append(members, row{text: "   " + activity, style: faint})
			}
		}
		if count > 0 {
			rows = append(append(rows, row{text: fmt.Sprintf("%s (%d)", g.title, count), style: g.style.Bold(true)}), members...)
		}
	}
	return rows
}

func messageRows(m client.Message, first string) []row {
	r := row{key: m.Label(), text: first, to: m.To, message: m}
	switch {
	case m.Machine != "":
		return []row{{key: r.key, text: first, to: m.To}} // Only its own machine can show or change it.
	case m.State == envelope.Held:
		r.style = urgent
	case !m.State.Pending() && !m.State.Read():
		r.style = failed
	}
	return []row{r, {text: envelope.Marker + m.Preview(), style: faint}}
}

func queueRows(queues []client.Message) (rows []row) {
	slices.SortStableFunc(queues, func(a, b client.Message) int { return strings.Compare(a.To, b.To) })
	for _, m := range queues {
		rows = append(rows, messageRows(m, fmt.Sprintf("%s %s → %s, %s: %s", m.Label(), m.From, m.To, envelope.Age(time.Since(m.SentAt)), m.Why()))...)
	}
	return rows
}

func feedRows(feed []client.Message) (rows []row) {
	for _, m := range slices.Backward(feed) {
		m.Waiting = ""
		rows = append(rows, messageRows(m, fmt.Sprintf("%s %s %s → %s, %s", m.SentAt.Local().Format("15:04"), m.ID, m.From, m.To, m.Outcome()))...)
	}
	return rows
}

// taskRows puts the completed tasks last.
func taskRows(tasks []client.Task) (rows []row) {
	var completed []row
	for _, t := range tasks {
		r := row{key: t.ID.String(), to: t.Owner, text: fmt.Sprintf("%s %s: %s", t.ID, t.Standing(), t.Title)}
		if t.State == protocol.TaskCompleted {
			r.style = faint
			completed = append(completed, r)
		} else {
			rows = append(rows, r)
		}
	}
	return append(rows, completed...)
}
