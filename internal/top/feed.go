package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// An event is a row of the feed, with the time that it tells of.
type event struct {
	at time.Time
	row
}

// newest sorts events from the newest to the oldest, drops repeats, and keeps as many as the feed has room for.
func newest(events []event) []event {
	slices.SortStableFunc(events, func(a, b event) int { return b.at.Compare(a.at) })
	seen := map[string]bool{}
	events = slices.DeleteFunc(events, func(e event) bool {
		repeat := seen[e.key]
		seen[e.key] = true
		return repeat
	})
	return events[:min(len(events), feedLength)]
}

// changes returns the exits and the changes of tasks that a snapshot shows. The broker
// knows only the latest of each, so the board collects them from one snapshot to the next.
func changes(before, now snapshot) (events []event) {
	add := func(at time.Time, to, text, quote string) {
		events = append(events, event{at, row{key: fmt.Sprint(at.UnixNano(), text), to: to, text: text, quote: quote}})
	}
	for _, s := range now.sessions {
		if s.State == protocol.Offline && !s.Since.IsZero() {
			add(s.Since, s.Address, s.Address+" exited", "")
		}
	}
	for _, s := range before.sessions {
		if s.Kind == envelope.Agent && s.State.Live() && s.Machine == "" && !now.stillLists(s) {
			add(time.Now(), "", s.Address+" exited", "") // A dismissed helper leaves the list at once.
		}
	}
	earlier := map[protocol.TaskID]client.Task{}
	for _, t := range before.tasks {
		earlier[t.ID] = t
	}
	for _, t := range now.tasks {
		if was := earlier[t.ID]; t.ChangedAt.After(t.AddedAt) && !t.ChangedAt.Equal(was.ChangedAt) {
			add(t.ChangedAt, t.Owner, fmt.Sprintf("%s %s", t.ID, taskChange(was, t)), taskQuote(t))
		}
		add(t.AddedAt, t.From, fmt.Sprintf("%s added by %s", t.ID, t.From), t.Preview())
		delete(earlier, t.ID)
	}
	for _, t := range before.tasks {
		if _, removed := earlier[t.ID]; removed && now.tasksErr == nil {
			add(time.Now(), "", fmt.Sprintf("%s removed", t.ID), t.Preview())
		}
	}
	return events
}

// taskChange says what has happened to a task. was is empty if the board has not seen it before.
func taskChange(was, t client.Task) string {
	switch {
	case was.State == t.State && was.Owner == t.Owner && !t.Done():
		return "edited"
	case was.Done() && !t.Done():
		return "sent back by " + t.NoteFrom
	case t.State == protocol.TaskCompleted:
		return "completed by " + t.Owner
	case t.State == protocol.TaskInReview:
		return "put up for review by " + t.Owner
	case t.State == protocol.TaskInProgress:
		return "claimed by " + t.Owner
	}
	return "is " + t.Standing()
}

// stillLists reports whether a session of an earlier snapshot is in this one. Its address may have changed, but not the time of its state.
func (s snapshot) stillLists(old client.Session) bool {
	return slices.ContainsFunc(s.sessions, func(x client.Session) bool { return x.Address == old.Address || x.Since.Equal(old.Since) })
}

// feedRows merges the latest messages with the other events, newest first.
func feedRows(messages []client.Message, others []event) (rows []row) {
	events := slices.Clone(others)
	for _, m := range slices.Backward(messages) {
		m.Waiting = ""
		events = append(events, event{m.SentAt, messageRow(m, m.Outcome())})
	}
	for _, e := range newest(events) {
		e.text = clock(e.at) + " " + e.text
		rows = append(rows, e.row)
	}
	return rows
}

// clock returns the time of day, or for an earlier day the date.
func clock(at time.Time) string {
	if at.Local().Format(time.DateOnly) != time.Now().Format(time.DateOnly) {
		return at.Local().Format("Jan 2")
	}
	return at.Local().Format("15:04")
}

func messageRow(m client.Message, standing string) row {
	r := row{key: m.Label(), text: fmt.Sprintf("%s %s → %s, %s", m.Label(), m.From, m.To, standing), to: correspondent(m)}
	if m.Machine != "" {
		return r // Only its own machine can show or change it.
	}
	r.message, r.quote = m, m.Preview()
	switch {
	case m.State == envelope.Held || m.Kept:
		r.style = urgent
	case !m.State.Pending() && !m.State.Read():
		r.style = failed
	}
	return r
}

// correspondent returns whom the person would write to about a message.
func correspondent(m client.Message) string {
	if m.To == envelope.User {
		return m.From
	}
	return m.To
}

// queueRows lists the unread mail that the inbox does not show, by recipient.
func (s snapshot) queueRows() (rows []row) {
	inInbox := map[string]bool{}
	for _, item := range s.needs() {
		inInbox[itemKey(item)] = true
	}
	for _, m := range slices.SortedStableFunc(slices.Values(s.queues), func(a, b client.Message) int { return strings.Compare(a.To, b.To) }) {
		why := m.Why()
		if m.Question && m.Waiting == string(protocol.Away) {
			why = "waits for an answer from that shell"
		}
		if !inInbox[m.Label()] {
			rows = append(rows, messageRow(m, envelope.Age(time.Since(m.SentAt))+": "+cmp.Or(why, string(m.State))))
		}
	}
	return rows
}
