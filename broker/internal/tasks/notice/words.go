package notice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/internal/tasktext"
	"github.com/relay/relay/protocol"
)

// Ready tells x that it can claim t.
func (b *Batch) Ready(x *directory.Session, t *record.Task) mail.Notice {
	return b.tell(x.Party(), call, t, func(r reader) string {
		if r.To != "" {
			return fmt.Sprintf("Task %s, which %s assigned to you, is ready: claim it.", r.ID, r.From)
		}
		return fmt.Sprintf("Task %s is ready: claim it, if you can work on it.", r.ID)
	})
}

// Stranded tells the author of some ready tasks that their assignee is not there to claim them.
func (b *Batch) Stranded(tasks []*record.Task) {
	t, ids := tasks[0], make([]protocol.TaskID, len(tasks))
	for i, other := range tasks {
		ids[i] = other.ID
	}
	words := func(r reader) string {
		return fmt.Sprintf("%s is not there to claim %s: start it, or assign that to another", r.To, protocol.JoinTasks(ids))
	}
	if b.madeBy(t.From) {
		b.Warn(words(reader{Task: b.board.View(b.by.Place, t)}))
		return
	}
	b.tell(t.From, waking, t, func(r reader) string { return words(r) + "." })
}

// Done tells of a task that has been done or accepted, and is t now.
func (b *Batch) Done(was, t *record.Task) {
	if was.State == protocol.TaskInProgress {
		b.tellOther(was.Owner, waking, t, func(r reader) string {
			return fmt.Sprintf("%s has finished your task %s, so stop work on it.", r.actor, r.ID)
		})
	}
	words := func(ending string) func(reader) string {
		return func(r reader) string {
			return "Task " + tasktext.State(r.Task) + ". " + ending + r.quote("Its result", r.Owner, r.Result)
		}
	}
	if t.State == protocol.TaskInReview {
		advice := "Review it, and then accept or reopen it."
		if len(b.board.Dependents(t.ID)) > 0 {
			advice += " Tasks wait for it: if they build on it, merge it before you accept."
		}
		b.tellOther(t.From, call, t, words(advice))
		return
	}
	how, ending := b.forAuthor(t)
	b.tellOther(t.From, how, t, words(ending))
}

// forAuthor returns how the author is to hear that t is no longer open, and the sentence that ends that notice.
func (b *Batch) forAuthor(t *record.Task) (how urgency, ending string) {
	if b.board.AuthorHasOpen(t) {
		return quiet, "Others of yours are still open."
	}
	return waking, "It was the last of yours."
}

// Released tells of a task that was in progress, and that somebody has made free again.
func (b *Batch) Released(was *record.Task) {
	b.tellOther(was.Owner, waking, was, takenAway)
	b.tellOther(was.From, waking, was, func(r reader) string { return fmt.Sprintf("%s has released task %s unfinished.", r.actor, r.ID) })
}

func takenAway(r reader) string {
	return fmt.Sprintf("%s has taken task %s from you, so stop work on it.", r.actor, r.ID)
}

// Abandoned tells the author of a task that its owner has gone.
func (b *Batch) Abandoned(was *record.Task) {
	if was.From.ID != was.Owner.ID {
		b.tell(was.From, waking, was, func(r reader) string {
			if r.To != "" {
				return fmt.Sprintf("%s has gone, and left task %s unfinished. It is still assigned to %s.", r.Owner, r.ID, r.To)
			}
			return fmt.Sprintf("%s has gone, and left task %s unfinished. It can be claimed again.", r.Owner, r.ID)
		})
	}
}

// Removed tells of a task that has been dropped.
func (b *Batch) Removed(was *record.Task) {
	removed := func(r reader) string { return fmt.Sprintf("%s has removed task %s", r.actor, r.ID) }
	switch was.State {
	case protocol.TaskCompleted:
		return
	case protocol.TaskInProgress:
		b.tellOther(was.Owner, waking, was, func(r reader) string { return removed(r) + ", so stop work on it." })
	case protocol.TaskInReview:
		b.tellOther(was.Owner, quiet, was, func(r reader) string { return removed(r) + "." })
	case protocol.TaskPending:
	}
	if was.From.ID != was.Owner.ID {
		how, ending := b.forAuthor(was)
		b.tellOther(was.From, how, was, func(r reader) string { return removed(r) + ". " + ending })
	}
}

// Edited tells the owner of a task, if it has one, what has changed.
func (b *Batch) Edited(was, t *record.Task) {
	if t.Owner != was.Owner {
		b.tellOther(was.Owner, waking, t, takenAway)
		return
	}
	b.tellOther(t.Owner, waking, t, func(r reader) string {
		sentences := []string{fmt.Sprintf("%s has edited your task %s.", r.actor, r.ID)}
		say := func(changed bool, sentence string) {
			if changed {
				sentences = append(sentences, sentence)
			}
		}
		say(!slices.Equal(t.After, was.After) && r.BlockedBy != nil, "It now comes after "+protocol.JoinTasks(r.BlockedBy)+", not yet completed.")
		say(t.Hold && !was.Hold, "It is on hold.")
		say(!t.Hold && was.Hold, "It is no longer on hold.")
		say(t.Review && !was.Review, "It will be reviewed.")
		if t.Title == was.Title {
			r.Title = ""
		}
		return strings.Join(sentences, " ") + r.quote("Its new text", r.actor, r.Title)
	})
}

// Reopened tells the owner of a task that has been sent back. If it has none, whoever claims it gets the note.
func (b *Batch) Reopened(t *record.Task) {
	b.tellOther(t.Owner, call, t, func(r reader) string {
		return fmt.Sprintf("Task %s is sent back to you. Mend it, and mark it done again.", r.ID) + r.quote("What to mend", r.NoteFrom, r.Note)
	})
}
