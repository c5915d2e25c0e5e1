package top

import (
	"errors"
	"fmt"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// sendTimeout bounds how long a send waits for its turn.
const sendTimeout = 5 * time.Second

// wholeMessage is the opened message with all of its text.
type wholeMessage struct{ client.Message }

// open fills the screen with a row's message. What the row has of it shows at once.
func (b *board) open(r row) tea.Cmd {
	m := r.message
	b.opened = m
	b.layOutReader()
	b.reader.GotoTop()
	if r.need != "" && len(m.Text) >= m.Bytes { // The inbox leaves out the parts that have been dealt with.
		return b.showWhole(m)
	}
	return func() tea.Msg {
		if r.need != "" {
			item, err := b.client.WholeItem(b.ctx, protocol.InboxItem{Message: &m})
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
	if b.opened.ID != m.ID {
		return nil
	}
	b.opened = m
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
	if m.Spawn != "" && (b.opened.ID == 0 || len(m.Text) < m.Bytes) {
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
	b.opened = client.Message{}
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

// A draft is a message that the person writes. It is a reply if it has replyTo.
type draft struct {
	to, text string
	replyTo  client.ID
}

// reply opens a message, so that it can be read while the answer is typed.
func (b *board) reply(r row) tea.Cmd {
	write := b.write(draft{to: r.message.From, replyTo: r.message.ID})
	if b.opened.ID == r.message.ID {
		return write
	}
	return tea.Batch(write, b.open(r))
}

func (b *board) write(d draft) tea.Cmd {
	b.draft = d
	b.writer.SetValue(d.text)
	b.writer.CursorEnd()
	return b.writer.Focus()
}

// typed handles a key while a message is being written.
func (b *board) typed(msg tea.KeyPressMsg) (cmd tea.Cmd) {
	d := b.draft
	d.text = b.writer.Value()
	switch key := msg.String(); {
	case key == "enter" && strings.TrimSpace(d.text) == "":
	case key == "enter":
		b.draft, b.opened = draft{}, client.Message{}
		b.writer.Blur()
		cmd = func() tea.Msg { return b.send(d) }
	case key == "esc":
		b.draft = draft{}
		b.writer.Blur()
	case key == "up" || key == "down" || key == "pgup" || key == "pgdown":
		b.reader, cmd = b.reader.Update(msg)
	default:
		b.writer, cmd = b.writer.Update(msg)
	}
	return cmd
}

// send sends a draft. The broker decides whether it is from the person, so the outcome says whom it is from.
func (b *board) send(d draft) outcome {
	to, options := d.to, []client.SendOption{client.Typed(), client.Timeout(sendTimeout)}
	if d.replyTo != 0 {
		to, options = "", append(options, client.InReplyTo(d.replyTo))
	}
	receipt, err := b.client.Post(b.ctx, to, d.text, options...)
	switch {
	case err != nil:
		return outcome{err: err, unsent: d}
	case receipt.FromKind != envelope.PersonKind:
		return outcome{text: fmt.Sprintf("as %s, not as user: %s", receipt.From, receipt.Summary())}
	}
	return outcome{text: "as user: " + receipt.Summary()}
}
