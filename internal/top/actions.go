package top

import (
	"errors"
	"fmt"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/attention"
)

// sendTimeout bounds how long a send waits for its turn.
const sendTimeout = 5 * time.Second

// wholeMessage is the opened message with all of its text.
type wholeMessage struct{ client.Message }

// open fills the screen with a row's message or task. What the row has of it shows at once.
func (b *board) open(r row) tea.Cmd {
	m := r.message
	b.opened = r
	b.layOutReader()
	b.reader.GotoTop()
	if r.task.ID != 0 {
		return b.fetchTask(r.task.ID, func(t client.Task) tea.Msg { return wholeTask{t} })
	}
	if r.need != "" && len(m.Text) >= m.Bytes { // The inbox leaves out the parts that have been dealt with.
		return b.showWhole(m)
	}
	return func() tea.Msg {
		if r.need != "" {
			item, err := b.client.WholeItem(b.ctx, attention.Item{Message: &m})
			if err != nil {
				return outcome{err: err}
			}
			if len(item.Message.Text) >= item.Message.Bytes { // Otherwise it is the shell's own mail, or has left the inbox.
				return wholeMessage{*item.Message}
			}
		}
		whole, err := b.client.Show(b.ctx, m.ID)
		if err != nil {
			return outcome{err: err}
		}
		return wholeMessage{whole}
	}
}

// showWhole completes the opened message. If it is for the person, it now counts as read.
func (b *board) showWhole(m client.Message) tea.Cmd {
	if b.opened.message.ID != m.ID {
		return nil
	}
	b.opened.message = m
	b.layOutReader()
	if m.To != envelope.User || !m.State.Pending() {
		return nil
	}
	return func() tea.Msg {
		err := b.client.Seen(b.ctx, m)
		if err == nil || errors.Is(err, protocol.Forbidden) { // An agent's shell only looks.
			return nil
		}
		return outcome{err: err}
	}
}

// approve lets a message through. A helper starts only once its whole prompt has been on the screen.
func (b *board) approve(r row) tea.Cmd {
	m := r.message
	if m.Spawn != "" && (b.listing() || len(m.Text) < m.Bytes) {
		b.lastAction.text = "this is the whole prompt: press a again to start the helper"
		return b.open(r)
	}
	return b.decide(func() (client.Message, error) {
		return client.Approve(b.ctx, b.client, protocol.ApproveRequest{ID: m.ID, Bytes: m.Bytes})
	})
}

func (b *board) deny(m client.Message) tea.Cmd {
	return b.decide(func() (client.Message, error) {
		return client.Do(b.ctx, b.client, protocol.OpDeny, protocol.IDRequest{ID: m.ID})
	})
}

func (b *board) cancel(m client.Message) tea.Cmd {
	return b.decide(func() (client.Message, error) { return b.client.Cancel(b.ctx, m.ID) })
}

// decide closes the opened message, makes a request about it, and tells what became of it.
func (b *board) decide(request func() (client.Message, error)) tea.Cmd {
	b.opened = row{}
	return func() tea.Msg {
		m, err := request()
		if m.ApprovedAs != 0 {
			return outcome{text: fmt.Sprintf("%s is on its way to %s as %s, which starts a new chain", m.ID, m.To, m.ApprovedAs), err: err}
		}
		return outcome{text: fmt.Sprintf("%s is %s", m.ID, m.Outcome()), err: err}
	}
}

func (b *board) resume(address string) tea.Cmd {
	return func() tea.Msg {
		_, err := client.Do(b.ctx, b.client, protocol.OpResume, protocol.NameRequest{Name: address})
		return outcome{text: address + " may send again", err: err}
	}
}

// reply opens a message, so that it can be read while the answer is typed.
func (b *board) reply(r row) tea.Cmd {
	return b.writeAbout(r, draft{prompt: "reply to " + r.message.From, submit: func(text string) outcome {
		return b.send("", text, client.InReplyTo(r.message.ID))
	}})
}

func (b *board) writeTo(address string) tea.Cmd {
	return b.write(draft{prompt: "to " + address, submit: func(text string) outcome { return b.send(address, text) }})
}

// send sends a message. The broker decides whether it is from the person, so the outcome says whom it is from.
func (b *board) send(to, text string, options ...client.SendOption) outcome {
	receipt, err := b.client.Post(b.ctx, to, text, append(options, client.Typed(), client.Timeout(sendTimeout))...)
	switch {
	case err != nil:
		return outcome{err: err}
	case receipt.FromKind != envelope.PersonKind:
		return outcome{text: fmt.Sprintf("as %s, not as user: %s", receipt.From, receipt.Summary())}
	}
	return outcome{text: "as user: " + receipt.Summary()}
}
