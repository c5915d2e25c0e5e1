package mcp

import (
	"cmp"
	"errors"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/protocol"
)

type waitArgs struct {
	Session string  `json:"session"`
	Wait    float64 `json:"wait_seconds,omitzero" jsonschema:"Block this long, or else get a message later"`
}

func (c call) waitOn(args waitArgs) (string, error) {
	wait, err := c.wait(args.Wait)
	if err != nil {
		return "", err
	}
	if wait == 0 {
		rest, err := c.NotifyRest(c.ctx, args.Session)
		text := line("%s.", rest.Summary())
		if rest.Outcome == protocol.RestLater {
			text += c.notRung("that message")
		}
		return text, err
	}
	rest, err := c.Wait(c.ctx, args.Session, wait)
	if errors.Is(err, protocol.Timeout) {
		if c.subagent || c.guest || c.oneShot {
			return line("%s. Call relay_wait again to wait longer.", err), nil
		}
		return line("%s. Without wait_seconds, you get a message when it is done.", err), nil
	}
	return line("%s.", rest.Summary()), err
}

type spawnArgs struct {
	Name    string        `json:"name"`
	Host    protocol.Host `json:"host,omitzero"`
	Profile string        `json:"profile,omitzero" jsonschema:"One that your user wrote"`
	Model   string        `json:"model,omitzero"`
	Prompt  string        `json:"prompt,omitzero" jsonschema:"It sees none of your context"`
	Task    string        `json:"task,omitzero" jsonschema:"Id of its first task"`
	Fork    bool          `json:"fork,omitzero" jsonschema:"Give it your uncommitted changes"`
	Dismiss bool          `json:"dismiss,omitzero" jsonschema:"Stop it instead"`
	Undo    bool          `json:"undo,omitzero" jsonschema:"Undo a dismiss"`
}

func (c call) spawn(args spawnArgs) (string, error) {
	if args.Undo {
		dismissal, err := c.UndoDismiss(c.ctx, args.Name)
		return line("%s.", dismissal.Summary()), err
	}
	if args.Dismiss {
		dismissal, err := c.Dismiss(c.ctx, args.Name)
		return line("%s", dismissal.Summary()), err
	}
	if args.Host == "" && args.Profile == "" {
		args.Host = c.host.Name
	}
	task, err := protocol.ParseTaskID(args.Task)
	if err != nil && args.Task != "" {
		return "", err
	}
	helper, err := c.Spawn(c.ctx, args.Name, client.SpawnOptions{
		Host: args.Host, Profile: args.Profile, Model: args.Model, Prompt: args.Prompt, Task: task, Fork: args.Fork, Timeout: c.host.MaxWait,
	})
	next := cmp.Or(c.notRung("its answer"), "What comes of it will reach you as a message: carry on, or end your turn.\n")
	if helper.Stage == protocol.HelperRequested {
		next = "Tell your user that. " + cmp.Or(c.notRung("the helper's answer or a denial"), "The helper's answer, or a denial, will come as a message.\n")
	}
	if limit := known.HelperLimit(helper.Host); limit != "" && args.Profile == "" {
		next += line("%s.", limit)
	}
	return line("%s", helper.Summary()) + next, err
}
