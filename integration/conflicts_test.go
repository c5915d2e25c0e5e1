package integration

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/conflict"
)

// page returns twenty numbered lines, with one of them replaced by text.
func page(line int, text string) string {
	var b strings.Builder
	for n := 1; n <= 20; n++ {
		if n == line {
			b.WriteString(text + "\n")
		} else {
			fmt.Fprintln(&b, "line", n)
		}
	}
	return b.String()
}

// sharedPage returns a world in whose worktrees page.txt is committed.
func sharedPage(t *testing.T, settings ...string) *rig.World {
	w := rig.New(t, settings...)
	w.Write("shop/page.txt", page(0, ""))
	w.Git("shop", "add", ".")
	w.Git("shop", "commit", "-qm", "page")
	for _, dir := range []string{"api", "web"} {
		w.Git(dir, "merge", "-q", "main")
	}
	return w
}

func TestConflictsListsWhatAMergeWouldStopAt(t *testing.T) {
	t.Parallel()
	w := sharedPage(t)
	w.Write("api/page.txt", page(2, "api"))
	w.Write("web/page.txt", page(18, "web"))
	rig.Equal(t, "edits to different parts", w.Run("shop", "conflicts").OK(), "")
	rig.Contains(t, w.Run("shop", "conflicts", "--overlap").OK(), "page.txt", "overlap", "api:2", "web:18")

	w.Write("web/page.txt", page(2, "web"))
	found := rig.One[conflict.Conflict](w.Run("api", "conflicts", "--json"))
	rig.Equal(t, "the conflict", fmt.Sprint(found.Path, " ", found.Kind, found.Lines), "page.txt content[[{2 2}] [{2 2}]]")
	rig.Contains(t, strings.Join(found.Worktrees, " "), "api", "web")

	const odd = "new\n\x1b[31m.txt"
	w.Write("api/"+odd, "one")
	w.Write("shop/"+odd, "another")
	listed := w.Run("shop", "conflicts").OK()
	rig.Equal(t, "its lines", strings.Count(listed, "\n"), 2)
	rig.Lacks(t, listed, "\x1b")

	w.Run("home", "conflicts").Fails(protocol.Usage)
	w.Run("shop", "stop").OK()
	_, err := os.Stat(w.Home.Scratch())
	rig.Equal(t, "the scratch folder is gone", os.IsNotExist(err), true)
}

func TestConflictsListsWorktreesByName(t *testing.T) {
	t.Parallel()
	w := sharedPage(t)
	w.Git("shop", "worktree", "add", "-q", "../docs")
	for dir, text := range map[string]string{"api": "a", "docs": "d\nd", "shop": "s\ns\ns", "web": "w\nw\nw\nw"} {
		w.Write(dir+"/page.txt", page(2, text))
	}
	rig.Equal(t, "the list", strings.ReplaceAll(w.Run("shop", "conflicts").OK(), "\t", " "), `page.txt api, docs content api:2 docs:2-3
page.txt api, shop content api:2 shop:2-4
page.txt api, web content api:2 web:2-5
page.txt docs, shop content docs:2-3 shop:2-4
page.txt docs, web content docs:2-3 web:2-5
page.txt shop, web content shop:2-4 web:2-5
`)
}

func TestConflictsGoesByThePersonsIgnoreFileAndOpensNoContainersWorktree(t *testing.T) {
	t.Parallel()
	w := sharedPage(t)
	w.Write("settings/git/ignore", ".env\n")
	for _, dir := range []string{"api", "web"} {
		w.Write(dir+"/.env", dir)
	}
	w.Run("shop", "join").OK()
	list := rig.Cmd{Dir: "shop", Args: []string{"conflicts"}, Env: []string{"XDG_CONFIG_HOME=" + w.Path("settings")}}
	rig.Equal(t, "ignored files", w.Exec(list).OK(), "")

	w.Write("api/page.txt", page(2, "api"))
	w.Write("web/page.txt", page(2, "web"))
	w.Run("web", "socket", "box", "--path", w.Path("box/relay.sock")).OK()
	rig.Equal(t, "the list", w.Exec(list).OK(), "-\tweb\tnot checked\tit is a container's\n")
}

