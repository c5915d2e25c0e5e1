package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/protocol"
)

// completeSessions offers addresses for the first argument. It starts no broker.
func (a *app) completeSessions(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	var choices []string
	earlier := typed[:strings.LastIndexByte(typed, ',')+1]
	a.completing(len(args) == 0, func(ctx context.Context, c *client.Client) {
		sessions, _ := c.Sessions(ctx)
		for _, s := range sessions {
			if address := earlier + s.Address; strings.HasPrefix(address, typed) {
				choices = append(choices, fmt.Sprintf("%s\t%s, %s", address, s.Kind, s.State))
			}
		}
	})
	return choices, cobra.ShellCompDirectiveNoFileComp
}

// completePending offers the ids of pending messages for the first argument.
func (a *app) completePending(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var choices []string
	a.completing(len(args) == 0, func(ctx context.Context, c *client.Client) {
		messages, _ := c.Queues(ctx, "")
		for _, m := range messages {
			if m.Machine == "" {
				choices = append(choices, fmt.Sprintf("%s\t%s to %s, %s", m.ID, m.From, m.To, m.State))
			}
		}
	})
	return choices, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completing(wanted bool, look func(context.Context, *client.Client)) {
	if c, err := client.New(client.Options{NoStart: true}); err == nil && wanted {
		ctx, cancel := context.WithTimeout(a.ctx, time.Second)
		defer cancel()
		look(ctx, c)
	}
}

// completeReceived offers the ids of the latest messages that were read and not answered.
func (a *app) completeReceived(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var choices []string
	a.completing(len(args) == 0, func(ctx context.Context, c *client.Client) {
		messages, _ := c.Log(ctx, protocol.LogRequest{Last: 20})
		for _, m := range messages {
			if m.State.Read() && m.Answer == 0 {
				choices = append(choices, fmt.Sprintf("%s\t%s to %s", m.ID, m.From, m.To))
			}
		}
	})
	return choices, cobra.ShellCompDirectiveNoFileComp
}
