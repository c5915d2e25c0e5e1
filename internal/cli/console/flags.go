package console

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// Duration is a flag for a length of time. A bare number is seconds.
type Duration struct {
	Value time.Duration
}

func (d *Duration) Type() string { return "DURATION" }

func (d *Duration) String() string {
	if d.Value == 0 {
		return ""
	}
	return envelope.Age(d.Value)
}

func (d *Duration) Set(text string) error {
	var ok bool
	d.Value, ok = envelope.ParseSpan(text)
	if !ok {
		d.Value, ok = envelope.ParseSpan(text + "s")
	}
	if !ok {
		return errors.New("give a length of time above zero, such as 500ms, 30s, 5m or 2d")
	}
	return nil
}

// Choice declares a flag that takes one of some words. The broker checks it.
func Choice(cmd *cobra.Command, into *string, name, usage string, words ...string) {
	cmd.Flags().StringVar(into, name, *into, usage+"; `CHOICE` is one of: "+strings.Join(words, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

// SplitList returns the items of a list with commas, trimmed and without empty ones.
func SplitList(list string) []string {
	items := strings.Split(list, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return slices.DeleteFunc(items, func(s string) bool { return s == "" })
}

// UsageError returns the error for a mistake in the command line.
func UsageError(format string, args ...any) *protocol.Error {
	return protocol.Errorf(protocol.Usage, format, args...)
}
