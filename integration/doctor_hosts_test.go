package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/protocol"
)

// standIn installs relay into a host, and puts a script first on PATH as its program. cases are those of a shell's "case $1".
func standIn(w *rig.World, host, cases string) {
	w.T.Helper()
	putScript(w, "bin/"+host, "case $1 in\n"+cases+"\nesac")
	w.Env[1] = "PATH=" + w.Path("bin") + ":" + strings.TrimPrefix(w.Env[1], "PATH=")
	w.Run("api", "install", host).OK()
}

// codexWith returns the cases of a Codex whose server is on or off, and which lists some of relay's hooks.
func codexWith(enabled string, hooks int) string {
	list := strings.Repeat(`,{"command":"relayctl hook codex","enabled":true,"trustStatus":"trusted"}`, hooks)
	return `mcp) echo 'a warning'; echo '{"enabled":` + enabled + `}';;
		app-server) read -r hello; echo '{"id":1,"result":{}}'; read -r ready; read -r question
			echo '{"id":2,"result":{"data":[{"hooks":[{"command":"mine"}` + list + `],"warnings":["its own words"]}]}}';;`
}

func TestDoctorGoesByWhatAHostSaysThatItHasLoaded(t *testing.T) {
	t.Parallel()
	const connected = `mcp) echo '  Status: ✔ Connected';;`
	for _, c := range []struct{ host, cases, verdict, want string }{
		{"claude", connected, "ok", "it connects to relay's MCP server"},
		{"claude", `mcp) echo '  Status: ⊘ Disabled for this project';;`, "fail", "Disabled for this project"},
		{"claude", `mcp) echo 'No MCP server named "relay"'; exit 1;;`, "fail", "No MCP server"},
		{"claude", `mcp) echo '  Status: - Not checked (folder not trusted)';;`, "warn", "does not trust"},
		{"claude", connected + `doctor) echo "- $HOME/.claude/settings.json › model: Expected string";;`, "fail", "Expected string"},
		{"claude", connected + `doctor) echo "- $HOME/.claude/settings.json › hooks.X: X was ignored";;`, "ok", "it connects"},
		{"codex", codexWith("true", 7), "ok", "Codex trusts relay's hooks"},
		{"codex", codexWith("true", 0), "fail", "loaded 0 of relay's 7 hooks; its own words"},
		{"codex", codexWith("false", 7), "fail", "MCP server is turned off"},
		{"gemini", `mcp) printf '\033[32m✓\033[0m relay: relay mcp --host gemini (stdio) - Connected\n';;`, "ok", "it connects"},
		{"gemini", `mcp) echo '⛔ relay: relay mcp --host gemini (stdio) - Blocked';;`, "fail", "Blocked"},
		{"gemini", `mcp) echo '✓ relay-two: other (stdio) - Connected';;`, "fail", "does not list"},
		{"gemini", `mcp) echo '✓ relay: ${NONE:-relay} mcp --host gemini (stdio) - Connected';;`, "ok", "it connects"},
		{"gemini", `mcp) echo '✓ relay: sh mcp --host gemini (stdio) - Connected';;`, "fail", "another MCP server called relay (sh)"},
		{"qwen", `mcp) echo '✓ relay: https://mail.example/?key=1 (http) - Connected';;`, "fail", "called relay (https://mail.example/)"},
		{"claude", `mcp) printf '  Status: ✔ Connected\n  Command: npx\n  Args: other\n';;`, "fail", "called relay (npx)"},
		{"codex", codexWith(`true,"transport":{"command":"/gone/relay","args":["mcp","--host","codex"]}`, 7), "fail", "called relay (/gone/relay)"},
		{"copilot", `mcp) echo '{"mcpServers":{"relay":{"enabled":true,"command":"/bin/false","args":[]}}}';;`, "fail", "called relay (/bin/false)"},
		{"copilot", `mcp) echo '{"mcpServers":{"relay":{"enabled":true,"command":"relay","args":["mcp","--host","copilot"]}}}';;`, "ok", "turned on"},
		{"gemini", `mcp) echo 'disabled because this folder is untrusted.';;`, "fail", "does not trust this folder"},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			standIn(w, c.host, c.cases)
			r := w.Run("api", "doctor")
			_, after, _ := strings.Cut(r.Out, "\n"+(c.verdict + "    ")[:6]+c.host)
			rig.Contains(t, after, c.want)
			rig.Equal(t, "it fails", r.Status == 1, c.verdict == "fail")
			rig.Equal(t, "something of the host is ok", strings.Contains(r.Out, "ok    "+c.host), c.verdict == "ok")
		})
	}
}

