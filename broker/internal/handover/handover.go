// Package handover wakes an idle agent with its mail in place of a doorbell, where its host takes that as a tool's output.
//
// It reads for the agent as any reader does: under a lease, which it acknowledges once the host has the text.
package handover

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/facts"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/protocol"
)

// Courier is safe for concurrent use.
type Courier struct {
	Facts *facts.Finder
	Ops   *core.Ops

	// lines has, by conversation, what its person has yet to be shown of the mail. No tool's hook runs for it.
	lines sync.Map
}

// Try hands an agent all of its mail, if that fits one result. It reports false if the agent is to be rung instead.
func (c *Courier) Try(ctx context.Context, agent record.Agent) (handed bool) {
	host, err := known.Named(agent.Host)
	if err != nil || agent.State != protocol.Idle {
		return false
	}
	target := hosts.Target{Process: agent.Process, Inbox: agent.Inbox, Conversation: agent.Conversation}
	host.WithDelivery(ctx, target, func(deliver hosts.Deliver) { handed = c.hand(agent, host.ResultBytes, deliver) })
	return handed
}

func (c *Courier) hand(agent record.Agent, room int, deliver hosts.Deliver) bool {
	conn := &call.Conn{Ancestry: []identity.Process{agent.Process}}
	defer c.Facts.Loop.Post(func(k *core.Core) { k.Callers.Disconnect(conn) }) // That gives back whatever was not acknowledged.
	asAgent := func() *call.Call {
		return &call.Call{Conn: conn, Caller: protocol.Caller{Conversation: agent.Conversation, AgentOnly: true}}
	}
	read := func(req protocol.RecvRequest) (text string, marks []protocol.Mark) {
		req.MaxBytes = 2 * room // A delivery allows more for a frame than most need.
		d, err := facts.Decide(c.Facts, c.Ops.Recv, asAgent(), req)
		var framed strings.Builder
		for _, m := range d.Messages {
			framed.WriteString(envelope.ToolFrame(time.Now()).Render(m))
			marks = append(marks, protocol.MarkOf(m))
		}
		if err != nil || d.More > 0 || framed.Len() > room {
			return "", nil
		}
		return framed.String(), marks
	}
	// A lease that is given back brings a second doorbell, so the mail is measured first.
	if text, _ := read(protocol.RecvRequest{Peek: true}); text == "" {
		return false
	}
	text, marks := read(protocol.RecvRequest{Renew: true})
	if text == "" {
		return false
	}
	c.lines.Store(agent.Conversation, hosts.MailCall{Tool: hosts.ReadTool, Result: text}.Lines())
	if deliver(text) != nil {
		c.lines.Delete(agent.Conversation)
		return false
	}
	_, err := facts.Decide(c.Facts, c.Ops.Ack, asAgent(), protocol.AckRequest{Ack: marks})
	return err == nil
}

// TakeLines returns what a conversation's next hook is to show the person.
func (c *Courier) TakeLines(conversation string) []string {
	stored, _ := c.lines.LoadAndDelete(conversation)
	lines, _ := stored.([]string)
	return lines
}
