package console

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// Choices gets from the broker the values that an argument may have. Each is followed by a tab and its description.
type Choices func(context.Context, *client.Client) []string

// Completion completes a command's arguments with the choices that are not among them yet: all its arguments
// if its usage ends in "...", and otherwise the first.
func (con *Console) Completion(list Choices) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 && !strings.HasSuffix(cmd.Use, "...") {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return con.offer(list, args, typed), cobra.ShellCompDirectiveNoFileComp
	}
}

// FlagCompletion completes the value of a flag.
func (con *Console) FlagCompletion(list Choices) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return con.offer(list, nil, typed), cobra.ShellCompDirectiveNoFileComp
	}
}

// CompleteRecipients offers, for the first argument and also after a comma, the addresses that the caller can write to.
func (con *Console) CompleteRecipients(_ *cobra.Command, args []string, typed string) (choices []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	last := strings.LastIndexByte(typed, ',') + 1
	for _, choice := range con.offer(recipients, SplitList(typed[:last]), typed[last:]) {
		choices = append(choices, typed[:last]+choice)
	}
	return choices, cobra.ShellCompDirectiveNoFileComp
}

func recipients(ctx context.Context, c *client.Client) []string {
	sessions := Sessions(func(s client.Session) bool { return !s.Self && s.Inbound != protocol.InboundRefuse })
	return append(sessions(ctx, c), envelope.User+"\tthe person's inbox")
}

// offer returns the choices that begin with typed and are not taken. It starts no broker, and waits a second at most.
func (con *Console) offer(list Choices, taken []string, typed string) []string {
	c, err := client.New(client.Options{NoStart: true, As: con.Options.As})
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(con.Ctx, time.Second)
	defer cancel()
	return slices.DeleteFunc(list(ctx, c), func(choice string) bool {
		value, _, _ := strings.Cut(choice, "\t")
		return !strings.HasPrefix(value, typed) || slices.Contains(taken, value)
	})
}

// Sessions returns as choices the addresses of the sessions that a command takes.
func Sessions(takes func(client.Session) bool) Choices {
	return func(ctx context.Context, c *client.Client) (choices []string) {
		sessions, _ := c.Sessions(ctx)
		for _, s := range sessions {
			if takes(s) {
				choices = append(choices, fmt.Sprintf("%s\t%s, %s", s.Address, s.Kind, s.State))
			}
		}
		return choices
	}
}

// AnySession is for a command that takes every session.
func AnySession(client.Session) bool { return true }

// LocalSession is for a command that takes only sessions on this machine.
func LocalSession(s client.Session) bool { return s.Machine == "" }

// Self returns the caller's session, or the zero one if it has none. It creates none.
func Self(ctx context.Context, c *client.Client) client.Session {
	sessions, _ := c.Sessions(ctx)
	if i := slices.IndexFunc(sessions, func(s client.Session) bool { return s.Self }); i >= 0 {
		return sessions[i]
	}
	return client.Session{}
}
