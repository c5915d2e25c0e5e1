//go:build tools

package integration

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestWithTmuxAHelperReadsAndCommitsWhatGitCryptEncrypts(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.FakeHelpers()
	w.Git("shop", "crypt", "init")
	commitFile(w, "shop", ".gitattributes", "*.secret filter=git-crypt diff=git-crypt\n")
	commitFile(w, "shop", "db.secret", "first password\n")
	w.Run("shop", "spawn", "fix", "--host", "claude").OK()
	rig.Equal(t, "its file", w.Read("fix/db.secret"), "first password\n")

	w.Write("fix/db.secret", "second password\n")
	w.Run("fix", "spawn", "review", "--host", "claude", "--fork", "--as", "me").OK()
	w.Git("review", "commit", "-qam", "change it")
	rig.Contains(t, w.Git("shop", "cat-file", "blob", "review:db.secret"), "GITCRYPT")
	w.Git("shop", "merge", "-q", "review")
	rig.Equal(t, "the merged file", w.Read("shop/db.secret"), "second password\n")
	rig.Contains(t, w.Run("shop", "dismiss", "review").OK(), "is removed")
	w.Run("shop", "dismiss", "--undo", "review").OK()
	rig.Equal(t, "its changes", w.Git("review", "diff", "HEAD"), "")
}

func TestWithTmuxDismissEndsTheHelpersServerAndNamesThePersonsEditor(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.FakeHelpers()
	w.Write("bin/claude", strings.Replace(w.Read("bin/claude"), "\n", "\nnohup sleep 600 >/dev/null 2>&1 & echo $! >../server.pid\n", 1))
	w.Run("shop", "spawn", "fix", "--host", "claude").OK()
	w.Helper("fix")
	pid, err := strconv.Atoi(strings.TrimSpace(w.Read("server.pid")))
	rig.Must(t, err)
	server, _ := identity.Running(pid)
	editor := w.Launch(rig.Cmd{Dir: "fix", Program: "tail", Args: []string{"-f", os.DevNull}})

	rig.Contains(t, w.Run("fix", "dismiss", "fix").OK(), "is removed", fmt.Sprintf("ended what it had left running: sleep (pid %d);", pid),
		fmt.Sprintf("started by it: tail (pid %d);", editor.Process.Pid))
	rig.Equal(t, "the server runs", server.Alive(), false)
	rig.Equal(t, "the editor has ended", editor.Ended(), false)
}

func TestWithTmuxGitHasThePersonsSettingsWhoeverStartedTheBroker(t *testing.T) {
	t.Parallel()
	for _, variable := range []string{"XDG_CONFIG_HOME=%s", "GIT_CONFIG_GLOBAL=%s/git/config"} {
		t.Run(variable, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t, `spawn_policy = "allow"`)
			w.FakeHelpers()
			w.Run("shop", "sessions").OK()
			w.Write("settings/git/ignore", ".env\nlocal.toml\n")
			w.Write("settings/git/config", "[core]\nexcludesFile = "+w.Path("settings/git/ignore")+"\n[filter \"key\"]\nsmudge = cat && echo $FILTER_KEY\nclean = head -1\n")
			commitFile(w, "api", "sealed", "text\n")
			commitFile(w, "api", ".gitattributes", "sealed filter=key\n")
			commitFile(w, "api", ".worktreeinclude", "local.toml\n")
			w.Write("api/.env", "secret")
			w.Write("api/local.toml", "wanted")
			w.Env = append(w.Env, fmt.Sprintf(variable, w.Path("settings")), "FILTER_KEY=opened")

			lead := w.Agent(protocol.Claude, "api")
			inHook := func(args ...string) rig.Result {
				return w.Exec(rig.Cmd{Dir: "api", Args: args, Env: []string{"GIT_INDEX_FILE=" + w.Path("another-index")}})
			}
			for name, run := range map[string]func(...string) rig.Result{"persons": inHook, "agents": lead.Run} {
				run("spawn", name, "--host", "claude", "--fork").OK()
				rig.Equal(t, "the files of "+name, w.Read(name+"/.env")+w.Read(name+"/local.toml")+w.Read(name+"/sealed"), "wantedtext\nopened\n")
				rig.Contains(t, run("dismiss", name).OK(), "is removed")
			}
		})
	}
}
