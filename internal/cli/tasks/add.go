package tasks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/protocol"
)

// terms are the flags that add and edit share.
type terms struct {
	after        []string
	to, file     string
	hold, review bool
}

func (t *terms) declare(con *console.Console, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&t.after, "after", nil, "it is blocked until the tasks `ID,...` are completed")
	flags.StringVar(&t.to, "to", "", "assign it to the session `NAME`")
	flags.BoolVar(&t.hold, "hold", false, "keep it from being claimed")
	flags.BoolVar(&t.review, "review", false, "once done, it waits for you to accept it")
	flags.StringVarP(&t.file, "file", "f", "", "read the title from `PATH`")
	_ = cmd.RegisterFlagCompletionFunc("to", con.FlagCompletion(console.Sessions(func(s client.Session) bool { return s.Machine == "" })))
}

func (t *terms) ids() ([]client.TaskID, error) {
	return protocol.ParseTaskIDs(console.SplitList(strings.Join(t.after, ",")))
}

// checkSwitches refuses a title that begins or ends with what was meant as the value of --hold or --review.
func (t *terms) checkSwitches(title []string) error {
	if len(title) == 0 || !t.hold && !t.review {
		return nil
	}
	for _, word := range []string{title[0], title[len(title)-1]} {
		if slices.Contains([]string{"true", "false", "yes", "no", "on", "off"}, word) {
			return errStray(word, "--hold and --review stand alone, and --hold=false or --review=false turns one off")
		}
	}
	return nil
}

func errStray(word, hint string) error {
	return console.UsageError("%q would become the task's title, or part of it", word).Hintf("%s; if you meant that, quote the whole title or use --file", hint)
}

// warnOfStrayID warns of a title that may have taken in an id that was meant for --after.
func (t *terms) warnOfStrayID(con *console.Console, title []string) {
	if t.after != nil {
		warnOfID(con, title, "the title", "--after takes ids with commas and no spaces, as in t1,t2")
	}
}

// warnOfID warns if the first or the last argument of a text is a task's id and nothing else.
func warnOfID(con *console.Console, args []string, text, rule string) {
	if len(args) == 0 {
		return
	}
	for _, arg := range []string{args[0], args[len(args)-1]} {
		first, _, _ := strings.Cut(arg, ",")
		if id, err := protocol.ParseTaskID(first); err == nil && strings.EqualFold(first, id.String()) && !strings.Contains(arg, " ") {
			con.Warn(fmt.Sprintf("%s is taken as part of %s; %s", arg, text, rule))
			return
		}
	}
}

func addCommand(con *console.Console) *cobra.Command {
	var (
		given    terms
		newChain bool
	)
	cmd := &cobra.Command{
		Use:     "add TITLE",
		Short:   "Add a task",
		Example: "  relayctl task add \"write the migration\" --to api --review\n  relayctl task add --after t1,t2 --file brief.txt",
		Long:    "The title may be a whole description. It comes from the arguments, from --file, or\nfrom standard input.",
		RunE: con.WithClient(func(args []string) error {
			after, err := given.ids()
			if err := cmp.Or(err, given.checkSwitches(args)); err != nil {
				return err
			}
			title, err := con.Text(args, given.file)
			if err != nil {
				return err
			}
			given.warnOfStrayID(con, args)
			t, err := con.Client.AddTask(con.Ctx, title, client.TaskOptions{After: after, NewChain: newChain, To: given.to, Hold: given.hold, Review: given.review})
			return printTask(con, t, err, describe)
		}),
	}
	given.declare(con, cmd)
	cmd.Flags().BoolVar(&newChain, "new-chain", false, "add it at hop 1, whatever this shell has received")
	return cmd
}

func editCommand(con *console.Console) *cobra.Command {
	var given terms
	cmd := &cobra.Command{
		Use:   "edit ID [TITLE]",
		Short: "Change a task that is not done",
		Example: `  relayctl task edit t2 "update the client and its docs"
  relayctl task edit t2 --to web --after t1,t3
  relayctl task edit t2 --hold=false --to "" --after ""`,
		Long: "What you leave out stays as it is. An empty --to or --after takes that away.",
		Args: cobra.MinimumNArgs(1), ValidArgsFunction: complete(con, editable),
	}
	cmd.RunE = withID(con, func(id client.TaskID, rest []string) error {
		after, err := given.ids()
		if err := cmp.Or(err, given.checkSwitches(rest)); err != nil {
			return err
		}
		if _, err := protocol.ParseTaskIDs(rest); err == nil && len(rest) > 0 {
			return errStray(rest[0], "edit takes one task, and --after takes ids with commas, as in t1,t2")
		}
		edit := client.TaskEdit{
			After: ifGiven(cmd, "after", after), To: ifGiven(cmd, "to", given.to), Hold: ifGiven(cmd, "hold", given.hold), Review: ifGiven(cmd, "review", given.review),
		}
		if edit.Title, err = con.OptionalText(rest, given.file); err != nil {
			return err
		}
		given.warnOfStrayID(con, rest)
		t, err := con.Client.EditTask(con.Ctx, id, edit)
		return printTask(con, t, err, describe)
	})
	given.declare(con, cmd)
	return cmd
}

// ifGiven returns a flag's value, or nil if the command line does not have the flag.
func ifGiven[T any](cmd *cobra.Command, flag string, value T) *T {
	if !cmd.Flags().Changed(flag) {
		return nil
	}
	return &value
}
