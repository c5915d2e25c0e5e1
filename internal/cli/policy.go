package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/protocol"
)

func (a *app) policyCommand() *cobra.Command {
	var req protocol.PolicyRequest
	cmd := &cobra.Command{
		Use:     "policy [NAME]",
		Short:   "Set what a session takes in, and whom it may reach",
		Example: "  relayctl policy deploy --inbound hold    # its mail waits for your approval\n  relayctl policy api --reach repo\n  relayctl policy                          # list them all",
		Long: `Reach is whom a session may list and message: self leaves only its own status and
inbox, and off nothing. The value "default" returns to the broker's setting. With
a flag and no NAME, it sets the policy of this shell's own session.`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeSessions,
		RunE: a.run(func(args []string) error {
			if req.Name = strings.Join(args, ""); len(args) == 1 && req.Name == "" {
				return protocol.Errorf(protocol.BadName, "the session's name is empty")
			}
			if req == (protocol.PolicyRequest{}) {
				sessions, err := a.client.Sessions(a.ctx)
				if err != nil {
					return err
				}
				sessions = slices.DeleteFunc(sessions, func(s client.Session) bool { return s.Machine != "" })
				return list(a, sessions, "no sessions yet", []string{"NAME", "INBOUND", "REACH", "HELD"}, func(s client.Session) []string {
					return []string{s.Address, string(s.Inbound), string(s.Reach), strconv.Itoa(s.Held)}
				})
			}
			s, err := client.Do(a.ctx, a.client, protocol.OpPolicy, req)
			if err != nil {
				return err
			}
			return emit(a, s, func(s client.Session) string {
				return a.line("%s: inbound %s, reach %s, %d held", s.Address, s.Inbound, s.Reach, s.Held)
			})
		}),
	}
	choice(cmd, (*string)(&req.Inbound), "inbound", "what happens to its mail", "accept", "hold", "refuse", protocol.PolicyDefault)
	choice(cmd, (*string)(&req.Reach), "reach", "whom it may list and message", "off", "self", "repo", "all", protocol.PolicyDefault)
	return cmd
}

// choice declares a flag that takes one of some words. The broker judges it.
func choice(cmd *cobra.Command, into *string, name, usage string, words ...string) {
	cmd.Flags().StringVar(into, name, *into, usage+", a `CHOICE` of "+strings.Join(words, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

func (a *app) approveCommand() *cobra.Command {
	return a.aboutMessage(&cobra.Command{
		Use:     "approve ID",
		Short:   "Let a held message through, or start the helper that it asks for",
		Example: "  relayctl show m12 && relayctl approve m12",
	}, func(m client.Message) string {
		if m.Spawn == "" {
			return a.describeState(m)
		}
		sessions, _ := a.client.Sessions(a.ctx) // Only a hint depends on it.
		for _, s := range sessions {
			if s.Address == m.To && s.Attach != "" {
				return a.line("%s has started, as a helper of %s; to watch it: %s", m.To, m.From, s.Attach)
			}
		}
		return a.line("%s was started, as a helper of %s", m.To, m.From)
	}, func(id client.ID) (client.Message, error) {
		return client.Do(a.ctx, a.client, protocol.OpApprove, protocol.ApproveRequest{ID: id})
	})
}

func (a *app) denyCommand() *cobra.Command {
	return a.aboutMessage(&cobra.Command{
		Use:     "deny ID",
		Short:   "End a held message unread",
		Example: "  relayctl deny m12",
	}, a.describeState, func(id client.ID) (client.Message, error) {
		return client.Do(a.ctx, a.client, protocol.OpDeny, protocol.IDRequest{ID: id})
	})
}

func (a *app) forgetCommand() *cobra.Command {
	describe := func(s client.Session) string {
		if unread := s.Unread + s.Held; unread > 0 {
			return a.line("%s is forgotten; its unread mail (%d) was cancelled, and stays in relayctl log", s.Address, unread)
		}
		return a.line("%s is forgotten", s.Address)
	}
	return aboutSession(a, protocol.OpForget, describe, &cobra.Command{
		Use:     "forget NAME",
		Short:   "Remove a session that nobody is behind",
		Example: "  relayctl forget api-2",
	})
}
