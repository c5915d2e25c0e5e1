//go:build agents

package real

import (
	"strings"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// leadsAHelper has a lead add two dependent tasks and ask for a helper, which does them once it is approved.
func (s *stage) leadsAHelper(lead, helper protocol.Host) {
	s.install()
	s.model.on("api", "split the work",
		call("tasks", `"action":"add","text":"write the migration"`),
		call("tasks", `"action":"add","text":"update the handler","after":["t1"]`),
		call("spawn", `"name":"aide","host":"`+string(helper)+`","prompt":"work through the list"`))
	s.model.on("aide", `question m\d+ from api`, call("tasks", `"action":"claim"`))
	s.model.on("aide", `task (t\d+) from api`, call("tasks", `"action":"done","id":"${1}","text":"finished"`), call("tasks", `"action":"claim"`))
	s.model.on("aide", "No task is ready", say("Both tasks are finished."))
	s.open(helper, "web") // Its user has opened this host before, and trusted the hooks.
	api := s.open(lead, "api")
	api.prompt("split the work")
	warned := strings.Contains(s.result("api", "relayctl approve m1"), "does not let a helper commit")
	rig.Equal(s.T, "the lead is told that its helper cannot commit", warned, helper == protocol.Codex)
	rig.Contains(s.T, s.Run("shop", "approve", "m1").OK(), "aide has started")

	s.delivered("aide", "work through the list", "question m1 from api (agent in api)")
	s.delivered("aide", "update the handler", "task t2 from api (agent)")
	s.delivered("api", "Both tasks are finished.", "from aide (agent in aide)")
	var standings []string
	for _, task := range rig.Lines[client.Task](s.Run("shop", "task", "list", "--json")) {
		standings = append(standings, task.Standing())
	}
	rig.Equal(s.T, "the tasks", strings.Join(standings, ", "), "completed by aide, completed by aide")
	rig.Equal(s.T, "its parent", s.Session("aide").Parent, "api")
	rig.Contains(s.T, s.Run("shop", "wait", "aide").OK(), "is idle")
	rig.Contains(s.T, s.Run("shop", "dismiss", "aide").OK(), "is removed")
	s.until("it is no longer listed", func() bool { return s.Session("aide").Name == "" })
}

func TestClaudeLeadsACodexHelper(t *testing.T) {
	isolate(t, func(s *stage) { s.leadsAHelper(protocol.Claude, protocol.Codex) })
}

func TestCodexLeadsAClaudeHelper(t *testing.T) {
	isolate(t, func(s *stage) { s.leadsAHelper(protocol.Codex, protocol.Claude) })
}

func TestDismissEndsTheTurnOfACodexAtWork(t *testing.T) {
	isolate(t, func(s *stage) {
		s.install()
		s.open(protocol.Codex, "web")
		s.model.on("aide", `question m\d+ from`, call("read", `"wait_seconds":20`))
		s.Run("shop", "spawn", "aide", "--host", "codex", "wait for more").OK()
		s.result("aide", "wait for more")
		s.untilState("aide", protocol.Busy)
		s.Write("aide/work.txt", "keeps its worktree")
		rig.Contains(t, s.Run("shop", "dismiss", "aide").OK(), "is kept")
		// Its wait has failed by now, so a turn that went on would reach the model before this one ends.
		s.Run("shop", "send", "web", "a later turn").OK()
		s.delivered("web", "a later turn", fromScript)
		rig.Equal(t, "calls that came back to its model", len(s.model.told("aide", "wait_seconds", fromModel)), 0)
		rig.Equal(t, "its state", s.Session("aide").State, protocol.Offline)
	})
}
