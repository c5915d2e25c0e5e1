package mcp

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

const (
	// footerBytes is the room that a result keeps for relay's closing lines.
	footerBytes = 400
	// minPage is the least room in which it is worth beginning a message.
	minPage = 2000
	// pageLease is how long a long message stays with its reader between two pages.
	pageLease = 60 * time.Second
)

// progress is how much of a long message has been written out, from its start.
type progress struct {
	bytes int
	// expiry releases the lease when its time is up, and is nil after that.
	expiry *time.Timer
	// answer is set when the message answers a question of a caller that may read no other mail.
	answer bool
}

type readArgs struct {
	Wait   float64 `json:"wait_seconds,omitzero" jsonschema:"Block this long if there are none"`
	ID     string  `json:"id,omitzero" jsonschema:"Read on in this message, or reread it"`
	Offset int     `json:"offset,omitzero"`
	subagentMark
}

// mayRead refuses a caller that shares its session with the agent that the mail
// is for. Such a caller may only read on in the answer to its own question.
func (c call) mayRead(id client.ID) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch p := c.unfinished[id]; {
	case p != nil && p.answer:
	case c.subagent:
		return protocol.SubagentRefusal()
	case c.guest:
		return protocol.Errorf(protocol.Forbidden, "this is a one-shot run, and this container's mail is for the agent that is open in it").
			Hintf("carry on with your task")
	}
	return nil
}

func (c call) read(args readArgs) (string, error) {
	c.subagent = c.subagent || args.Subagent
	id, err := optionalID(args.ID)
	if err == nil {
		err = c.mayRead(id)
	}
	switch {
	case err != nil:
		return "", err
	case id != 0:
		return c.readOn(id, args.Offset)
	case args.Offset != 0:
		return "", protocol.Errorf(protocol.Usage, "an offset needs the id of its message")
	}
	wait, err := c.wait(args.Wait)
	if err != nil {
		return "", err
	}
	d, err := c.Recv(c.ctx, client.RecvOptions{MaxBytes: c.room()})
	if err == nil && len(d.Messages) == 0 && wait > 0 {
		d, err = c.recvWithin(wait)
	}
	switch {
	case err != nil:
		return "", err
	case len(d.Messages) == 0 && args.Wait > c.host.MaxWait.Seconds():
		return c.nothingNew(d.Recent) + line("One call waits at most %.0f seconds. Call again to wait longer.", wait.Seconds()), nil
	case len(d.Messages) == 0:
		return c.nothingNew(d.Recent), nil
	}
	return c.present(d), nil
}

// recvWithin waits for mail. Quiet mail alone does not end the wait, which would cost as much as waking the agent.
func (c call) recvWithin(wait time.Duration) (protocol.Delivery, error) {
	d, err := c.Recv(c.ctx, client.RecvOptions{MaxBytes: c.room(), Wait: true, Timeout: wait, SkipQuiet: true})
	if errors.Is(err, protocol.Timeout) {
		return c.Recv(c.ctx, client.RecvOptions{MaxBytes: c.room()})
	}
	return d, err
}

// awaitMail is the end of a call that has done something else, and then waits for mail.
func (c call) awaitMail(wait time.Duration) (string, error) {
	d, err := c.recvWithin(wait)
	if err != nil || len(d.Messages) == 0 {
		return "No message has come yet. " + cmp.Or(c.notRung("one"), "You can end your turn: a doorbell wakes you.\n"), err
	}
	return c.present(d), nil
}

func (c call) nothingNew(recent []client.Message) string {
	lines := []string{"No unread messages.\n"}
	c.mu.Lock()
	for _, id := range slices.Sorted(maps.Keys(c.unfinished)) {
		if p := c.unfinished[id]; p.expiry != nil {
			lines = append(lines, line("You have not finished %s: call relay_read with id %q and offset %d.", id, id, p.bytes))
		}
	}
	c.mu.Unlock()
	if len(recent) > 0 {
		lines = append(lines, "These were delivered last; relay_read with an id shows one again:\n")
	}
	for _, m := range recent {
		lines = append(lines, line("%s from %s, %s", m.ID, m.From, envelope.Ago(time.Since(m.DeliveredAt))))
	}
	return c.bounded(lines)
}

