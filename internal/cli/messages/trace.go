package messages

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/cli/console"
)

// Trace returns the command "relayctl trace".
func Trace(con *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:               "trace ID",
		Short:             "Print the chain or conversation that a message is in",
		Example:           "  relayctl trace m12",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: con.Completion(viewable),
		RunE: con.WithClient(func(args []string) error {
			id, err := parseID(args[0])
			if err != nil {
				return err
			}
			chain, err := con.Client.Trace(con.Ctx, id)
			if err != nil || con.JSON {
				return errors.Join(err, console.EmitAll(con, chain, nil))
			}
			var b strings.Builder
			for _, line := range traceLines(chain) {
				b.WriteString(con.Line("%s", line))
			}
			return con.Print(b.String())
		}),
	}
}

// A tree is a message with those that it led to. size counts them all.
type tree struct {
	client.Message
	children []*tree
	size     int
}

// forest arranges a chain, which is in order of id. A message whose cause is not in the chain is a root.
func forest(chain []client.Message) (roots []*tree) {
	trees := map[client.ID]*tree{}
	for _, m := range chain {
		t := &tree{Message: m, size: 1}
		if parent := trees[m.Cause]; parent != nil {
			parent.children = append(parent.children, t)
		} else {
			roots = append(roots, t)
		}
		trees[m.ID] = t
	}
	for _, m := range slices.Backward(chain) {
		for _, child := range trees[m.ID].children {
			trees[m.ID].size += child.size
		}
	}
	return roots
}

// split returns the child that led to the most messages, the latest if several did, and the other children.
func (t *tree) split() (next *tree, branches []*tree) {
	for _, child := range t.children {
		if next == nil || child.size >= next.size {
			next = child
		}
	}
	return next, slices.DeleteFunc(slices.Clone(t.children), func(child *tree) bool { return child == next })
}

// traceLines draws each message under the one that led to it, not yet escaped. The largest part of what follows
// a message stays in its column, and only the smaller parts are indented. So a conversation of any length reads straight down.
func traceLines(chain []client.Message) (lines []string) {
	var day string
	var draw func(t *tree, first, indent string)
	draw = func(t *tree, first, indent string) {
		for t != nil {
			if date := t.SentAt.Local().Format(time.DateOnly); date != day {
				day, lines = date, append(lines, indent+date)
			}
			lines = append(lines, first+traceHeadline(t.Message), indent+envelope.Marker+t.Preview())
			next, branches := t.split()
			for _, branch := range branches {
				draw(branch, indent+"├─ ", indent+"│  ")
			}
			t, first = next, indent
		}
	}
	for i, root := range forest(chain) {
		if i > 0 {
			lines = append(lines, "")
		}
		draw(root, "", "")
	}
	return lines
}

func traceHeadline(m client.Message) string {
	line := m.SentAt.Local().Format(time.TimeOnly) + " " + m.Headline()
	if !m.DeliveredAt.IsZero() {
		line += fmt.Sprintf(", read in %s", waited(m.DeliveredAt.Sub(m.SentAt)))
	}
	if m.State == envelope.Refused {
		line += "; STOPPED HERE"
	}
	return line
}

// waited rounds a delay to what a reader cares about.
func waited(d time.Duration) time.Duration {
	if d < time.Second {
		return d.Round(time.Millisecond)
	}
	return d.Round(time.Second)
}
