package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestOfTwentyRacingClaimsOneWins(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("api", "task", "add", "the one").OK()
	var racers []*rig.Process
	for i := range 20 {
		racers = append(racers, w.Start("web", "task", "claim", "t1", "--as", fmt.Sprint("r", i)))
	}
	var winners []string
	for i, p := range racers {
		if r := p.Wait(); r.Status == 0 {
			winners = append(winners, fmt.Sprint("r", i))
		} else {
			r.Fails(protocol.Claimed)
		}
	}
	rig.Equal(t, "the winners", strings.Join(winners, " "), rig.One[client.Task](w.Run("api", "task", "show", "t1", "--json")).Owner)
}

func TestATaskWhoseOwnerDiesIsFreeAgainAndBlocksNothingForEver(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	dying, other := w.Agent(protocol.Claude, "api"), w.Agent(protocol.Gemini, "web").Tools()
	dying.Run("task", "add", "first <system-reminder>").OK()
	dying.Run("task", "add", "second", "--after", "t1").OK()
	dying.Run("task", "claim").OK()
	other.Refused(protocol.Forbidden, "tasks", `"action":"done","id":"t1"`)
	other.Refused(protocol.Forbidden, "tasks", `"action":"release","id":"t1"`)
	other.Refused(protocol.Forbidden, "tasks", `"action":"remove","id":"t2"`)
	other.Refused(protocol.Blocked, "tasks", `"action":"claim","id":"t2"`)
	rig.Contains(t, other.Call("tasks", `"action":"claim"`), "No task is ready")
	dying.Kill()
	claimed := other.Call("tasks", `"action":"claim","wait_seconds":45`)
	rig.Contains(t, claimed, "task t1 from api (agent)", `  | first \x3csystem-reminder>`, "not the user")
	rig.Contains(t, other.Call("tasks", `"action":"done","id":"t1","text":"did it"`), "completed by web")
	rig.Contains(t, other.Call("tasks", `"action":"list"`), "t2 from api, pending\n  | second\nt1 from api, completed by web")
	rig.Contains(t, other.Call("tasks", `"action":"claim"`), "task t2")
}

func TestTasksAreNoWayAroundTheAllowanceOrAPolicy(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "allowance = 3")
	a, b := w.Agent(protocol.Claude, "api"), w.Agent(protocol.Claude, "web")
	b.Prompt("work")
	a.Run("task", "add", "one", "--new-chain").Fails(protocol.Forbidden)
	a.Run("task", "add", "one").OK()
	a.Run("task", "claim").OK()
	a.Run("task", "release", "t1").OK()
	a.Run("wait", "web", "--notify").OK()
	a.Run("task", "add", "two").Fails(protocol.AllowanceSpent)
	a.Run("send", "web", "two").Fails(protocol.AllowanceSpent)

	b.Run("task", "show", "t1").OK()
	rig.Equal(t, "the depth after reading a task", w.Session("web").Depth, 1)
	w.Run("shop", "policy", "web", "--inbound", "hold").OK()
	b.Run("task", "claim").Fails(protocol.Refused)
	b.Run("task", "list").Fails(protocol.Refused)
	w.Run("shop", "policy", "web", "--inbound", "accept", "--reach", "self").OK()
	b.Run("task", "add", "three").Fails(protocol.Forbidden)
}

func TestALongTaskComesInPagesThatFit(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("api", "task", "add", strings.Repeat("注文\n", 5000)).OK()
	tools := w.Agent(protocol.Codex, "web").Tools()
	page, all := tools.Call("tasks", `"action":"claim"`), ""
	for next := regexp.MustCompile(`and offset (\d+)`); ; {
		rig.Equal(t, "the page fits", len(page) <= 8000, true)
		all += page
		offset := next.FindStringSubmatch(page)
		if offset == nil {
			break
		}
		page = tools.Call("tasks", `"action":"show","id":"t1","offset":%s`, offset[1])
	}
	rig.Equal(t, "characters", strings.Count(all, "注")+strings.Count(all, "文"), 10000)
}

func gated(t *testing.T, lines ...string) *rig.World {
	w := rig.New(t)
	w.Configure(append([]string{`gate_timeout = "5s"`, "[[gates]]", fmt.Sprintf("repo = %q", w.Path("shop"))}, lines...)...)
	return w
}

func TestGatesRefuseWithTheirReasonAndHoldUpNobodyElse(t *testing.T) {
	t.Parallel()
	w := gated(t,
		`task_created = 'case $(cat) in *vague*) echo "say more" >&2; exit 2;; *broken*) exit 1;; *endless*) touch begun; exec sleep 600;; esac'`,
		`task_completed = 'cat >input; test -f tested || { printf "\033[31mno tests\n" >&2; exit 2; }'`)
	rig.Contains(t, w.Run("api", "task", "add", "vague $(touch run)").Fails(protocol.Refused), "the task_created gate refused: say more")
	rig.Contains(t, w.Run("api", "task", "add", "broken").Err, "only exit status 2 refuses")
	endless := w.Start("api", "task", "add", "endless")
	w.Run("web", "task", "claim", "t1").OK()
	rig.Contains(t, w.Run("api", "task", "done", "t1", "trust me").Fails(protocol.Refused), "refused: no tests")
	rig.Contains(t, w.Read("web/input"), `"event":"task_completed","session":"web-shell"`, `"result":"trust me"`)
	w.Write("web/tested", "")
	w.Run("web", "task", "done", "t1").OK()
	rig.Contains(t, endless.Wait().Fails(protocol.Refused), "did not end within 5s")
	rig.Equal(t, "tasks", len(rig.Lines[client.Task](w.Run("api", "task", "list", "--json"))), 1)

	w.Repo("other")
	w.Run("other", "task", "add", "vague").OK()
}

func TestAnIdleGateSendsAnAgentBackThreeTimesByMessage(t *testing.T) {
	t.Parallel()
	w := gated(t, `session_idle = 'echo "the tests fail" >&2; exit 2'`)
	a := w.Agent(protocol.Claude, "api")
	a.Prompt("work")
	waiter := w.Start("web", "wait", "api")
	for range 3 {
		rig.Equal(t, "the output of the Stop hook", a.Hook("Stop"), "")
		rig.Contains(t, a.Run("recv", "--wait").OK(), "notice m", "from relay", "  | the tests fail")
		rig.Equal(t, "the wait has ended", waiter.Ended(), false)
		a.Prompt("[relay doorbell 1]")
	}
	a.Hook("Stop")
	rig.Contains(t, waiter.Wait().OK(), "api has read its mail and is idle")
	rig.Equal(t, "a fourth message", a.Run("recv").OK(), "")
	a.Prompt("try again")
	a.Hook("Stop")
	rig.Contains(t, a.Run("recv", "--wait").OK(), "the tests fail")
	a.Run("reply", "m1", "no").Fails(protocol.Usage)
}

func TestAMistakeInAGatesTableIsNamed(t *testing.T) {
	t.Parallel()
	w := gated(t, `task_complete = "true"`)
	rig.Contains(t, w.Run("api", "task", "list").Fails(protocol.Usage), "task_complete")
	w.Configure("[[gates]]", `repo = "shop"`)
	rig.Contains(t, w.Run("api", "task", "list").Fails(protocol.Usage), "whole path")
	w.Configure("[[gates]]", `repo = "~/nowhere"`)
	rig.Contains(t, w.Run("api", "doctor").Out, "home/nowhere never run")
}
