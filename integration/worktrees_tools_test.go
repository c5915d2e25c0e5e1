//go:build tools

package integration

import (
	"testing"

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
