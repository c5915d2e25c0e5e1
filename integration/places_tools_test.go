//go:build tools

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// newer-git is git 2.45 or later, under a name that leaves the other tests with the system's.
func TestWithANewerGitABranchInAReftableIsAnAddress(t *testing.T) {
	t.Parallel()
	for _, hash := range []string{"sha1", "sha256"} {
		w := rig.New(t)
		git := func(dir string, args ...string) { w.Exec(rig.Cmd{Dir: dir, Program: "newer-git", Args: args}).OK() }
		git(".", "init", "-q", "--ref-format=reftable", "--object-format="+hash, "blog")
		git("blog", "commit", "-q", "--allow-empty", "-m", "first")
		git("blog", "worktree", "add", "-q", "-b", "feature/x", "../draft")
		w.Run("draft", "join").OK()
		to := func(dir, branch string) string {
			return rig.One[client.Receipt](w.Run(dir, "post", branch, "hi", "--json", "--as", "me")).To
		}
		rig.Equal(t, "a linked worktree", to("blog", "feature/x"), "draft-shell")

		long := strings.Repeat("long/", 40) + "name"
		git("draft", "checkout", "-q", "-b", long)
		git("draft", "update-ref", "CHERRY_PICK_HEAD", "HEAD")
		rig.Equal(t, "after a switch", to("blog", long), "draft-shell")
		git("draft", "update-ref", "-d", "CHERRY_PICK_HEAD")
		git("draft", "checkout", "-q", "--detach")
		w.Run("blog", "post", long, "hi").Fails(protocol.UnknownSession)

		var refs strings.Builder
		for i := range 5000 {
			fmt.Fprintf(&refs, "create refs/tags/v%d HEAD\n", i)
		}
		w.Exec(rig.Cmd{Dir: "blog", Program: "newer-git", Args: []string{"update-ref", "--stdin"}, Stdin: strings.NewReader(refs.String())}).OK()
		git("blog", "pack-refs")
		w.Run("blog", "join").OK()
		rig.Equal(t, "in a large table", to("draft", "main"), "blog-shell")
	}
}

func TestWithJujutsuAWorkspaceIsOneWorktreeOfItsRepository(t *testing.T) {
	t.Parallel()
	for _, layout := range []string{"--colocate", "--no-colocate"} {
		w := rig.New(t)
		w.FakeHelpers()
		w.Exec(rig.Cmd{Program: "jj", Args: []string{"git", "init", layout, "blog"}}).OK()
		w.Exec(rig.Cmd{Dir: "blog", Program: "jj", Args: []string{"workspace", "add", "../draft"}}).OK()
		w.Write("blog/src/file", "")
		w.Write("draft/src/file", "")
		w.Run("draft/src", "send", "blog", "hello").OK()
		rig.Equal(t, "the sender", rig.One[client.Message](w.Run("blog/src", "recv", "--json")).From, "draft-shell")
		rig.Equal(t, "from elsewhere", rig.One[client.Receipt](w.Run("api", "send", "blog/draft", "hi", "--json")).To, "blog/draft-shell")
		rig.Contains(t, w.Run("draft", "spawn", "fix", "--host", "claude").Fails(protocol.Usage), "is not one")
	}
}

func TestWithTmuxHelpersWorkWhereABareRepositoryMustBeNamed(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.FakeHelpers()
	w.Git(".", "clone", "-q", "--bare", "shop", "wiki.git")
	w.Git("wiki.git", "worktree", "add", "-q", "../trunk", "main")
	w.Git(".", "config", "--global", "safe.bareRepository", "explicit")
	for name, from := range map[string]string{"one": "trunk", "two": "wiki.git"} {
		w.Run(from, "spawn", name, "--host", "claude").OK()
		rig.Contains(t, w.Run(from, "dismiss", name).OK(), "removed")
		rig.Lacks(t, w.Git("trunk", "branch"), name)
	}
}
