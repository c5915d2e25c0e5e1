package integration

import (
	"os"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestTheSenderIsRightFromAnywhereInAWorktree(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("api/src/deep/file", "")
	rig.Must(t, os.Symlink(w.Path("api/src"), w.Path("shortcut")))
	w.Repo("library")
	w.Git("api", "submodule", "--quiet", "add", w.Path("library"), "vendor/library")
	w.Git("shop", "worktree", "add", "-q", "-b", "spaces", "../my café")
	w.Git("shop", "worktree", "add", "-q", "-b", "twin", "../elsewhere/api")
	w.Write("scripts/file", "")
	w.Run("web", "join").OK()
	for _, c := range []struct{ dir, want string }{
		{"shop", "shop-shell"}, {"api", "api-shell"}, {"api/src/deep", "api-shell"}, {"shortcut/deep", "api-shell"},
		{"api/vendor/library", "api-shell"}, {"shop/.git/hooks", "shop-shell"}, {"my café", "my-café-shell"},
		{"elsewhere/api", "api-shell-2"}, {"scripts", "scripts-shell"}, {"library", "library/library-shell"},
	} {
		w.Run(c.dir, "send", "shop/web", "hello").OK()
		m := rig.One[client.Message](w.Run("web", "recv", "--json"))
		rig.Equal(t, "the sender in "+c.dir, m.From, c.want)
		w.Run("web", "send", m.From, "the frame's address works", "--new-chain").OK()
		rig.Contains(t, w.Run(c.dir, "recv").OK(), "address works")
		w.Run("web", "resume", m.From).OK()
	}
	rig.Contains(t, w.Run("web", "send", "api", "which?").Fails(protocol.Ambiguous), "api-shell", "api-shell-2")
}

func TestAddressesAcrossRepositories(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Repo("other/blog", "api")
	w.Git(".", "clone", "-q", "--bare", "shop", "bare/wiki/.bare")
	w.Git("bare/wiki/.bare", "worktree", "add", "-q", "../trunk")
	for _, dir := range []string{"api", "other/api", "bare/wiki/trunk"} {
		w.Run(dir, "join").OK()
	}
	to := func(dir, address string) string {
		return rig.One[client.Receipt](w.Run(dir, "post", address, "hi", "--json")).To
	}
	rig.Equal(t, "own repository first", to("web", "api"), "api-shell")
	rig.Equal(t, "qualified", to("web", "blog/api"), "blog/api-shell")
	rig.Equal(t, "bare layout", to("web", "wiki/trunk"), "wiki/trunk-shell")
	rig.Equal(t, "unique, from outside", to("home", "trunk-shell"), "wiki/trunk-shell")
	rig.Contains(t, w.Run("home", "send", "api-shell", "hi").Fails(protocol.Ambiguous), "shop/api-shell", "blog/api-shell")
	rig.Contains(t, w.Run("web", "send", "trunk-shell", "hi").Fails(protocol.UnknownSession), "wiki/trunk-shell")

	reader := w.Start("other/blog", "recv", "--wait")
	w.UntilState("blog/blog-shell", protocol.Listening)
	rig.Equal(t, "a repository's only live session", to("web", "blog"), "blog/blog-shell")
	reader.Wait().OK()

	// A second clone has the same name, and still each session has an address.
	w.Repo("again/blog", "api")
	w.Run("again/api", "send", "shop/web", "from the clone").OK()
	w.Run("web", "send", "blog/api", "hi").Fails(protocol.Ambiguous)
	w.Run("web", "send", rig.One[client.Message](w.Run("web", "recv", "--json")).From, "found you").OK()
	rig.Contains(t, w.Run("again/api", "recv").OK(), "found you")
}

func TestAWorktreeKeepsItsSessionsWhenItMoves(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	w.Run("api", "post", "web", "one").OK()
	w.Git("shop", "worktree", "move", "../web", "../site")
	w.Git("site", "switch", "-q", "-c", "redesign")
	w.Run("api", "post", "site", "two").OK()
	w.Run("api", "post", "redesign", "three").OK()
	rig.Must(t, os.Rename(w.Path("site"), w.Path("by-hand")))
	w.Run("by-hand", "join").OK()
	w.Run("api", "restart").OK()
	w.Run("api", "post", "web-shell", "four").OK()
	rig.Equal(t, "mail", rig.One[client.Message](w.Run("by-hand", "recv", "--json")).Text, "one\ntwo\nthree\nfour")
}

func TestARemovedWorktreesMailPassesToNobody(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	w.Run("api", "send", "web", "for the old one").OK()
	w.Git("shop", "worktree", "remove", "../web")
	w.Run("home", "send", "shop/web-shell", "anyone?").Fails(protocol.UnknownSession)
	w.Run("api", "send", "web", "anyone?").Fails(protocol.UnknownSession)
	w.Git("shop", "worktree", "add", "-q", "../web")
	rig.Equal(t, "the name is free again", rig.One[client.Session](w.Run("web", "join", "--json")).Name, "web-shell")
	rig.Equal(t, "the new one's mail", w.Run("web", "recv").OK(), "")
	w.Run("api", "send", "web", "for the new one").OK()
	rig.Contains(t, w.Run("api", "queues").OK(), "its worktree was removed")
}

func TestARunningReaderStaysInItsSessionWhenItsFolderGoesOrMoves(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("web/build/file", "")
	w.Run("web", "join").OK()
	w.Run("api", "send", "web", "first").OK()
	reader := w.Start("web/build", "recv", "--follow")
	untilMessage(w, "m1", envelope.Delivered)
	rig.Must(t, os.RemoveAll(w.Path("web/build")))
	w.Git("shop", "worktree", "move", "../web", "../old")
	w.Git("shop", "worktree", "add", "-q", "-b", "new", "../web")
	w.Run("web", "join").OK()
	w.Run("api", "restart").OK()
	w.Run("api", "send", "new", "for the new").OK()
	w.Run("api", "send", "old", "for the old", "--until-read").OK()
	rig.Contains(t, w.Run("web", "recv").OK(), "for the new")
	rig.Lacks(t, reader.Printed(), "for the new")
}

func TestAPlainFolderKeepsItsMailWhenItBecomesARepository(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("plain/file", "")
	w.Run("plain", "join").OK()
	w.Run("api", "send", "plain-shell", "hello").OK()
	w.Git("plain", "init", "-q")
	rig.Contains(t, w.Run("plain", "recv").OK(), "hello")
}

func TestOneKeyAndOneSpellingInTwoRepositoriesAreTwoMessages(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Repo("blog")
	for _, repo := range []string{"shop", "blog"} {
		w.Run(repo, "join").OK()
		w.Run(repo, "send", "--as", "ci", "main", "--key", "build-1", "built").OK()
		rig.Contains(t, w.Run(repo, "recv").OK(), "built")
	}
}

func TestAnAskerIsReleasedWhenTheWorktreeIsRemoved(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	asker := w.Start("api", "ask", "web", "still there?")
	w.Until("it waits", func() bool { return len(w.Session("api-shell").WaitingOn) > 0 })
	w.Git("shop", "worktree", "remove", "../web")
	asker.Wait().Fails(protocol.Gone)
}

func TestABranchIsAnAddressDuringARebaseOrABisectAndBehindALink(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Git("api", "checkout", "-q", "-b", "feature/x")
	for range 3 {
		w.Git("api", "commit", "-q", "--allow-empty", "-m", "more")
	}
	w.Run("api", "join").OK()
	reaches := func(branch string) {
		t.Helper()
		rig.Equal(t, "the recipient", rig.One[client.Receipt](w.Run("web", "post", branch, "hi", "--json")).To, "api-shell")
	}
	w.Git("api", "-c", "sequence.editor=echo break >", "rebase", "-i", "HEAD~")
	reaches("feature/x")
	w.Git("api", "rebase", "--abort")
	w.Git("api", "bisect", "start", "HEAD", "HEAD~3")
	reaches("feature/x")
	w.Git("api", "bisect", "reset")
	w.Git("api", "checkout", "-q", "--detach")
	w.Run("web", "post", "feature/x", "hi").Fails(protocol.UnknownSession)
	w.Git("api", "-c", "core.preferSymlinkRefs=true", "checkout", "-q", "-b", "feature/y")
	reaches("feature/y")
}
