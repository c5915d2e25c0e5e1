package messages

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
	"github.com/relay/relay/internal/cli/console"
)

// Queues returns the command "relayctl queues".
func Queues(con *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:     "queues [NAME]",
		Short:   "List unread messages by recipient, and why each still waits",
		Example: "  relayctl queues\n  relayctl queues web",
		Args:    cobra.MaximumNArgs(1),
		RunE: con.WithClient(func(args []string) error {
			messages, err := con.Client.Queues(con.Ctx, strings.Join(args, ""))
			if err != nil {
				return err
			}
			slices.SortStableFunc(messages, func(x, y client.Message) int { return strings.Compare(x.To, y.To) })
			header := []string{"ID", "FROM", "TO", "STATE", "HOP", "AGE", "WAITING", "TEXT"}
			return console.List(con, messages, "no unread messages", header, func(m client.Message) []string {
				return []string{m.Label(), m.From, m.To, string(m.State), strconv.Itoa(m.Hop), envelope.Age(time.Since(m.SentAt)), m.Why(), m.Preview()}
			})
		}),
		ValidArgsFunction: con.Completion(console.Sessions(console.AnySession)),
	}
}

// Show returns the command "relayctl show".
func Show(con *console.Console) *cobra.Command {
	return aboutMessage(con, viewable, &cobra.Command{
		Use:     "show ID...",
		Short:   "Print a message, with its state and times",
		Example: "  relayctl show m12",
	}, describeWhole, func(id envelope.ID) (client.Message, error) { return con.Client.Show(con.Ctx, id) })
}

func describeWhole(con *console.Console, m client.Message) string {
	var b strings.Builder
	b.WriteString(con.Frame(m))
	field := func(name, value string) { b.WriteString(con.Line("%-10s %s", name, value)) }
	moment := func(name string, at time.Time, more string) {
		if !at.IsZero() {
			field(name, at.Local().Format("2006-01-02 15:04:05.000")+more)
		}
	}
	field("to", m.To)
	field("state", m.Outcome())
	if m.Announcement != 0 && m.Announcement != m.ID {
		field("copy of", m.Announcement.String())
	} else if m.ReadBy != nil && !m.State.Pending() { // Until then its state says so.
		field("read by", strings.Join(m.ReadBy, ", "))
	}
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
