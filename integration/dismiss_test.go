//go:build tools

package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// worldWithHelper returns a world in which the person has started the helper "fix", which has committed the file "work".
func worldWithHelper(t *testing.T) *rig.World {
	t.Parallel()
	w := rig.New(t)
	w.FakeHelpers()
	w.Run("shop", "spawn", "fix", "--host", "claude").OK()
	w.Helper("fix")
	commitFile(w, "fix", "work", "done\n")
	return w
}

func commitFile(w *rig.World, dir, name, text string) {
	w.Write(dir+"/"+name, text)
	w.Git(dir, "add", name)
	w.Git(dir, "commit", "-qm", name)
}

func collectGarbage(w *rig.World) {
	w.Git("shop", "worktree", "prune")
	w.Git("shop", "reflog", "expire", "--expire=now", "--all")
	w.Git("shop", "gc", "-q", "--prune=now")
}

func TestWithTmuxTwoDismissesAtOnceKeepTheCommitThatOnlyTheyHave(t *testing.T) {
	w := worldWithHelper(t)
	w.Run("fix", "spawn", "review", "--host", "claude", "--as", "me").OK()
	w.Helper("review")
	first, second := w.Start("shop", "dismiss", "fix"), w.Start("shop", "dismiss", "review")
	rig.Contains(t, first.Wait().OK(), "not merged")
	rig.Contains(t, second.Wait().OK(), "not merged")
	collectGarbage(w)
	rig.Equal(t, "the work", w.Git("shop", "show", "fix:work"), "done\n")
}

func TestWithTmuxLookingAtAHelpersWorkDoesNotMergeIt(t *testing.T) {
	w := worldWithHelper(t)
	w.Git("shop", "checkout", "-q", "--detach", "fix")
	rig.Contains(t, w.Run("shop", "dismiss", "fix").OK(), "not merged")
	rig.Equal(t, "the work", w.Git("shop", "show", "fix:work"), "done\n")
}

func TestWithTmuxAPausedRebaseIsKeptAndOutlivesAForcedDismiss(t *testing.T) {
	w := worldWithHelper(t)
	w.Git("shop", "merge", "-q", "fix")
	w.Write("fix/work", "edited")
	w.Git("fix", "-c", "sequence.editor=echo break >", "rebase", "-i", "--autostash", "HEAD")
	rig.Contains(t, w.Run("shop", "dismiss", "fix").OK(), "is kept, because it has a rebase in progress")
	w.Run("shop", "send", "fix", "for later").OK()
	rig.Contains(t, w.Run("shop", "dismiss", "--force", "fix").OK(), "is removed, although it has a rebase", ": relayctl dismiss --undo fix")
	rig.Lacks(t, w.Run("shop", "sessions").OK()+w.Git("shop", "worktree", "list")+w.Git("shop", "branch"), "fix")
	collectGarbage(w)
	w.Signal(syscall.SIGKILL)
	rig.Contains(t, w.Run("shop", "dismiss", "--undo", "fix").OK(), "is back at "+w.Path("fix"))
	w.Git("fix", "rebase", "--continue")
	rig.Equal(t, "its edit", w.Read("fix/work"), "edited")
	rig.Contains(t, w.Run("shop", "queues", "fix").OK(), "for later")
	rig.Contains(t, w.Run("shop", "dismiss", "fix").OK(), "uncommitted")
}

func TestWithTmuxWorkThatIsMergedByContentIsCleanedUpWhateverIsIgnored(t *testing.T) {
	t.Parallel()
	for name, steps := range map[string][]string{
		"amend":  {"merge -q fix", "commit -q --amend -m reworded"},
		"rebase": {"commit -q --allow-empty -m other", "cherry-pick fix"},
		"squash": {"merge -q --squash fix", "commit -qm squashed"},
		"merge":  {"merge -q fix"},
	} {
		t.Run(name, func(t *testing.T) {
			w := worldWithHelper(t)
			for _, step := range steps {
				w.Git("shop", strings.Fields(step)...)
			}
			commitFile(w, "shop", "work", "changed again\n")
			if name == "merge" {
				w.Write("shop/.git/info/exclude", ".env\n")
				w.Write("fix/.env", "secret")
			}
			secret := w.Read("fix/.env")
			rig.Contains(t, w.Run("shop", "dismiss", "fix").OK(), "is removed")
			rig.Equal(t, "the worktree is there", exists(w, "fix"), false)
			w.Run("shop", "dismiss", "--undo", "fix").OK()
			rig.Equal(t, "its files", w.Read("fix/work")+w.Read("fix/.env"), "done\n"+secret)
		})
	}
}

