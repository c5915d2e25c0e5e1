package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/tasktext"
	"github.com/relay/relay/protocol"
)

// taskRows puts the completed tasks last.
func taskRows(tasks []client.Task) (rows []row) {
	var completed []row
	for _, t := range tasks {
		r := row{key: t.ID.String(), to: cmp.Or(t.Owner, t.To), task: t, text: fmt.Sprintf("%s %s", t.ID, tasktext.Progress(t)), quote: taskQuote(t)}
		if t.State == protocol.TaskCompleted {
			r.style = faint
			completed = append(completed, r)
		} else {
			rows = append(rows, r)
		}
	}
	return append(rows, completed...)
}

// taskQuote returns the start of a task's title, and of its result or the note that it was sent back with.
func taskQuote(t client.Task) string {
	switch {
	case t.Result != "":
		return t.Preview() + " · result: " + t.Result
	case t.Note != "" && !t.Done():
		return t.Preview() + " · sent back: " + t.Note
	}
	return t.Preview()
}

// wholeTask is the opened task with all of its texts.
type wholeTask struct{ client.Task }

// fetchTask gets a task whole, since a row has only the start of its texts.
func (b *board) fetchTask(id client.TaskID, then func(client.Task) tea.Msg) tea.Cmd {
	return func() tea.Msg {
		t, err := b.client.ShowTask(b.ctx, id)
		if err != nil {
			return outcome{err: err}
		}
		return then(t)
	}
}

func (b *board) showWholeTask(t client.Task) {
	if b.opened.task.ID == t.ID {
		b.opened.task = t
		b.layOutReader()
	}
}

// taskOutcome tells what a request has made of a task, and who has heard of it.
func taskOutcome(t client.Task, err error) outcome {
	clauses := []string{tasktext.State(t), t.Warning, tasktext.Told(t.TaskNews)}
	return outcome{text: strings.Join(slices.DeleteFunc(clauses, func(c string) bool { return c == "" }), "; "), err: err}
}

// addTask asks for a new task. In the pane of sessions, it is assigned to the selected one.
func (b *board) addTask() tea.Cmd {
	prompt, options := "new task", client.TaskOptions{NewChain: true} // What the person types follows from no message.
	if to := b.sessionPane.selected().to; b.focus == &b.sessionPane && to != "" {
		prompt, options.To = "new task for "+to, to
	}
	return b.write(draft{prompt: prompt, hint: "enter adds it", submit: func(title string) outcome {
		return taskOutcome(b.client.AddTask(b.ctx, title, options))
	}})
}

func (b *board) accept(t client.Task) tea.Cmd {
	b.opened = row{}
	return func() tea.Msg { return taskOutcome(b.client.AcceptTask(b.ctx, t.ID)) }
}

func (b *board) reopen(r row) tea.Cmd {
	return b.writeAbout(r, draft{prompt: "what to mend in " + r.key, hint: "enter sends it back", submit: func(note string) outcome {
		return taskOutcome(b.client.ReopenTask(b.ctx, r.task.ID, note))
	}})
}

func (b *board) hold(t client.Task, hold bool) tea.Cmd {
	b.opened = row{}
	return func() tea.Msg { return taskOutcome(b.client.EditTask(b.ctx, t.ID, client.TaskEdit{Hold: &hold})) }
}

func (b *board) assign(t client.Task) tea.Cmd {
	return b.write(draft{
		prompt: fmt.Sprintf("assign %s to", t.ID), hint: "enter assigns it (with no name, to anyone)", text: t.To, mayBeEmpty: true,
		submit: func(to string) outcome {
			return taskOutcome(b.client.EditTask(b.ctx, t.ID, client.TaskEdit{To: new(strings.TrimSpace(to))}))
		},
	})
}

// edit offers a task's text for changing, unless the footer's one line would alter it.
func (b *board) edit(t client.Task) tea.Cmd {
	return b.fetchTask(t.ID, func(t client.Task) tea.Msg {
		if envelope.Person.Line(t.Title) != t.Title {
			return outcome{text: fmt.Sprintf("%s is not one plain line; use relayctl task edit %[1]s --file PATH", t.ID)}
		}
		return outcome{draft: draft{prompt: fmt.Sprintf("edit %s", t.ID), hint: "enter saves it", text: t.Title, submit: func(title string) outcome {
			return taskOutcome(b.client.EditTask(b.ctx, t.ID, client.TaskEdit{Title: title}))
		}}}
	})
}
