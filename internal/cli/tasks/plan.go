package tasks

import (
	"encoding/json/v2"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/internal/tasktext"
	"github.com/relay/relay/protocol"
)

func planCommand(con *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "plan [FILE]",
		Short: "Add several tasks that depend on each other, all or none",
		Example: `  echo '[{"name": "db", "title": "write the migration", "to": "api", "review": true},
         {"title": "update the client", "after": ["db"]}]' | relayctl task plan`,
		Long: "The plan is a list in JSON. Each task has a title, and may have to, hold and review as in\ntask add. after lists names from the plan, and ids of existing tasks.",
		Args: cobra.MaximumNArgs(1),
		RunE: con.WithClient(func(args []string) error {
			if len(args) > 0 && strings.HasPrefix(args[0], "[{") {
				return console.UsageError("the argument of plan is a file, not the plan itself").Hintf("give the plan on standard input")
			}
			text, err := con.Text(nil, strings.Join(args, ""))
			if err == nil {
				text, err = protocol.CleanText(text, envelope.CeilingBytes)
			}
			if err != nil {
				return err
			}
			var plan []client.PlannedTask
			if err := json.Unmarshal([]byte(text), &plan, json.RejectUnknownMembers(true)); err != nil {
				return console.UsageError("the plan cannot be read: %.300s", planMistake(err)).Hintf("relayctl task plan --help has an example")
			}
			added, err := con.Client.AddPlan(con.Ctx, plan)
			if err != nil {
				return err
			}
			warn(con, added.TaskNews)
			return console.Emit(con, added, func(protocol.TaskList) (text string) {
				for i, t := range added.Tasks {
					text += con.Line("%s", tasktext.Planned(plan[i].Name, t))
				}
				if told := tasktext.Told(added.TaskNews); told != "" {
					text += con.Line("%s", told)
				}
				return text
			})
		}),
	}
}

// planMistake says what is wrong with a plan's JSON, without the names of Go's types.
func planMistake(err error) string {
	wrong, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return strings.TrimPrefix(err.Error(), "jsontext: ")
	case wrong.JSONPointer == "":
		return "it must be a list, in [ ]"
	case errors.Is(err, json.ErrUnknownName):
		return "a task has no field " + wrong.JSONPointer.LastToken() + ", only name, title, after, to, hold and review"
	}
	return "the value at " + string(wrong.JSONPointer) + " is of the wrong kind: after is a list of strings, hold and review are true or false, and the rest are strings"
}
