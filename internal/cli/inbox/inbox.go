// Package inbox defines the command that lists what needs the person.
package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/internal/tasktext"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/attention"
)

// Command returns the command "relayctl inbox".
func Command(con *console.Console) *cobra.Command {
	var count, wait, peek bool
	var timeout console.Duration
	cmd := &cobra.Command{
		Use:   "inbox",
		Short: "List everything that needs you, oldest first",
		Example: `  relayctl inbox
  relayctl inbox --wait
  tmux set -g status-right 'relay: #(relayctl inbox --count)'`,
		Long: `A question stays until you answer it. Any other message for you leaves once it has been
printed, except with --peek, --count or --json.`,
		Args: cobra.NoArgs,
		RunE: con.WithClient(func([]string) error {
			list, err := fetch(con, wait || timeout.Value > 0, timeout.Value)
			switch {
			case err != nil:
				return err
			case count:
				return con.Print(strconv.Itoa(list.Count) + "\n")
			case len(list.Items) == 0 && !con.JSON:
				return con.Print("Nothing needs you.\n")
			}
			return show(con, list, !peek && !con.JSON)
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&count, "count", false, "print only how many things need you")
	flags.BoolVar(&wait, "wait", false, "wait until something does")
	flags.Var(&timeout, "timeout", "wait, but give up after this long, as in 30s")
	flags.BoolVar(&peek, "peek", false, "leave messages in the inbox")
	return cmd
}

// fetch returns the inbox, if need be once it has something. A timeout of zero is no limit.
func fetch(con *console.Console, wait bool, timeout time.Duration) (list attention.Inbox, err error) {
	if list, err = con.Client.Inbox(con.Ctx); err != nil || list.Count > 0 || !wait {
		return list, err
	}
	ctx, cancel := context.WithTimeout(con.Ctx, cmp.Or(timeout, math.MaxInt64))
	defer cancel()
	for change := (protocol.Change{}); err == nil && list.Count == 0; {
		if change, err = con.Client.Watch(ctx, change.Version); err == nil {
			list, err = con.Client.Inbox(ctx)
		}
	}
	if err != nil && ctx.Err() != nil {
		err = protocol.Errorf(protocol.Timeout, "nothing needed you in time")
	}
	return list, err
}

// show prints each item with its whole text. With consume, the person's messages then count as read.
func show(con *console.Console, list attention.Inbox, consume bool) error {
	var printed []client.Message
	for i, item := range list.Items {
		item, err := con.Client.WholeItem(con.Ctx, item)
		if err != nil {
			return err
		}
		next := commands(item)
		err = console.Emit(con, entry{item, next}, func(entry) string { return strings.Repeat("\n", min(i, 1)) + describe(con, item, next) })
		if err != nil {
			return err
		}
		if item.Need == attention.NeedReading || item.Need == attention.NeedAnswer {
			printed = append(printed, *item.Message)
		}
	}
	if more := list.Count - len(list.Items); more > 0 {
		con.Warn(fmt.Sprintf("%d newer ones are not shown", more))
	}
	if !consume || printed == nil {
		return nil
	}
	if err := con.Client.Seen(con.Ctx, printed...); !errors.Is(err, protocol.Forbidden) { // An agent's shell only looks.
		return err
	}
	return nil
}

// entry is an item as --json prints it.
type entry struct {
	attention.Item `json:",embed"`
	Commands       []string `json:"commands"`
}

func describe(con *console.Console, item attention.Item, next []string) string {
	age := envelope.Ago(time.Since(item.Since))
	var text string
	if m := item.Message; m != nil {
		text = con.Line("%s  %s (%s)", m.ID, item.Brief(), age) + con.Client.Audience().Quote(m.Text)
	} else {
		text = con.Line("%s (%s)", item.Brief(), age)
	}
	if item.Task != nil {
		text += tasktext.Body(*item.Task, con.Client.Audience())
	}
	if item.Needs != "" {
		text += con.Client.Audience().Quote(item.Needs)
	}
	if len(next) == 0 {
		return text + "  Answer it in its own terminal.\n"
	}
	return text + con.Line("  Type: %s", strings.Join(next, "   or: "))
}

// commands returns what the person can type about an item.
func commands(item attention.Item) []string {
	about := func(command string) string { return "relayctl " + fmt.Sprintf(command, item.Message.ID) }
	switch item.Need {
	case attention.NeedAnswer:
		return []string{about("reply %s TEXT"), about("cancel %s")}
	case attention.NeedReading:
		return []string{about("reply %s TEXT")}
	case attention.NeedApproval, attention.NeedHelper, attention.NeedDecision:
		return []string{about("approve %s"), about("deny %s")}
	case attention.NeedReview:
		id := item.Task.ID.String()
		verdicts := []string{"relayctl task accept " + id, "relayctl task reopen " + id + " NOTE"}
		if item.Task.Cut {
			return append([]string{"relayctl task show " + id}, verdicts...)
		}
		return verdicts
	case attention.NeedWorkers:
		return []string{"cd " + shellescape.Quote(item.Worktree) + " && relayctl task list"}
	case attention.NeedAllowance:
		return []string{"relayctl resume " + shellescape.Quote(item.Session)}
	case attention.NeedInput:
		if item.Attach != "" {
			return []string{item.Attach}
		}
	}
	return nil
}
