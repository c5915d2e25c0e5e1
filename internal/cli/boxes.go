package cli

import (
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/protocol"
)

func (a *app) socketCommand() *cobra.Command {
	var req protocol.SocketRequest
	cmd := &cobra.Command{
		Use:   "socket [NAME]",
		Short: "Give a container a socket on which it is one agent, and nothing else",
		Example: `  relayctl socket box --path ~/.relay/boxes/box/relay.sock
  docker run -v ~/.relay/boxes/box:/run/relay -e RELAY_SOCKET=/run/relay/relay.sock IMAGE
  relayctl socket box --remove
  relayctl socket                 # list them`,
		Long:              "Mount the socket's folder, since the socket is made anew at each restart. The session\nbelongs to the repository in which you run this, and reaches only that.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeSessions,
		RunE: a.run(func(args []string) (err error) {
			switch {
			case len(args) == 0 && req == (protocol.SocketRequest{}):
				return a.listSockets()
			case len(args) == 0 || req.Remove == (req.Path != ""):
				return usageError("give a name, and either --path or --remove").Hintf("see relayctl socket --help")
			}
			if req.Name = args[0]; !req.Remove {
				req.Path, _ = filepath.Abs(req.Path) // The broker judges it.
			}
			s, err := client.Do(a.ctx, a.client, protocol.OpSocket, req)
			if err != nil {
				return err
			}
			return emit(a, s, func(s client.Session) string {
				if req.Remove {
					return a.line("the socket of %s is revoked; its mail is kept", s.Name)
				}
				return a.line("whatever connects to %s is the agent %s: mount that folder, and set RELAY_SOCKET inside", s.Socket, s.Name)
			})
		}),
	}
	cmd.Flags().StringVar(&req.Path, "path", "", "make the socket at `DIR/relay.sock`")
	cmd.Flags().BoolVar(&req.Remove, "remove", false, "revoke the socket, and drop its connections")
	return cmd
}

func (a *app) listSockets() error {
	sessions, err := a.client.Sessions(a.ctx)
	if err != nil {
		return err
	}
	sessions = slices.DeleteFunc(sessions, func(s client.Session) bool { return s.Socket == "" })
	return list(a, sessions, "no sockets", []string{"NAME", "STATE", "SOCKET"}, func(s client.Session) []string {
		return []string{s.Name, string(s.State), s.Socket}
	})
}

// ringerCommand is what a hook leaves running inside a box.
func (a *app) ringerCommand() *cobra.Command {
	return &cobra.Command{
		Use: "ringer HOST PID INBOX CONVERSATION", Hidden: true, Args: cobra.ExactArgs(4),
		RunE: a.run(func(args []string) error {
			host, err := hosts.Named(protocol.Host(args[0]))
			pid, _ := strconv.Atoi(args[1])
			if process, running := identity.Running(pid); running && err == nil {
				host.RunRinger(a.ctx, a.client, hosts.Target{Process: process, Inbox: args[2], Conversation: args[3]})
			}
			return err
		}),
	}
}
