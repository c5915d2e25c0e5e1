package messages

import (
	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/protocol"
)

// Cancel returns the command "relayctl cancel".
func Cancel(con *console.Console) *cobra.Command {
	return aboutMessage(con, withdrawable, &cobra.Command{
		Use:     "cancel ID...",
		Short:   "Withdraw an unread message",
		Example: "  relayctl cancel m12 m13",
	}, describeState, func(id envelope.ID) (client.Message, error) { return con.Client.Cancel(con.Ctx, id) })
}

// Approve returns the command "relayctl approve".
func Approve(con *console.Console) *cobra.Command {
	return aboutMessage(con, undecided, &cobra.Command{
		Use:     "approve ID...",
		Short:   "Let a held or stopped message through, or start the helper that it asks for",
		Example: "  relayctl show m12 && relayctl approve m12",
	}, func(con *console.Console, m client.Message) string {
		if m.ApprovedAs != 0 {
			return con.Line("%s from %s to %s is on its way as %s, which starts a new chain", m.ID, m.From, m.To, m.ApprovedAs)
		}
		if m.Spawn == "" {
			return describeState(con, m)
		}
		sessions, _ := con.Client.Sessions(con.Ctx) // Only a hint depends on it.
		for _, s := range sessions {
			if s.Address == m.To && s.Attach != "" {
				return con.Line("%s has started, as a helper of %s; to watch it: %s", m.To, m.From, s.Attach)
			}
		}
		return con.Line("%s was started, as a helper of %s", m.To, m.From)
	}, func(id client.ID) (client.Message, error) {
		return client.Approve(con.Ctx, con.Client, protocol.ApproveRequest{ID: id})
	})
}

// Deny returns the command "relayctl deny".
func Deny(con *console.Console) *cobra.Command {
	return aboutMessage(con, undecided, &cobra.Command{
		Use:     "deny ID...",
		Short:   "End a held or stopped message unread",
		Example: "  relayctl deny m12 m13",
	}, describeState, func(id client.ID) (client.Message, error) {
		return client.Do(con.Ctx, con.Client, protocol.OpDeny, protocol.IDRequest{ID: id})
	})
}

func describeState(con *console.Console, m client.Message) string {
	return con.Line("%s from %s to %s is %s", m.ID, m.From, m.To, m.Outcome())
}
