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
