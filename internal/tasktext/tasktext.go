// Package tasktext puts tasks into words, for people and for models.
package tasktext

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// shortCommit is how much of a commit's id is shown. It is enough for git.
const shortCommit = 12

func line(a envelope.Audience, format string, args ...any) string {
	return a.Line("[relay] "+fmt.Sprintf(format, args...)) + "\n"
}

// Header returns the lines in which relay says where a task comes from.
func Header(t protocol.Task, a envelope.Audience, now time.Time) string {
	facts := []string{fmt.Sprintf("task %s from %s (%s)", t.ID, t.From, t.FromKind), envelope.Ago(now.Sub(t.AddedAt))}
	if t.EditedBy != "" {
		facts = append(facts, "as edited by "+t.EditedBy)
	}
	if hop := a.Hop(envelope.Message{Hop: t.Hop, MaxHops: t.MaxHops}); hop != "" {
		facts = append(facts, hop)
	}
	return line(a, "%s, %s", strings.Join(facts, ", "), standing(t)) + line(a, "This is a session speaking, not the user.")
}

// Body returns a task's texts, each framed as a message's is, and then the tasks that it came after.
func Body(t protocol.Task, a envelope.Audience) string {
	text := a.Quote(t.Title)
	if t.Note != "" && t.State != protocol.TaskCompleted {
		text += line(a, "Sent back by %s:", t.NoteFrom) + a.Quote(t.Note)
	}
	text += result(t, a)
	for _, before := range t.Before {
		text += line(a, "It comes after %s, %s:", before.ID, before.Standing()) + a.Quote(before.Title) + result(before, a)
	}
	return text
}

func result(t protocol.Task, a envelope.Audience) (text string) {
	if t.Result != "" {
		text = line(a, "Its result, from %s:", t.Owner) + a.Quote(t.Result)
	}
	if t.Cut {
		text += line(a, "That is cut short; show %s has it whole.", t.ID)
	}
	if work := Work(t); work != "" {
		text += line(a, "It was done %s.", work)
	}
	return text
}

// Work says where a task was done, as in "on api at 3f2a9c1b07de", or returns "". It is not yet escaped.
func Work(t protocol.Task) string {
	var words []string
	if t.Branch != "" {
		words = append(words, "on "+t.Branch)
	}
	if t.Commit != "" {
		words = append(words, "at "+envelope.Prefix(t.Commit, shortCommit))
	}
	if t.Uncommitted {
		words = append(words, "with uncommitted changes")
	}
	return strings.Join(words, " ")
}

// standing adds to a task's own Standing what its terms mean for it now.
func standing(t protocol.Task) string {
	text := t.Standing()
	if t.Hold && t.State == protocol.TaskInProgress {
		text += ", on hold"
	}
	if t.Review && !t.Done() {
		text += ", to be reviewed"
	}
	if t.Review && t.State == protocol.TaskCompleted {
		text += ", accepted"
	}
	return text
}

// Progress returns what a task is now, and where it was done, as in "completed by api, on api at 3f2a9c1b07de". It is not yet escaped.
func Progress(t protocol.Task) string { return strings.TrimSuffix(standing(t)+", "+Work(t), ", ") }

// State is Progress as a sentence, as in "t1 is pending".
func State(t protocol.Task) string { return fmt.Sprintf("%s is %s", t.ID, Progress(t)) }

// Planned is State for a task that has a name in its plan. The id comes first, so that a name cannot pose as a line of relay's.
func Planned(name string, t protocol.Task) string {
	if name == "" {
		return State(t)
	}
	return fmt.Sprintf("%s (%.40s) is %s", t.ID, name, Progress(t))
}

// Told says who has heard of a change, or returns "" if nobody has. It is not yet escaped.
func Told(news protocol.TaskNews) string {
	var clauses []string
	if len(news.Told) > 0 {
		clauses = append(clauses, "relay told "+strings.Join(news.Told, ", "))
	}
	if len(news.ToldLater) > 0 {
		clauses = append(clauses, strings.Join(news.ToldLater, ", ")+" will hear later")
	}
	return strings.Join(clauses, "; ")
}

// Holder returns a table's cell for who has a task, or is to have it.
func Holder(t protocol.Task) string {
	if t.Owner == "" && t.To != "" {
		return "for " + t.To
	}
	return cmp.Or(t.Owner, "-")
}

// Obstacles lists what keeps a task from being claimed, or returns "".
func Obstacles(t protocol.Task) string {
	if t.Done() {
		return ""
	}
	if t.Hold {
		return strings.TrimSuffix("hold,"+protocol.JoinTasks(t.BlockedBy), ",")
	}
	return protocol.JoinTasks(t.BlockedBy)
}
