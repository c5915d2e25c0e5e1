package admin

import (
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/protocol"
)

// Socket returns the command "relayctl socket".
func Socket(con *console.Console) *cobra.Command {
	var req protocol.SocketRequest
	cmd := &cobra.Command{
		Use:   "socket [NAME]",
		Short: "Give a container a socket on which it is one agent, and nothing else",
		Example: `  relayctl socket dev --path ~/.relay/containers/dev/relay.sock
  docker run -v ~/.relay/containers/dev:/run/relay -e RELAY_SOCKET=/run/relay/relay.sock IMAGE
  relayctl socket dev --remove
  relayctl socket                 # list them`,
		Long:              "Mount the socket's folder, since the socket is made anew at each restart. The session\nbelongs to the repository in which you run this, and reaches only that.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: con.Completion(console.Sessions(func(s client.Session) bool { return s.Socket != "" })),
		RunE: con.WithClient(func(args []string) (err error) {
			switch {
			case len(args) == 0 && req == (protocol.SocketRequest{}):
				return listSockets(con)
			case len(args) == 0 || req.Remove == (req.Path != ""):
				return console.UsageError("give a name, and either --path or --remove").Hintf("see relayctl socket --help")
			}
			req.Name = args[0]
			if !req.Remove {
				req.Path, _ = filepath.Abs(req.Path) // The broker checks it.
			}
			s, err := client.Do(con.Ctx, con.Client, protocol.OpSocket, req)
			if err != nil {
				return err
			}
			return console.Emit(con, s, func(s client.Session) string {
				if req.Remove {
					return con.Line("the socket of %s is revoked; its mail is kept", s.Name)
				}
				return con.Line("whatever connects to %s is the agent %s: mount that folder, and set RELAY_SOCKET inside", s.Socket, s.Name)
			})
		}),
	}
	cmd.Flags().StringVar(&req.Path, "path", "", "make the socket at `DIR/relay.sock`")
	cmd.Flags().BoolVar(&req.Remove, "remove", false, "revoke the socket, and drop its connections")
	return cmd
}

func listSockets(con *console.Console) error {
	sessions, err := con.Client.Sessions(con.Ctx)
	if err != nil {
		return err
	}
	sessions = slices.DeleteFunc(sessions, func(s client.Session) bool { return s.Socket == "" })
	return console.List(con, sessions, "no sockets", []string{"NAME", "STATE", "SOCKET"}, func(s client.Session) []string {
		return []string{s.Name, string(s.State), s.Socket}
	})
}