func TestBothAgentsHearOfAConflictAndOnlyTheBusyOneIsTold(t *testing.T) {
	t.Parallel()
	w := sharedPage(t)
	api, web := w.Agent(protocol.Claude, "api"), w.Agent(protocol.Claude, "web")
	api.Prompt("edit")
	web.Prompt("edit")
	w.Write("api/page.txt", page(2, "api"))
	w.Write("web/page.txt", page(2, "web"))
	api.Hook("Stop")
	w.Until("both have a notice", func() bool { return w.Session("api").Unread == 1 && w.Session("web").Unread == 1 })

	rig.Contains(t, web.Hook("PostToolUse", `"tool_name":"Edit"`), "relay_read")
	rig.Equal(t, "the next hook", web.Hook("PostToolUse", `"tool_name":"Edit"`), "")
	rig.Contains(t, web.Tools().Call("read", ""), "that of api", `"page.txt", at your lines 2`)
	rig.Contains(t, web.Tools().Call("sessions", ""), "conflicts with api in page.txt")
	rig.Equal(t, "rings", api.Rings()+web.Rings(), 0)
	rig.Contains(t, api.Prompt("go on"), "relay_read")

	w.Write("web/page.txt", page(18, "web"))
	web.Hook("Stop")
	w.Until("the conflict has gone", func() bool { return w.Session("api").Conflicts == nil })
	rig.Equal(t, "unread notices", w.Session("api").Unread, 0)
}

func TestAnAgentWithoutHooksHearsWhatTheCommandFindsUnlessWatchingIsOff(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]int{"conflicts = true": 1, "conflicts = false": 0} {
		w := sharedPage(t, setting)
		w.Host(protocol.Claude, "api").Tools().Call("sessions", "")
		w.Write("api/page.txt", page(2, "api"))
		w.Write("shop/page.txt", page(2, "main"))
		rig.Contains(t, w.Run("shop", "conflicts").OK(), "page.txt")
		rig.Equal(t, "notices with "+setting, w.Session("api").Unread, want)
	}
}

func TestConflictsTellsApartWorktreesWhoseFoldersShareAName(t *testing.T) {
	t.Parallel()
	w := sharedPage(t)
	w.Git("shop", "worktree", "add", "-q", "-b", "other", "../elsewhere/api")
	w.Write("api/page.txt", page(2, "one"))
	w.Write("elsewhere/api/page.txt", page(2, "another"))
	rig.Contains(t, w.Run("shop", "conflicts").OK(), w.Path("api")+":2", w.Path("elsewhere/api")+":2")
}

func TestAConflictOutlastsAMergeInItsWorktreeAndEndsWithThatWorktree(t *testing.T) {
	t.Parallel()
	w := sharedPage(t)
	w.Agent(protocol.Claude, "api")
	w.Write("api/page.txt", page(2, "api"))
	w.Write("web/page.txt", page(2, "web"))
	w.Run("shop", "conflicts").OK()
	w.Git("shop", "commit", "-q", "--allow-empty", "-m", "ahead")
	w.Git("web", "merge", "-q", "--no-ff", "--no-commit", "main")
	rig.Contains(t, w.Run("shop", "conflicts").OK(), "in the middle of a merge")
	api := w.Session("api")
	rig.Equal(t, "conflicts and notices", [2]int{len(api.Conflicts), api.Unread}, [2]int{1, 1})

	w.Git("shop", "worktree", "remove", "--force", "../web")
	api = w.Session("api")
	rig.Equal(t, "conflicts and notices", [2]int{len(api.Conflicts), api.Unread}, [2]int{0, 0})
}

// The story conflicts.txt shows that the passing of time starts no check either.
func TestNoGitRunsWhileAllAgentsAreIdle(t *testing.T) {
	t.Parallel()
	w := sharedPage(t)
	git, err := exec.LookPath("git")
	rig.Must(t, err)
	w.Write("counting/git", fmt.Sprintf("#!/bin/sh\necho >> '%s'\nexec '%s' \"$@\"\n", w.Path("runs"), git))
	w.Env = append(w.Env, "PATH="+w.Path("counting")+":"+rig.Bin+":/usr/bin:/bin")
	api, web := w.Agent(protocol.Claude, "api"), w.Agent(protocol.Claude, "web")
	useWithoutATurn := func() {
		w.Run("shop", "post", "api", "--no-wake", "a note").OK()
		w.Run("shop", "announce", "news").OK()
		web.Tools().Call("sessions", "")
		w.Run("shop", "restart").OK()
		w.Run("shop", "wait", "web").OK()
	}
	w.Write("api/page.txt", page(2, "api"))
	w.Write("web/page.txt", page(2, "web"))
	useWithoutATurn()
	rig.Equal(t, "runs of git before any turn", len(w.Read("runs")), 0)

	api.Hook("Stop")
	w.Until("the conflict is found", func() bool { return w.Session("api").Conflicts != nil })
	w.Write("api/page.txt", page(0, ""))
	w.Run("shop", "conflicts").OK()
	runs := len(w.Read("runs"))
	rig.Equal(t, "git has run", runs > 0, true)
	useWithoutATurn()
	w.Run("shop", "stop").OK()
	rig.Equal(t, "runs of git since the turn", len(w.Read("runs"))-runs, 0)
}
