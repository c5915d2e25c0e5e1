package sessions

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/protocol"
)

// Policy returns the command "relayctl policy".
func Policy(con *console.Console) *cobra.Command {
	var req protocol.PolicyRequest
	cmd := &cobra.Command{
		Use:     "policy [NAME]",
		Short:   "Set what a session takes in, and whom it may reach",
		Example: "  relayctl policy deploy --inbound hold    # its mail waits for your approval\n  relayctl policy api --reach repo\n  relayctl policy                          # list them all",
		Long: `Reach is whom a session may list and message: self leaves only its own status and
inbox, and off nothing. The value "default" returns to the broker's setting. With
a flag and no NAME, it sets the policy of this shell's own session.`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: con.Completion(console.Sessions(console.LocalSession)),
		RunE: con.WithClient(func(args []string) error {
			req.Name = strings.Join(args, "")
			if len(args) == 1 && req.Name == "" {
				return protocol.Errorf(protocol.BadName, "the session's name is empty")
			}
			if req == (protocol.PolicyRequest{}) {
				sessions, err := con.Client.Sessions(con.Ctx)
				if err != nil {
					return err
				}
				sessions = slices.DeleteFunc(sessions, func(s client.Session) bool { return s.Machine != "" })
				return console.List(con, sessions, "no sessions yet", []string{"NAME", "INBOUND", "REACH", "HELD"}, func(s client.Session) []string {
					return []string{s.Address, string(s.Inbound), string(s.Reach), strconv.Itoa(s.Held)}
				})
			}
			s, err := client.Do(con.Ctx, con.Client, protocol.OpPolicy, req)
			if err != nil {
				return err
			}
			return console.Emit(con, s, func(s client.Session) string {
				return con.Line("%s: inbound %s, reach %s, %d held", s.Address, s.Inbound, s.Reach, s.Held)
			})
		}),
	}
	console.Choice(cmd, (*string)(&req.Inbound), "inbound", "what happens to its mail", "accept", "hold", "refuse", protocol.PolicyDefault)
	console.Choice(cmd, (*string)(&req.Reach), "reach", "whom it may list and message", "off", "self", "repo", "all", protocol.PolicyDefault)
	return cmd
}

// Resume returns the command "relayctl resume".
func Resume(con *console.Console) *cobra.Command {
	describe := func(s client.Session) string {
		return con.Line("%s may go on: depth 0, and a full allowance", s.Address)
	}
	return aboutSession(con, protocol.OpResume, console.LocalSession, describe, &cobra.Command{
		Use:     "resume NAME...",
		Short:   "Let a stopped session go on: depth 0 and a full allowance",
		Example: "  relayctl resume api",
	})
}

// Forget returns the command "relayctl forget".
func Forget(con *console.Console) *cobra.Command {
	describe := func(s client.Session) string {
		if unread := s.Unread + s.Held; unread > 0 {
			return con.Line("%s is forgotten; its unread mail (%d) was cancelled, and stays in relayctl log", s.Address, unread)
		}
		return con.Line("%s is forgotten", s.Address)
	}
	unused := func(s client.Session) bool { return !s.State.Live() && s.Socket == "" && s.Machine == "" }
	return aboutSession(con, protocol.OpForget, unused, describe, &cobra.Command{
		Use:     "forget NAME...",
		Short:   "Remove a session that nobody is behind",
		Example: "  relayctl forget api-2 api-3",
	})
}

// Ring returns the command "relayctl ring".
func Ring(con *console.Console) *cobra.Command {
	describe := func(r protocol.RingResult) string { return con.Line("%s, %d unread: %s", r.Name, r.Unread, r.Outcome) }
	ringable := func(s client.Session) bool {
		return s.Kind == envelope.Agent && s.State.Live() && !s.OneShot && s.Machine == ""
	}
	return aboutSession(con, protocol.OpRing, ringable, describe, &cobra.Command{
		Use:     "ring NAME...",
		Short:   "Ring an agent's doorbell again",
		Example: "  relayctl ring api",
	})
}

// aboutSession makes cmd take the names of sessions, request op for each, and print the results.
func aboutSession[T any](con *console.Console, op protocol.Op[protocol.NameRequest, T], takes func(client.Session) bool, describe func(T) string, cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.MinimumNArgs(1), con.Completion(console.Sessions(takes))
	cmd.RunE = con.WithClient(func(args []string) error {
		return con.Each(args, func(name string) error {
			result, err := client.Do(con.Ctx, con.Client, op, protocol.NameRequest{Name: name})
			if err != nil {
				return err
			}
			return console.Emit(con, result, describe)
		})
	})
	return cmd
}