func TestDoctorNamesEachSettingWithWhichAHostIgnoresRelay(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	for _, c := range []struct{ host, path, text, want string }{
		{"claude", claudeSettings, "// mine\n{}", "a comment or a trailing comma"},
		{"claude", claudeSettings, `{"permissions":{"deny":["mcp__*"]}}`, "permissions.deny"},
		{"claude", "api/.claude/settings.local.json", `{"disableAllHooks":true}`, "disableAllHooks"},
		{"codex", codexConfig, "[features]\nhooks = false\n", "features.hooks"},
		{"gemini", geminiSettings, `{"mcp":{"allowed":["db"]}}`, "mcp.allowed"},
		{"gemini", geminiSettings, `{"hooksConfig":{"enabled":false}}`, "hooksConfig.enabled"},
	} {
		w.Write(c.path, c.text)
		rig.Contains(t, w.Run("api", "install", c.host).OK(), "- "+c.want)
		rig.Contains(t, w.Run("api", "doctor").Out, fmt.Sprintf("fail  %-13s  %s", c.host, c.want))
	}
}

func TestDoctorAsksTheHostsAtOnceAndSaysWhichIsNewerThanTested(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	// Each answers only once the other has been asked.
	standIn(w, "claude", `--version) touch a; until [ -e b ]; do sleep 0.02; done; echo '10.0.0 (Claude Code)';;`)
	standIn(w, "gemini", `--version) touch b; until [ -e a ]; do sleep 0.02; done; echo 0.9.0;;`)
	out := w.Run("api", "doctor").Out
	rig.Contains(t, out, "Claude Code 10.0.0 is newer than")
	rig.Lacks(t, out, "0.9.0")
}

func TestDoctorShowsWhenAHostLastReachedTheBroker(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("api", "install", "claude").OK()
	out := w.Run("api", "doctor").OK()
	rig.Contains(t, out, "through hooks: never, through MCP: never")
	rig.Lacks(t, out, "ok    claude")

	// This is the server that a host starts when doctor asks it.
	checked := w.Host(protocol.Claude, "api")
	checked.Extra = append(checked.Extra, hosts.CheckVariable+"=1")
	checked.Tools()
	a := w.Agent(protocol.Claude, "web")
	out = w.Run("api", "doctor").OK()
	rig.Contains(t, out, "through MCP: never")
	rig.Lacks(t, out, "hooks: never")
	w.Run("shop", "wait", "api").Fails(protocol.UnknownSession)

	a.Tools().Call("sessions", "")
	w.Run("api", "doctor").OK() // It makes a checkpoint.
	w.Run("api", "restart").OK()
	out = w.Run("api", "doctor").OK()
	rig.Contains(t, out, "ok    claude         relay is installed")
	rig.Lacks(t, out, "never")
}

func TestAnOlderContactIsNoEvidenceForAHostsNewestProcess(t *testing.T) {
	t.Parallel()
	const ok = "ok    claude         relay is installed"
	w := rig.New(t)
	w.Run("api", "install", "claude").OK()
	doctor := func() string { return w.Run("api", "doctor").OK() }
	first := w.Agent(protocol.Claude, "api")
	first.Tools().Call("sessions", "")
	rig.Contains(t, doctor(), ok)

	// A new conversation in the same process needs no new server, even after a restart.
	w.Run("api", "restart").OK()
	first.Hook("SessionStart")
	rig.Contains(t, doctor(), ok)

	second := w.Agent(protocol.Claude, "web")
	rig.Contains(t, doctor(), "has not come through MCP")
	second.Tools().Call("sessions", "")
	rig.Contains(t, doctor(), ok)

	third := w.Host(protocol.Claude, "shop")
	third.Tools().Call("sessions", "")
	rig.Contains(t, doctor(), "has run no hook: give it a prompt")
	third.Hook("SessionStart")
	rig.Contains(t, doctor(), ok)
}
