package messages

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/protocol"
)

// Log returns the command "relayctl log".
func Log(con *console.Console) *cobra.Command {
	var (
		req    protocol.LogRequest
		since  string
		follow bool
	)
	cmd := &cobra.Command{
		Use:     "log",
		Short:   "Print history, refusals included, newest last",
		Example: "  relayctl log -n 50 --session api\n  relayctl log --since 2h --grep 'migrat(e|ion)'\n  relayctl log --follow",
		Args:    cobra.NoArgs,
	}
	cmd.RunE = con.WithClient(func([]string) (err error) {
		if since != "" {
			req.Since, err = parseTime(since)
			if !cmd.Flags().Changed("last") {
				req.Last = math.MaxInt32
			}
		}
		switch {
		case err != nil:
			return err
		case follow:
			return con.Client.FollowLog(con.Ctx, req, func(m client.Message) error {
				return console.Emit(con, m, func(m client.Message) string { return describeEntry(con, m) })
			})
		}
		messages, err := con.Client.Log(con.Ctx, req)
		if err == nil && len(messages) == 0 && !con.JSON && console.IsTerminal(con.Out) {
			return con.Print("no messages\n")
		}
		return cmp.Or(err, console.EmitAll(con, messages, func(m client.Message) string { return describeEntry(con, m) }))
	})
	flags := cmd.Flags()
	flags.IntVarP(&req.Last, "last", "n", 20, "print the newest `N` that match (with --since: all)")
	flags.BoolVarP(&follow, "follow", "f", false, "go on printing messages as they come")
	flags.StringVar(&req.Session, "session", "", "only messages from or to `NAME`")
	flags.StringVar(&since, "since", "", "only messages since `WHEN`: 2h, 15:04, 2027-01-31, or both")
	flags.StringVar(&req.Grep, "grep", "", "only texts that match the regular expression `PATTERN`")
	_ = cmd.RegisterFlagCompletionFunc("session", con.FlagCompletion(console.Sessions(console.AnySession)))
	return cmd
}

// parseTime reads an age, or a local date or time of day.
func parseTime(text string) (time.Time, error) {
	var age console.Duration
	now := time.Now()
	if age.Set(text) == nil {
		return now.Add(-age.Value), nil
	}
	for _, spelled := range []string{text, strings.Replace(text, "T", " ", 1), now.Format(time.DateOnly) + " " + text} {
		for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02 15:04", time.DateOnly} {
			if at, err := time.ParseInLocation(layout, spelled, time.Local); err == nil {
				return at, nil
			}
		}
	}
	return now, console.UsageError("%q is not a moment", text).Hintf(`write it as 2h, 15:04, 2027-01-31 or "2027-01-31 15:04"`)
}

func describeEntry(con *console.Console, m client.Message) string {
	return con.Line("%s %s", m.SentAt.Local().Format(time.DateTime), m.Headline()) + con.Client.Audience().Quote(m.Text)
}
