//go:build agents

package real

import (
	"strings"
	"syscall"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// The person prompts the lead, and approves its two helpers. Everything after that happens by itself.
func TestATeamFinishesAPlanUnattendedThroughACrashOfTheBroker(t *testing.T) {
	isolate(t, func(s *stage) {
		s.Configure(claudeCommits, codexCommits)
		s.claudeSettings(`"permissions": {"allow": ["Bash(git merge *)", "Bash(git commit *)"]}`)
		s.install()
		s.Git("shop", "config", "user.name", "Test")
		s.Git("shop", "config", "user.email", "test@example.com")
		s.open(protocol.Codex, "web") // Its user has opened this host before, and trusted the hooks.

		tasks := func(members string) step { return call("tasks", members) }
		s.model.on("api", "split the work",
			tasks(`"action":"add","review":true,"plan":[
				{"name":"a","text":"write schema"}, {"name":"b","text":"write handler","after":["a"]},
				{"name":"c","text":"write client","after":["b"],"hold":true}, {"text":"write manual","after":["c"],"hold":true}]`),
			call("spawn", `"name":"one","profile":"claude-commits","task":"t1"`),
			call("spawn", `"name":"two","profile":"codex-commits","task":"t2"`),
			tasks(`"action":"edit","id":"t3","to":"one","hold":false`),
			tasks(`"action":"edit","id":"t4","to":"two","hold":false`))
		s.model.on("api", `> t2 as written`, tasks(`"action":"reopen","id":"t2","text":"mend once"`))
		s.model.on("api", `> t2 mended once`, tasks(`"action":"reopen","id":"t2","text":"mend twice"`))
		s.model.on("api", `> (?:(t[134]) as written|(t2) mended twice)`, tasks(`"action":"accept","id":"${1}${2}"`))
		s.model.on("api", `t4 is completed`,
			shell(`git merge --squash one && git commit -m "Add one's work" && git merge --squash two && git commit -m "Add two's work"`),
			call("spawn", `"name":"one","dismiss":true`), call("spawn", `"name":"two","dismiss":true`))

		commit := func(file string) step { return shell(`git add ` + file + ` && git commit -m "Write ` + file + `"`) }
		for helper, edit := range map[string]func(file string) step{
			"one": func(file string) step { return write(s.Path("one/" + file)) },
			"two": func(file string) step { return shell("echo written >" + file) },
		} {
			s.model.on(helper, `assigned to you, is ready`, tasks(`"action":"claim"`))
			s.model.on(helper, `(?s)task (t\d) from api.*?\| write (\w+)`, edit("${2}"), commit("${2}"), tasks(`"action":"done","id":"${1}","text":"${1} as written"`))
			s.model.on(helper, `> mend (\w+)`, edit("${1}"), commit("${1}"), tasks(`"action":"done","id":"t2","text":"t2 mended ${1}"`))
		}

		s.open(protocol.Claude, "api", "--permission-mode", "manual").prompt("split the work")
		s.result("api", "t4 is pending for two")
		s.Run("shop", "approve", "m1", "m2").OK()

		s.result("two", "> mend once")
		s.Signal(syscall.SIGKILL)
		s.patience *= 3
		s.result("api", "t4 is completed")
		s.until("both helpers are dismissed", func() bool { return len(s.model.told("api", "is removed", fromTool)) == 2 })

		var standings []string
		for _, task := range rig.Lines[client.Task](s.Run("shop", "task", "list", "--json")) {
			standings = append(standings, task.Standing()+" on "+task.Branch)
		}
		rig.Equal(t, "the tasks", strings.Join(standings, ", "), strings.Repeat(", completed by one on one, completed by two on two", 2)[2:])
		rig.Equal(t, "the lead's files", strings.Join(strings.Fields(s.Git("api", "diff", "--name-only", "HEAD~2")), " "), "client handler manual once schema twice")
		rig.Contains(t, s.result("two", "| write handler"), "t1 as written")
		rig.Equal(t, "the helpers' branches", strings.TrimSpace(s.Git("shop", "branch", "--list", "one", "two")), "")
		rig.Equal(t, "the inbox", strings.TrimSpace(s.Run("shop", "inbox", "--count").OK()), "0")
	})
}
