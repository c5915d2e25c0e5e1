package messages

import (
	"context"
	"fmt"
	"slices"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/attention"
)

// recentMessages is how far back in the history completion looks.
const recentMessages = 20

// idChoices returns the ids of those messages on this machine that a command takes, each once.
func idChoices(messages []client.Message, takes func(client.Message) bool) (choices []string) {
	seen := map[client.ID]bool{}
	for _, m := range messages {
		if m.Machine == "" && !seen[m.ID] && takes(m) {
			choices, seen[m.ID] = append(choices, fmt.Sprintf("%s\t%s to %s, %s", m.ID, m.From, m.To, m.State)), true
		}
	}
	return choices
}

func anyMessage(client.Message) bool { return true }

// inInbox returns the messages that have one of these needs of the person. An agent gets none.
func inInbox(ctx context.Context, c *client.Client, needs ...attention.Need) (messages []client.Message) {
	inbox, _ := c.Inbox(ctx)
	for _, item := range inbox.Items {
		if item.Message != nil && slices.Contains(needs, item.Need) {
			messages = append(messages, *item.Message)
		}
	}
	return messages
}

// viewable offers the pending messages and the latest of the others.
func viewable(ctx context.Context, c *client.Client) []string {
	pending, _ := c.Queues(ctx, "")
	recent, _ := c.Log(ctx, protocol.LogRequest{Last: recentMessages})
	return idChoices(append(pending, recent...), anyMessage)
}

// withdrawable offers the unread messages: to the owner all, and to an agent its own.
func withdrawable(ctx context.Context, c *client.Client) []string {
	self := console.Self(ctx, c)
	pending, _ := c.Queues(ctx, "")
	return idChoices(pending, func(m client.Message) bool { return self.Kind != envelope.Agent || m.From == self.Address })
}

// undecided offers the messages that wait for the person to approve or deny them.
func undecided(ctx context.Context, c *client.Client) []string {
	return idChoices(inInbox(ctx, c, attention.NeedApproval, attention.NeedHelper, attention.NeedDecision), anyMessage)
}

// answerable offers what is in the person's inbox, and the latest messages that the caller has read and not answered.
func answerable(ctx context.Context, c *client.Client) []string {
	messages := inInbox(ctx, c, attention.NeedAnswer, attention.NeedReading)
	if self := console.Self(ctx, c); self.Self {
		recent, _ := c.Log(ctx, protocol.LogRequest{Last: recentMessages, Session: self.Address})
		messages = append(messages, slices.DeleteFunc(recent, func(m client.Message) bool {
			return m.To != self.Address || !m.State.Read() || m.Answer != 0 && m.Questions == 0
		})...)
	}
	return idChoices(messages, func(m client.Message) bool { return m.FromKind != envelope.Relay })
}
