// Package agents defines the commands that add relay to an agent's settings, and
// those that the agent then runs by itself.
package agents

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/internal/report"
	"github.com/relay/relay/internal/spool"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

// hookTimeout is how long a hook waits for its event and a connection, and then for the answer.
const hookTimeout = 800 * time.Millisecond

// Hook returns the command "relayctl hook".
func Hook(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:       "hook HOST",
		Short:     "Report an agent's event to the broker (agents run this themselves)",
		Example:   "  relayctl install    # adds the hooks to each agent's settings",
		Long:      "It reads the event from standard input. It never fails its agent, and tells of\ntrouble only on a terminal.",
		ValidArgs: known.Names(),
		RunE: func(_ *cobra.Command, args []string) error {
			host, err := known.Named(protocol.Host(append(args, "")[0]))
			if err != nil {
				con.Report(err)
				return report.Status(1) // To an agent, the usual 2 would mean "block the prompt".
			}
			err = runHook(con, host)
			// Some hosts show a hook's standard error to their user.
			if err != nil && console.IsTerminal(con.Err) {
				con.Report(err)
			}
			return nil
		},
	}
	hosts.AddBrokerFlags(cmd.Flags(), &con.Options.Home, &con.Options.Socket)
	return cmd
}

// readEvent reads the hook's input, unless ctx ends first.
func readEvent(ctx context.Context, con *console.Console, host *hosts.Host) (hosts.Hook, error) {
	var hook hosts.Hook
	read := make(chan error, 1)
	go func() {
		var err error
		hook, err = host.ReadHook(con.In)
		read <- err
	}()
	select {
	case err := <-read:
		return hook, err
	case <-ctx.Done():
		return hosts.Hook{}, protocol.Errorf(protocol.Timeout, "the event did not come in time")
	}
}

func runHook(con *console.Console, host *hosts.Host) error {
	if host.ReadHook == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(con.Ctx, hookTimeout)
	defer cancel()
	hook, err := readEvent(ctx, con, host)
	if hook.Answer != nil {
		return report.JSON(con.Out, hook.Answer)
	}
	if err != nil {
		return err
	}
	// The person is shown the mail even if the broker cannot be told.
	result, untold := tellBroker(ctx, con, host, hook)
	lines := append(result.Lines, hook.Lines...)
	if result.Doorbell == "" && len(lines) == 0 {
		return untold
	}
	output, err := hook.Output(result.Doorbell, lines)
	if err != nil {
		return err
	}
	for value := range bytes.Lines(output) {
		err = cmp.Or(err, report.JSON(con.Out, jsontext.Value(value)))
	}
	return cmp.Or(err, untold)
}

// tellBroker reports the hook's event, if it has one, and returns what the hook is to pass on.
func tellBroker(ctx context.Context, con *console.Console, host *hosts.Host, hook hosts.Hook) (result hostevent.Result, err error) {
	req := hook.Request
	if req.Event == "" {
		return result, nil
	}
	req.Host, req.OneShot = host.Name, host.UnderOneShot(true)
	if req.OneShot && req.Event == hostevent.NeedsInput {
		return result, nil // With no person to ask, the host refuses the call and goes on.
	}
	options := client.Options{Home: con.Options.Home, Socket: con.Options.Socket, Dir: hook.Dir, NoStart: req.Event == hostevent.End}
	c, err := client.Connect(ctx, options)
	if errors.Is(err, protocol.Timeout) { // Nothing was sent, so the broker cannot get the report twice.
		return result, cmp.Or(leaveReport(options, host, req, hook.Conversation), err)
	}
	if err != nil {
		return result, err
	}
	ctx, cancel := context.WithTimeout(con.Ctx, hookTimeout)
	defer cancel()
	result, err = client.Do(ctx, c.Conversation(hook.Conversation), hostevent.Op, req)
	if err == nil && !req.OneShot && (result.NeedsRinger || result.Boxed && req.Event == hostevent.Start) {
		_ = host.StartRinger(c.Socket(), req, hook.Conversation) // Without one, hooks carry the doorbell.
	}
	return result, err
}

// leaveReport spools a report for a broker that is slow to start or to answer. That takes a home, which a container lacks.
func leaveReport(options client.Options, host *hosts.Host, req hostevent.Request, conversation string) error {
	h, err := home.Find(options.Home)
	if err != nil {
		return err
	}
	c, err := client.New(options)
	if err != nil || c.Socket() != h.Socket() {
		return err
	}
	ancestry := identity.Ancestry(os.Getpid())
	program, found := host.Find(ancestry, req.PID, true)
	if !found {
		return nil
	}
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return err
	}
	req.CanRing = false // The hook will have ended.
	caller := protocol.Caller{Dir: dir, Conversation: conversation, Session: os.Getenv("RELAY_SESSION")}
	return spool.Write(h.Spool(), spool.Report{Request: req, Caller: caller, Hook: ancestry[0], Agent: program.Process})
}

// Ringer returns the command "relayctl ringer".
// It is what a hook leaves running inside a container.
func Ringer(con *console.Console) *cobra.Command {
	return &cobra.Command{
		Use: "ringer HOST PID INBOX CONVERSATION", Hidden: true, Args: cobra.ExactArgs(4),
		RunE: con.WithClient(func(args []string) error {
			host, err := known.Named(protocol.Host(args[0]))
			pid, _ := strconv.Atoi(args[1])
			if process, running := identity.Running(pid); running && err == nil {
				host.RunRinger(con.Ctx, con.Client, hosts.Target{Process: process, Inbox: args[2], Conversation: args[3]})
			}
			return err
		}),
	}
}
