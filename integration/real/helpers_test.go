//go:build agents

package real

import (
	"os"
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/internal/hosts/claude"
	"github.com/relay/relay/protocol"
)

// The profiles of docs/helpers.md.
const (
	claudeCommits = `[helpers.claude-commits]
host = "claude"
args = ["--permission-mode", "manual", "--allowedTools", "Edit(./**)", "Bash(git add *)", "Bash(git commit *)"]`
	codexCommits = `[helpers.codex-commits]
host = "codex"
args = [
  "--sandbox", "workspace-write",
  "--add-dir", "{git_dir}", "--add-dir", "{git_common_dir}/objects",
  "--add-dir", "{git_common_dir}/refs/heads", "--add-dir", "{git_common_dir}/logs/refs/heads",
]`
)

// helperScreen returns what the one helper's terminal shows.
func (s *stage) helperScreen() string {
	return s.tmux("-S", s.Home.TmuxSocket(), "capture-pane", "-p").Out
}

// commitsUnattended starts a helper with a profile, which commits for its prompt and is then woken by a second question.
func (s *stage) commitsUnattended(profile string, edit step) {
	s.T.Cleanup(func() {
		if s.T.Failed() {
			s.T.Log(s.helperScreen())
		}
	})
	s.Git("shop", "config", "user.name", "Test")
	s.Git("shop", "config", "user.email", "test@example.com")
	s.model.on("aide", "write it down", edit, shell(`git add notes.txt && git commit -m "Add notes"`), say("Committed."))
	s.model.on("aide", "anything else", say("Nothing else."))
	s.Run("shop", "spawn", "aide", "--profile", profile, "--model", "chosen-model", "write it down").OK()
	rig.Contains(s.T, s.Run("shop", "recv", "--wait").OK(), "in reply to m1", "  | Committed.")
	rig.Contains(s.T, s.Git("shop", "log", "-1", "--name-only", "aide"), "Add notes", "notes.txt")
	rig.Contains(s.T, s.Run("shop", "ask", "aide", "--new-chain", "anything else?").OK(), "Nothing else.")
	for _, r := range s.model.received() {
		if r.folder == "aide" {
			rig.Contains(s.T, r.body, `"model":"chosen-model"`)
		}
	}
}

func TestAClaudeHelperCommitsUnattendedAndItsParentHearsOfAnyPrompt(t *testing.T) {
	isolate(t, func(s *stage) {
		s.Configure(claudeCommits)
		s.install()
		s.commitsUnattended("claude-commits", write(s.Path("aide/notes.txt")))

		s.model.on("aide", "go further", write(s.Path("web/notes.txt")))
		s.Run("shop", "send", "aide", "--new-chain", "go further").OK()
		rig.Contains(t, s.Run("shop", "recv", "--wait").OK(), "aide needs input", "relayctl attach aide")
		rig.Contains(t, s.Run("shop", "inbox").OK(), "permission to use Write")
	})
}

func TestACodexHelperCommitsUnattendedAndCannotChangeTheRepositorysHooks(t *testing.T) {
	isolate(t, func(s *stage) {
		s.Configure(codexCommits)
		s.install()
		s.open(protocol.Codex, "web") // Its user has opened this host before, and trusted the hooks.
		s.commitsUnattended("codex-commits", shell("echo written >notes.txt; touch ../shop/.git/hooks/mine"))
		s.result("aide", "hooks/mine': Read-only file system")

		rig.Contains(t, s.Run("shop", "spawn", "plain", "--host", "codex").Err, "does not let a helper commit")
	})
}

func TestACodexHelperThatStartsTheDaemonLeavesNoneOfItsProfilesVariablesThere(t *testing.T) {
	isolate(t, func(s *stage) {
		s.Configure("[helpers.keyed]", `host = "codex"`, `env = { MINE = "a secret" }`, `setup = 'echo "$MINE" >set-up'`)
		s.install()
		s.Run("shop", "spawn", "aide", "--profile", "keyed").Fails(protocol.AtDialog) // Its hooks need review.
		rig.Equal(t, "what the set-up wrote", s.Read("aide/set-up"), "a secret\n")
		s.model.on("web", "look around", shell("env | grep -e ^MINE= -e ^RELAY_HELPER="))
		s.open(protocol.Codex, "web").prompt("look around")
		rig.Lacks(t, s.result("web", "RELAY_HELPER="+s.Path("aide")), "a secret")
	})
}

func TestTheProfilesAreThoseOfTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/helpers.md")
	rig.Must(t, err)
	rig.Contains(t, string(manual), claudeCommits, codexCommits)
}

func TestSpawnSaysWhatEachHostWaitsFor(t *testing.T) {
	isolate(t, func(s *stage) {
		s.Configure("[helpers.unasked]", `host = "claude"`, `args = ["--dangerously-skip-permissions"]`)
		s.install()
		rig.Contains(t, s.Run("shop", "spawn", "unasked", "--profile", "unasked").Fails(protocol.AtDialog), "its prompts off")
		s.Repo("new/untrusted")
		for _, host := range []string{"claude", "codex"} {
			rig.Contains(t, s.Run("new/untrusted", "spawn", "by-"+host, "--host", host).Fails(protocol.AtDialog), "trust its folder")
		}
		rig.Contains(t, s.Run("shop", "spawn", "hooks", "--host", "codex").Fails(protocol.AtDialog), "review of its hooks")
		rig.Equal(t, "helpers in the inbox", strings.Count(s.Run("shop", "inbox").OK(), "is waiting for input"), 4)
	})
}

// spawn watches for these words only for a moment after the agent has registered, which a loaded machine
// can miss. So this test waits for them, and a fake host tests what spawn makes of them.
func TestClaudeShowsThatItIsLoggedOutInTheWordsThatSpawnKnows(t *testing.T) {
	isolate(t, func(s *stage) {
		s.install()
		s.setenv("ANTHROPIC_API_KEY=")
		api := s.open(protocol.Claude, "api")
		s.Run("shop", "send", "api", "help").OK()
		s.until("it shows that it is logged out", func() bool { return claude.Host.Helper.ShowsLoggedOut(api.screen()) })
	}, protocol.Claude)
}
