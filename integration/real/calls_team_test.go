//go:build agents

package real

import (
	"fmt"
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// The team's job is a chain of parts, which the workers in api and web take in turns. The lead in shop reviews
// each before the next may begin, and sends one back. The work itself takes no call in any of the ways, so
// only coordination is counted. A model makes one tool call at a time, and ends its turn after its last part.
const (
	teamParts, sentBack = 6, 2

	leadPrompt, workerPrompt = "split the work", "take work from the lead"
	mendNote                 = "mend the second part"
	// andWait is the argument that makes a call block.
	andWait = `,"wait_seconds":90`
)

func workerFor(n int) string  { return []string{"web", "api"}[n%2] }
func lastOfWorker(n int) bool { return n > teamParts-2 }
func order(n int) string      { return fmt.Sprint("write part ", n) }
func written(n int) string    { return fmt.Sprintf("part %d is written", n) }

// approved returns the result of a part that the lead accepts.
func approved(n int) string {
	if n == sentBack {
		return fmt.Sprintf("part %d is mended", n)
	}
	return written(n)
}

// onClaiming is a cue for getting a part's task, but not for getting it back with a note, nor for its place in a later task.
func onClaiming(n int) string { return order(n) + `\n\[relay\] It ` }

func benchTeam(b *testing.B) {
	compare(b, protocol.Claude, []way{
		{do: team(byPlan)},
		{released: true, do: team(byQuestions)},
		{released: true, do: team(byListAndQuestions)},
	}, func(costs []cost) {
		const job = "calls for six dependent tasks, reviewed, one sent back; "
		printRow(job+rig.ReleaseVersion+" with questions alone", costs[1].Calls, costs[0].Calls, "half")
		printRow(job+rig.ReleaseVersion+" with its task list", costs[2].Calls, costs[0].Calls, "half")
	})
}

// team returns the job, for three Claude Codes whose model has been given its rules by script.
func team(script func(*model)) func(*stage) cost {
	return func(s *stage) cost {
		s.install()
		s.model.waitsForMail = true
		script(s.model)
		lead, api, web := s.open(protocol.Claude, "shop"), s.open(protocol.Claude, "api"), s.open(protocol.Claude, "web")
		c := s.count(func() {
			api.prompt(workerPrompt)
			web.prompt(workerPrompt)
			lead.prompt(leadPrompt)
			s.result("shop", approved(teamParts))
		}, lead, api, web)
		rig.Equal(s.T, "empty reads", c.EmptyReads, 0)

		first := func(folder, text string) int {
			for i, r := range s.model.received() {
				if r.folder == folder && !r.aside && strings.Contains(r.news(), text) {
					return i
				}
			}
			s.T.Fatalf("%s never read %q", folder, text)
			return 0
		}
		for n := 1; n < teamParts; n++ {
			rig.Equal(s.T, order(n+1)+" waits for the review before it", first("shop", approved(n)) < first(workerFor(n+1), order(n+1)), true)
		}
		for _, task := range rig.Lines[protocol.Task](s.Run("shop", "task", "list", "--json")) {
			rig.Equal(s.T, "the state of "+task.ID.String(), task.State, protocol.TaskCompleted)
		}
		return c
	}
}

// These steps block until there is mail, or a task to claim.
var awaitMail, awaitTask = call("read", andWait[1:]), call("tasks", `"action":"claim"`+andWait)

func tasksStep(format string, args ...any) step { return call("tasks", fmt.Sprintf(format, args...)) }
func sendStep(format string, args ...any) step  { return call("send", fmt.Sprintf(format, args...)) }

// byPlan has the lead add one plan. Each later call hands in or judges a part, and waits for what comes next.
func byPlan(m *model) {
	var plan []string
	for n := 1; n <= teamParts; n++ {
		after, workerGoesOn, leadGoesOn := "", `,"next":true`+andWait, andWait
		if n > 1 {
			after = fmt.Sprintf(`,"after":["p%d"]`, n-1)
		}
		if lastOfWorker(n) {
			workerGoesOn = ""
		}
		if n == teamParts {
			leadGoesOn = ""
		}
		plan = append(plan, fmt.Sprintf(`{"name":"p%d","text":%q,"to":%q%s}`, n, order(n), workerFor(n), after))
		m.on(workerFor(n), onClaiming(n), tasksStep(`"action":"done","id":"t%d","text":%q%s`, n, written(n), workerGoesOn))
		m.on("shop", "> "+approved(n), tasksStep(`"action":"accept","id":"t%d"%s`, n, leadGoesOn))
	}
	m.on("shop", leadPrompt, tasksStep(`"action":"add","review":true,"plan":[%s]`+andWait, strings.Join(plan, ",")))
	m.on("shop", "> "+written(sentBack), tasksStep(`"action":"reopen","id":"t%d","text":%q`+andWait, sentBack, mendNote))
	m.on(workerFor(sentBack), mendNote, tasksStep(`"action":"done","id":"t%d","text":%q,"next":true`+andWait, sentBack, approved(sentBack)))
	for _, worker := range []string{"api", "web"} {
		m.on(worker, workerPrompt, awaitTask)
	}
}

// byQuestions is the last release's cheap way, in which only the lead knows the plan. The lead asks for
// each part and blocks for the answer. Asking for the next is its approval. A worker answers and waits in
// two calls, because in that release answers that ask in turn soon reach the hop limit.
func byQuestions(m *model) {
	request := func(to, text string) step { return sendStep(`"to":%q,"text":%q,"ask":true`+andWait, to, text) }
	m.on("shop", leadPrompt, request(workerFor(1), order(1)))
	for n := 1; n <= teamParts; n++ {
		steps := []step{answerWith(written(n))}
		if !lastOfWorker(n) {
			steps = append(steps, awaitMail)
		}
		m.on(workerFor(n), onReading(order(n)), steps...)
		if n < teamParts {
			m.on("shop", approved(n), request(workerFor(n+1), order(n+1)))
		}
	}
	m.on("shop", written(sentBack), request(workerFor(sentBack), mendNote))
	m.on(workerFor(sentBack), onReading(mendNote), answerWith(approved(sentBack)), awaitMail)
	for _, worker := range []string{"api", "web"} {
		m.on(worker, workerPrompt, awaitMail)
	}
}

// byListAndQuestions keeps the plan in the last release's task list, which has no review. So a
// worker asks the lead to look at a part, and marks it done only once the lead agrees.
func byListAndQuestions(m *model) {
	handIn := func(text string) step { return sendStep(`"to":"shop","text":%q,"ask":true`+andWait, text) }
	var adds []step
	for n := 1; n <= teamParts; n++ {
		after, verdict := "", fmt.Sprintf("part %d is good", n)
		if n > 1 {
			after = fmt.Sprintf(`,"after":["t%d"]`, n-1)
		}
		adds = append(adds, tasksStep(`"action":"add","text":%q%s`, order(n), after))
		lead, worker := []step{answerWith(verdict)}, []step{tasksStep(`"action":"done","id":"t%d"`, n)}
		if n < teamParts {
			lead = append(lead, awaitMail)
		}
		if !lastOfWorker(n) {
			worker = append(worker, awaitTask)
		}
		m.on(workerFor(n), onClaiming(n), handIn(written(n)))
		m.on("shop", onReading(approved(n)), lead...)
		m.on(workerFor(n), verdict, worker...)
	}
	m.on("shop", leadPrompt, append(adds, awaitMail)...)
	m.on("shop", onReading(written(sentBack)), answerWith(mendNote), awaitMail)
	m.on(workerFor(sentBack), mendNote, handIn(approved(sentBack)))
	for _, worker := range []string{"api", "web"} {
		m.on(worker, workerPrompt, awaitTask)
	}
}
