package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
)

func (a *app) queuesCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "queues [NAME]",
		Short:   "List unread messages by recipient, and why each still waits",
		Example: "  relayctl queues\n  relayctl queues web",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.run(func(args []string) error {
			messages, err := a.client.Queues(a.ctx, strings.Join(args, ""))
			if err != nil {
				return err
			}
			slices.SortStableFunc(messages, func(x, y client.Message) int { return strings.Compare(x.To, y.To) })
			header := []string{"ID", "FROM", "TO", "STATE", "HOP", "AGE", "WAITING", "TEXT"}
			return list(a, messages, "no unread messages", header, func(m client.Message) []string {
				return []string{m.Label(), m.From, m.To, string(m.State), strconv.Itoa(m.Hop), envelope.Age(time.Since(m.SentAt)), m.Why(), m.Preview()}
			})
		}),
		ValidArgsFunction: a.completeSessions,
	}
}

func (a *app) showCommand() *cobra.Command {
	return a.aboutMessage(&cobra.Command{
		Use:     "show ID",
		Short:   "Print one message, with its state and times",
		Example: "  relayctl show m12",
	}, a.describeWhole, func(id envelope.ID) (client.Message, error) { return a.client.Show(a.ctx, id) })
}

func (a *app) describeWhole(m client.Message) string {
	var b strings.Builder
	b.WriteString(a.frame(m))
	field := func(name, value string) { b.WriteString(a.line("%-10s %s", name, value)) }
	moment := func(name string, at time.Time, more string) {
		if !at.IsZero() {
			field(name, at.Local().Format("2006-01-02 15:04:05.000")+more)
		}
	}
	field("to", m.To)
	field("state", m.Outcome())
	moment("sent", m.SentAt, "")
	for _, r := range m.Rings {
		moment("doorbell", r.At, "  "+r.Outcome)
	}
	moment("delivered", m.DeliveredAt, "")
	moment("answered", m.AnsweredAt, fmt.Sprintf("  by %s", m.Answer))
	moment(cmp.Or(string(m.State), "ended"), m.EndedAt, "")
	moment("expires", m.ExpiresAt, "")
	return b.String()
}
