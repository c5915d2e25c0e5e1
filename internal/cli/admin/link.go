package admin

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/protocol/linking"
)

// Link returns the command "relayctl link".
func Link(con *console.Console) *cobra.Command {
	var req linking.Request
	files := []struct {
		path        *string
		flag, usage string
	}{
		{&req.Hub.Creds, "creds", "a NATS credentials `FILE`"},
		{&req.Hub.NKey, "nkey", "a `FILE` with an NKey seed"},
		{&req.Hub.CA, "ca", "trust the certificates in `FILE`, and not the system's"},
		{&req.Hub.Cert, "cert", "the `FILE` of this machine's certificate"},
		{&req.Hub.Key, "key", "the `FILE` of that certificate's key"},
	}
	cmd := &cobra.Command{
		Use:   "link [URL --machine NAME]",
		Short: "Join this broker to other machines, through a NATS server",
		Example: `  relayctl link tls://hub.example.com --machine laptop --creds laptop.creds
  relayctl send api@desk "the build is green"
  relayctl link                   # is it connected?
  relayctl link --remove`,
		Long: `The hub is an ordinary NATS server or cluster with JetStream. The URL may list several
servers, with commas, and may hold USER:PASSWORD@; "-" reads it from standard input.
TLS is required unless the hub is on this machine.`,
		Args: cobra.MaximumNArgs(1),
		RunE: con.WithClient(func(args []string) (err error) {
			req.Hub.URL, err = con.OptionalText(args, "")
			if err != nil {
				return err
			}
			req.Hub.URL = strings.TrimSpace(req.Hub.URL)
			for _, f := range files {
				if *f.path != "" {
					*f.path, _ = filepath.Abs(*f.path) // The broker checks it.
				}
			}
			if req.Remove && req != (linking.Request{Remove: true}) || req.Setup && req.Machine != "" {
				return console.UsageError("--remove goes alone, and --setup takes no --machine")
			}
			link, err := client.Do(con.Ctx, con.Client, linking.OpLink, req)
			if err != nil {
				return err
			}
			return console.Emit(con, link, func(l linking.Link) string {
				if req.Setup {
					return "the hub has relay's streams, and machines can link to it\n"
				}
				return con.Line("%s", l.Summary())
			})
		}),
	}
	cmd.Flags().StringVar(&req.Machine, "machine", "", "this machine's `NAME` in addresses")
	for _, f := range files {
		cmd.Flags().StringVar(f.path, f.flag, "", f.usage)
	}
	cmd.Flags().BoolVar(&req.Remove, "remove", false, "undo the link")
	cmd.Flags().BoolVar(&req.Setup, "setup", false, "only make the hub's streams, with an administrator's credentials")
	return cmd
}
