package client

import (
	"context"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// Wait blocks until a session has read its mail and gone idle, needs input, or
// has exited, and says which. A timeout of zero is no limit.
func (c *Client) Wait(ctx context.Context, name string, timeout time.Duration) (protocol.Rest, error) {
	clock := startCountdown(timeout)
	return awaitUntil(ctx, c, protocol.OpWait, clock, func() protocol.WaitRequest { return protocol.WaitRequest{Name: name, Timeout: clock.left()} })
}

// NotifyRest is Wait that does not block: unless the wait would end at once,
// the outcome is protocol.RestLater, and one message from relay follows.
func (c *Client) NotifyRest(ctx context.Context, name string) (protocol.Rest, error) {
	return Do(ctx, c, protocol.OpWait, protocol.WaitRequest{Name: name, Notify: true})
}

// SpawnOptions say how to start a helper.
type SpawnOptions struct {
	// Host is the helper's program, which must be one that relay can wake. See docs/helpers.md.
	Host protocol.Host
	// Profile names one in the owner's settings, which then gives the Host.
	Profile string
	// Model is the host's name for a model. Without it, the host chooses.
	Model string
	// Prompt reaches the helper as a question from the caller.
	Prompt string
	// Task is assigned to the helper, which is told to claim it.
	Task TaskID
	// Fork gives it the caller's uncommitted changes too.
	Fork bool
	// NewChain sends the prompt at hop 1. An agent may not.
	NewChain bool
	// Requested, if set, is called when the owner's approval is needed, and Spawn
	// then waits for the decision, for up to Timeout unless that is zero.
	Requested func(protocol.Helper)
	Timeout   time.Duration
}

// Spawn starts an agent in a new worktree and branch, and returns once it has registered or needs approval.
// If the agent waits for the person first, the error is protocol.AtDialog, and it starts once that is answered.
func (c *Client) Spawn(ctx context.Context, name string, options SpawnOptions) (helper protocol.Helper, err error) {
	req := protocol.SpawnRequest{
		Name: name, Host: options.Host, Profile: options.Profile, Model: options.Model, Task: options.Task,
		Fork: options.Fork, NewChain: options.NewChain, Key: newKey(),
	}
	req.Prompt, err = protocol.OptionalText(options.Prompt, envelope.CeilingBytes)
	if err != nil {
		return helper, err
	}
	clock := startCountdown(options.Timeout)
	request := func() protocol.SpawnRequest {
		req.Timeout = clock.left()
		return req
	}
	helper, err = await(ctx, c, protocol.OpSpawn, request)
	if err != nil || helper.Stage != protocol.HelperRequested || options.Requested == nil {
		return helper, err
	}
	options.Requested(helper)
	req.Wait = true
	return awaitUntil(ctx, c, protocol.OpSpawn, clock, request)
}

// Approve lets a held or stopped message through. If that asks for a helper, it waits and fails as Spawn does.
func Approve(ctx context.Context, c *Client, req protocol.ApproveRequest) (Message, error) {
	return await(ctx, c, protocol.OpApprove, fixed(req))
}

// Dismiss stops a helper, and removes its worktree and branch unless they have
// unmerged or uncommitted work. For 7 days, UndoDismiss puts them back.
func (c *Client) Dismiss(ctx context.Context, name string) (protocol.Dismissal, error) {
	return c.dismiss(ctx, protocol.DismissRequest{Name: name})
}

// ForceDismiss is Dismiss that also removes unmerged and uncommitted work. An agent may not.
func (c *Client) ForceDismiss(ctx context.Context, name string) (protocol.Dismissal, error) {
	return c.dismiss(ctx, protocol.DismissRequest{Name: name, Force: true})
}

// UndoDismiss puts back the worktree and branch that were last removed under this name. It starts no agent.
func (c *Client) UndoDismiss(ctx context.Context, name string) (protocol.Dismissal, error) {
	return c.dismiss(ctx, protocol.DismissRequest{Name: name, Undo: true})
}

// dismiss always sends a key. A broker that is too old to keep a copy does not know
// that field, and so answers version_mismatch instead of deleting anything.
func (c *Client) dismiss(ctx context.Context, req protocol.DismissRequest) (protocol.Dismissal, error) {
	req.Key = newKey()
	return await(ctx, c, protocol.OpDismiss, fixed(req))
}
