package tasks

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/internal/tasktext"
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
			if err != nil {
				return err
			}
			title, err := con.Text(args, given.file)
			if err != nil {
				return err
			}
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
		if err != nil {
			return err
		}
		edit := client.TaskEdit{
			After: ifGiven(cmd, "after", after), To: ifGiven(cmd, "to", given.to), Hold: ifGiven(cmd, "hold", given.hold), Review: ifGiven(cmd, "review", given.review),
		}
		if edit.Title, err = con.OptionalText(rest, given.file); err != nil {
			return err
		}
		if edit.Hold != nil && (edit.Title == "false" || edit.Title == "true") {
			return console.UsageError("%q would become the task's title", edit.Title).Hintf("write --hold=%s", edit.Title)
		}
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

func planCommand(con *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "plan [FILE]",
		Short: "Add several tasks that depend on each other, all or none",
		Example: `  echo '[{"name": "db", "title": "write the migration", "to": "api", "review": true},
         {"title": "update the client", "after": ["db"]}]' | relayctl task plan`,
		Long: "The plan is a list in JSON. Each task has a title, and may have to, hold and review as in\ntask add. after lists names from the plan, and ids of existing tasks.",
		Args: cobra.MaximumNArgs(1),
		RunE: con.WithClient(func(args []string) error {
			text, err := con.Text(nil, strings.Join(args, ""))
			if err == nil {
				text, err = protocol.CleanText(text, envelope.CeilingBytes)
			}
			if err != nil {
				return err
			}
			var plan []client.PlannedTask
			if err := json.Unmarshal([]byte(text), &plan, json.RejectUnknownMembers(true)); err != nil {
				return console.UsageError("the plan cannot be read: %.300s", err).Hintf("relayctl task plan --help has an example")
			}
			added, err := con.Client.AddPlan(con.Ctx, plan)
			if err != nil {
				return err
			}
			warn(con, added.TaskNews)
			return console.Emit(con, added, func(protocol.TaskList) (text string) {
				for _, t := range added.Tasks {
					text += describe(con, t)
				}
				if told := tasktext.Told(added.TaskNews); told != "" {
					text += con.Line("%s", told)
				}
				return text
			})
		}),
	}
}
