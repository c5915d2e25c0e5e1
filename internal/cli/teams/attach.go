package teams

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/internal/tmux"
	"github.com/relay/relay/protocol"
)

// Attach returns the command "relayctl attach".
func Attach(con *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:               "attach NAME",
		Short:             "Go to a helper's terminal",
		Example:           "  relayctl attach tests\n  relayctl attach shop/tests    # in another repository",
		Long:              "The helper runs on when you leave: press Ctrl-B, then d. Inside a tmux with that prefix, press Ctrl-B twice.",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: con.Completion(console.Sessions(hasTerminal)),
		RunE: con.WithClient(func(args []string) error {
			sessions, err := con.Client.Sessions(con.Ctx)
			if err != nil {
				return err
			}
			helper, err := findHelper(sessions, args[0])
			if err != nil {
				return err
			}
			err = showTerminal(con, helper)
			if _, explained := errors.AsType[*protocol.Error](err); err != nil && !explained {
				return protocol.Errorf(protocol.Failed, "cannot go to %s: %v", helper.Address, err)
			}
			return err
		}),
	}
}

// hasTerminal reports whether s is a helper that runs on this machine.
func hasTerminal(s client.Session) bool { return s.Attach != "" && s.Machine == "" }

// findHelper returns the running helper with an address, or else the only one with that name in any repository.
func findHelper(sessions []client.Session, address string) (none client.Session, err error) {
	is := func(name string) bool { return identity.Fold(name) == identity.Fold(address) }
	found := slices.DeleteFunc(slices.Clone(sessions), func(s client.Session) bool { return !is(s.Address) })
	if len(found) == 0 {
		found = slices.DeleteFunc(sessions, func(s client.Session) bool { return !is(s.Name) && !is(s.Repo+"/"+s.Name) })
	}
	if slices.ContainsFunc(found, hasTerminal) {
		found = slices.DeleteFunc(found, func(s client.Session) bool { return !hasTerminal(s) })
	}
	if len(found) == 0 {
		return none, protocol.Errorf(protocol.UnknownSession, "there is no helper %.100q", address).
			Hintf("relayctl sessions lists who is there, and relayctl inbox the helpers that wait for approval")
	}
	switch s := found[0]; {
	case hasTerminal(s) && len(found) > 1:
		var commands []string
		for _, s := range found {
			commands = append(commands, s.Attach)
		}
		return none, protocol.Errorf(protocol.Usage, "more than one repository has a helper %s", s.Name).Hintf("type %s", strings.Join(commands, " or "))
	case hasTerminal(s):
		return s, nil
	case s.Machine != "":
		return none, protocol.Errorf(protocol.Refused, "%s is on another machine", s.Address).Hintf("run this there")
	case s.Parent != "":
		return none, protocol.Errorf(protocol.Refused, "%s is being started, and has no terminal yet", s.Address).Hintf("try again")
	default:
		return none, protocol.Errorf(protocol.Refused, "%s is not a running helper, so relay has no terminal for it", s.Address).
			Hintf("attach is for an agent that relayctl spawn started; Enter in relayctl top goes to any agent in tmux")
	}
}

// showTerminal returns when the person leaves the helper's terminal, or at once if their tmux client has only changed to it.
func showTerminal(con *console.Console, helper client.Session) error {
	if helper.PID == 0 { // The broker tells it to nobody else.
		return protocol.Errorf(protocol.Forbidden, "only the person can attach to a helper").Hintf("ask your user to run: %s", helper.Attach)
	}
	pane, err := tmux.Find(con.Ctx, helper)
	if err != nil {
		return err
	}
	if !console.IsTerminal(con.In) {
		return protocol.Errorf(protocol.Usage, "attach needs a terminal, and its input is not one").Hintf("type it in a terminal; over ssh, use ssh -t")
	}
	attach, err := pane.Show(con.Ctx, "To leave "+helper.Name+" running")
	if attach == nil {
		return err
	}
	attach.Stdin, attach.Stdout, attach.Stderr = con.In, con.Out, con.Err
	return attach.Run()
}