// present returns as many of the leased messages as fit whole, or else the
// first page of the first one. It releases the others.
func (c call) present(d protocol.Delivery) string {
	var b strings.Builder
	whole := 0
	for _, m := range d.Messages {
		text := envelope.ToolFrame(time.Now()).Render(m)
		if b.Len()+len(text) > c.room() {
			break
		}
		b.WriteString(text)
		whole++
	}
	taken, end := max(whole, 1), 0
	if whole == 0 {
		end = c.page(&b, d.Messages[0], 0)
	}
	if rest := d.Messages[taken:]; len(rest) > 0 {
		_ = c.Release(context.WithoutCancel(c.ctx), rest...) // If the connection is lost, so are its leases.
	}
	if more := d.More + len(d.Messages) - taken; more > 0 {
		b.WriteString(line("[relay] %d more unread: call relay_read again.", more))
	}
	c.afterWrite = func(written bool) {
		ctx := context.WithoutCancel(c.ctx)
		switch {
		case !written:
			_ = c.Release(ctx, d.Messages[:taken]...)
		case whole == 0:
			c.advance(d.Messages[0], 0, end)
		default:
			_ = c.Ack(ctx, d.Messages[:whole]...) // Unacknowledged, they come again.
		}
	}
	if whole == 0 {
		c.hold(d.Messages[0], c.subagent || c.guest)
	}
	return b.String()
}

func (c call) readOn(id client.ID, offset int) (string, error) {
	m, err := c.Show(c.ctx, id)
	if err != nil {
		return "", err
	}
	if offset < 0 || offset >= len(m.Text) {
		return "", protocol.Errorf(protocol.Usage, "%s has %d bytes, so it has no offset %d", id, len(m.Text), offset).Hintf("use the offset that the last page gave")
	}
	var b strings.Builder
	start := len(envelope.Prefix(m.Text, offset))
	end := c.page(&b, m, start)
	if m.State == envelope.Queued {
		c.hold(m, false)
		c.afterWrite = func(written bool) {
			if written {
				c.advance(m, start, end)
			}
		}
	}
	return b.String(), nil
}

// page writes m from the offset start for as long as a result has room, and returns where it stopped.
func (c call) page(b *strings.Builder, m client.Message, start int) (end int) {
	b.WriteString(envelope.ToolFrame(time.Now()).Header(m))
	rest, room := m.Text[start:], c.room()-b.Len()
	// Markers and escapes make a text longer by an amount that only quoting it tells.
	fits := sort.Search(min(len(rest), room), func(n int) bool { return len(envelope.Model.Quote(envelope.Prefix(rest, n+1))) > room })
	part := envelope.Prefix(rest, fits)
	b.WriteString(envelope.Model.Quote(part))
	end = start + len(part)
	switch {
	case end < len(m.Text):
		b.WriteString(line("[relay] That was bytes %d to %d of %d. To read on, call relay_read with id %q and offset %d.", start, end, len(m.Text), m.ID, end))
	case start > 0:
		b.WriteString(line("[relay] That was bytes %d to %d, the end of %s.", start, end, m.ID))
	}
	return end
}

// hold keeps m's lease for another pageLease. For answer, see [progress].
func (a *agent) hold(m client.Message, answer bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	p := a.unfinished[m.ID]
	if p == nil {
		p = &progress{answer: answer}
		a.unfinished[m.ID] = p
	} else if p.expiry != nil {
		p.expiry.Stop()
	}
	m.Text = ""
	p.expiry = time.AfterFunc(pageLease, func() {
		a.mu.Lock()
		p.expiry = nil
		a.mu.Unlock()
		_ = a.Release(context.Background(), m)
	})
}

// advance notes a page that was written out, and acknowledges m once none is missing.
func (a *agent) advance(m client.Message, start, end int) {
	a.mu.Lock()
	p := a.unfinished[m.ID]
	if p != nil && start <= p.bytes {
		p.bytes = max(p.bytes, end)
	}
	finished := p != nil && p.bytes >= len(m.Text)
	if finished {
		delete(a.unfinished, m.ID)
		if p.expiry != nil {
			p.expiry.Stop()
		}
	}
	a.mu.Unlock()
	if finished {
		_ = a.Ack(context.Background(), m) // Unacknowledged, it comes again.
	}
}
