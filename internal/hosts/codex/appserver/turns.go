package appserver

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"slices"
	"time"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/protocol"
)

// StartTurn starts a turn whose only input is the output of one of relay's tools. Any other field would stick to the thread as an override.
func (d *Daemon) StartTurn(ctx context.Context, thread, tool, text string) error {
	type output struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
		Output    string `json:"output"`
	}
	type start struct {
		Thread  string   `json:"threadId"`
		Input   []string `json:"input"`
		Trigger string   `json:"turnTrigger"`
		Output  output   `json:"toolOutput"`
	}
	_, err := Call[struct{}](ctx, d, "turn/start", start{thread, nil, "relay", output{tool, "relay", text}})
	return err
}

var errUnattended = errors.New("the conversation is not idle in a terminal")

// OpenDelivery returns a way to begin a turn of a thread with mail, if the thread is idle and its terminal is known to run.
func (d *Daemon) OpenDelivery(ctx context.Context, thread string) (hosts.Deliver, error) {
	port, err := d.terminalPort(ctx, thread)
	if err != nil || !port.IsValid() || !portInUse(port) {
		return nil, cmp.Or(err, errUnattended)
	}
	if now, err := d.readThread(ctx, thread); err != nil || now.Status.state() != protocol.Idle {
		return nil, cmp.Or(err, errUnattended)
	}
	return func(text string) error {
		if err := d.StartTurn(ctx, thread, hosts.ReadTool, text); err != nil {
			return err
		}
		if err := d.untilRecorded(ctx, thread, text); err != nil || portInUse(port) {
			return err
		}
		return errUnattended
	}, nil
}

// untilRecorded waits until one of a thread's latest turns has a tool's output. The daemon
// accepts a turn before it records the input, and tells only the thread's own terminal of that.
func (d *Daemon) untilRecorded(ctx context.Context, thread, text string) error {
	type query struct {
		Thread string `json:"threadId"`
		Limit  int    `json:"limit"`
		Items  string `json:"itemsView"`
	}
	type item struct {
		Output jsontext.Value `json:"output"`
	}
	isText := func(i item) bool {
		var output string
		return json.Unmarshal(i.Output, &output) == nil && output == text
	}
	for tick := time.Tick(20 * time.Millisecond); ; <-tick { // A call fails once ctx has ended.
		latest, err := Call[struct {
			Turns []struct {
				Items []item `json:"items"`
			} `json:"data"`
		}](ctx, d, "thread/turns/list", query{thread, 2, "full"})
		if err != nil && !errors.Is(err, errRefused) { // It refuses to list a thread that has no record yet.
			return err
		}
		for _, turn := range latest.Turns {
			if slices.ContainsFunc(turn.Items, isText) {
				return nil
			}
		}
	}
}
