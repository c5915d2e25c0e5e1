package console

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
)

// Completion completes a command's first argument with the choices that list
// gets from the broker. It starts no broker, and waits a second at most.
func (con *Console) Completion(list func(context.Context, *client.Client) []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		c, err := client.New(client.Options{NoStart: true})
		if err != nil || len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(con.Ctx, time.Second)
		defer cancel()
		return list(ctx, c), cobra.ShellCompDirectiveNoFileComp
	}
}

// CompleteSessions offers addresses for the first argument, also after a comma.
func (con *Console) CompleteSessions(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	earlier := typed[:strings.LastIndexByte(typed, ',')+1]
	complete := con.Completion(func(ctx context.Context, c *client.Client) (choices []string) {
		sessions, _ := c.Sessions(ctx)
		for _, s := range sessions {
			if address := earlier + s.Address; strings.HasPrefix(address, typed) {
				choices = append(choices, fmt.Sprintf("%s\t%s, %s", address, s.Kind, s.State))
			}
		}
		return choices
	})
	return complete(cmd, args, typed)
}