func TestWithTmuxOnlyThePersonForcesAndAnAgentUndoesWhatItMayDismiss(t *testing.T) {
	t.Parallel()
	w := rig.New(t, `spawn_policy = "allow"`)
	w.FakeHelpers()
	lead, other := w.Agent(protocol.Claude, "api"), w.Agent(protocol.Claude, "web")
	lead.Run("spawn", "fix", "--host", "claude").OK()
	w.Helper("fix")
	lead.Run("dismiss", "--force", "fix").Fails(protocol.Forbidden)
	w.Exec(rig.Cmd{Dir: "api", Args: []string{"dismiss", "--force", "fix"}, Env: []string{"CLAUDE_PID=1"}}).Fails(protocol.Forbidden)
	w.Run("shop", "dismiss", "--force", "--undo", "fix").Fails(protocol.Usage)
	lead.Run("dismiss", "--undo", "fix").Fails(protocol.UnknownSession)
	rig.Equal(t, "its state", w.Session("fix").State, protocol.Idle)

	rig.Contains(t, lead.Run("dismiss", "fix").OK(), "is removed")
	other.Run("dismiss", "--undo", "fix").Fails(protocol.Forbidden)
	rig.Contains(t, lead.Tools().Call("spawn", `"name":"fix","undo":true`), "is back")
	rig.Contains(t, w.Run("home", "dismiss", "shop/fix").OK(), "relayctl dismiss --undo shop/fix")
	w.Run("home", "dismiss", "--undo", "shop/fix").OK()
}

func TestWithTmuxAnUndoNeedsNoSessionAndReplacesNothing(t *testing.T) {
	w := worldWithHelper(t)
	w.Run("shop", "dismiss", "--force", "fix").OK()
	w.Run("shop", "spawn", "fix", "--host", "claude").OK()
	rig.Contains(t, w.Run("shop", "dismiss", "--undo", "fix").Fails(protocol.Refused), "exists again")
	w.Write("fix/work", "second")
	w.Run("shop", "dismiss", "--force", "fix").OK()

	w.Signal(syscall.SIGTERM)
	rig.Must(t, os.RemoveAll(string(w.Home)+"/dismissed"))
	rig.Must(t, os.RemoveAll(w.Home.Store()))
	w.Run("shop", "dismiss", "--undo", "fix").OK()
	w.Git("shop", "worktree", "move", "../fix", "../second")
	rig.Contains(t, w.Run("shop", "dismiss", "--undo", "fix").Fails(protocol.Refused), "branch name fix is taken")
	w.Git("shop", "branch", "-m", "fix", "second")
	w.Run("shop", "dismiss", "--undo", "fix").OK()
	rig.Equal(t, "both", w.Read("fix/work")+w.Read("second/work"), "done\nsecond")
}

func TestWithTmuxADismissAndItsUndoOutliveAKillOfTheBroker(t *testing.T) {
	w := worldWithHelper(t)
	git, path := w.Path("slow/git"), strings.TrimPrefix(w.Env[1], "PATH=")
	// This git kills the broker that runs it, once, at the command that the file "trap" matches.
	w.Write(git, "#!/bin/sh\ntrap="+w.Path("trap")+`
if [ -e $trap ] && echo "$*" | grep -qf $trap; then rm $trap; kill -9 $PPID; exit 1; fi
PATH=`+path+` exec git "$@"`)
	w.Env[1] = "PATH=" + filepath.Dir(git) + ":" + path
	w.Signal(syscall.SIGTERM)
	for _, at := range [][2]string{{`\.admin .*rev-list`, "update-ref --no-deref"}, {"update-ref --no-deref -d", "update-ref --stdin"}} {
		w.Write("trap", at[0])
		rig.Contains(t, w.Run("shop", "dismiss", "--force", "fix").OK(), "is removed")
		rig.Equal(t, "what is left", exists(w, "trap") || exists(w, "fix") || w.Git("shop", "branch", "--list", "fix") != "", false)
		w.Write("trap", at[1])
		rig.Contains(t, w.Run("shop", "dismiss", "--undo", "fix").OK(), "is back")
		rig.Equal(t, "the broker was not killed", exists(w, "trap"), false)
		rig.Equal(t, "the work", w.Git("fix", "status", "-sb")+w.Read("fix/work"), "## fix\ndone\n")
	}
}

func TestWithTmuxTheBrokerDeletesTheCopyAfterSevenDays(t *testing.T) {
	w := worldWithHelper(t)
	req := map[string]any{"name": "fix", "force": true, "key": "k"}
	c, dismiss := w.Client("shop", ""), protocol.Op[map[string]any, struct {
		Until time.Time `json:"undo_until"`
	}]("dismiss")
	first, err := client.Do(t.Context(), c, dismiss, req)
	rig.Must(t, err)
	rig.Equal(t, "the days left", time.Until(first.Until).Round(24*time.Hour), 7*24*time.Hour)
	again, err := client.Do(t.Context(), c, dismiss, req)
	rig.Must(t, err)
	rig.Equal(t, "the answer to a repeated request", again, first)

	entries, _ := filepath.Glob(w.Path("shop/.git/relay-trash/*/entry.json"))
	rig.Equal(t, "entries", len(entries), 1)
	w.Write(entries[0], regexp.MustCompile(`"until":"\d+`).ReplaceAllString(w.Read(entries[0]), `"until":"2001`))
	w.Run("shop", "dismiss", "--undo", "fix").Fails(protocol.UnknownSession)
	w.Run("shop", "restart").OK()
	w.Until("the copy is deleted", func() bool { return !exists(w, filepath.Dir(entries[0])) })
	rig.Equal(t, "its refs", w.Git("shop", "for-each-ref", "refs/relay"), "")
}
