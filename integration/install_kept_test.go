package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/internal/install"
	"github.com/relay/relay/protocol"
)

const (
	claudeState    = "home/.claude.json"
	claudeSettings = "home/.claude/settings.json"
	codexConfig    = "home/.codex/config.toml"
	codexHooks     = "home/.codex/hooks.json"
	geminiSettings = "home/.gemini/settings.json"
)

func replaceIn(w *rig.World, path, old, now string) {
	w.T.Helper()
	rig.Contains(w.T, w.Read(path), old)
	w.Write(path, strings.ReplaceAll(w.Read(path), old, now))
}

func isThere(w *rig.World, path string) bool {
	_, err := os.Lstat(w.Path(path))
	return err == nil
}

// putScript writes a shell script that can be run.
func putScript(w *rig.World, path, body string) {
	w.T.Helper()
	w.Write(path, "#!/bin/sh\n"+body+"\n")
	rig.Must(w.T, os.Chmod(w.Path(path), 0o700))
}

func TestCommandsThatAreWrittenForSeveralMachinesStayAsTheyAre(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	rig.Must(t, os.Symlink(rig.Bin, w.Path("home/bin")))
	for _, program := range []string{`\"$HOME/bin/relayctl\"`, `${HOME}/bin/relayctl`, `~/bin/relayctl`, `\"${GOBIN:-$HOME/bin}/relayctl\"`, `relayctl`} {
		w.Run("api", "install", "claude", "codex", "gemini").OK()
		replaceIn(w, codexHooks, rig.Bin+"/relayctl", program)
		replaceIn(w, geminiSettings, rig.Bin+"/relayctl", program)
		replaceIn(w, geminiSettings, rig.Bin, "$HOME/bin")
		replaceIn(w, claudeState, rig.Bin, "${HOME}/bin")
		replaceIn(w, claudeSettings, rig.Bin+"/", "")
		replaceIn(w, codexConfig, rig.Bin+"/", "")
		rig.Lacks(t, w.Run("api", "install").OK(), "updated")
		rig.Lacks(t, w.Run("api", "doctor").OK(), "incomplete")
		w.Run("api", "uninstall").OK()
		for _, path := range []string{claudeState, claudeSettings, codexConfig, codexHooks, geminiSettings} {
			rig.Lacks(t, w.Read(path), "relay")
		}
	}

	// Claude Code gives a hook with arguments to no shell, and Codex expands nothing in a server's command.
	w.Run("api", "install").OK()
	replaceIn(w, claudeSettings, rig.Bin, "$HOME/bin")
	replaceIn(w, codexConfig, rig.Bin, "$HOME/bin")
	rig.Contains(t, w.Run("api", "doctor").Out, claudeSettings+" is incomplete", codexConfig+" is incomplete")
}

func TestInstallLeavesOneHookForEachEventAndALongerCommandOfTheUsers(t *testing.T) {
	t.Parallel()
	const longer = "command -v relayctl >/dev/null && relayctl hook codex"
	w := rig.New(t)
	w.Write(codexHooks, `{"hooks":{
		"Stop":[{"hooks":[{"command":"/gone/relayctl hook codex"}]},{"hooks":[{"command":"relayctl hook codex"}]}],
		"Interrupt":[{"hooks":[{"command":"`+longer+`"}]}]}}`)
	w.Run("api", "install", "codex").OK()
	rig.Equal(t, "hooks", strings.Count(w.Read(codexHooks), "hook codex"), 7)
	rig.Lacks(t, w.Read(codexHooks), "/gone")
	rig.Contains(t, w.Run("api", "uninstall").OK(), "your own command for Interrupt still calls relayctl")
	rig.Equal(t, "hooks", strings.Count(w.Read(codexHooks), "hook codex"), 1)
	rig.Contains(t, w.Read(codexHooks), longer)
}

func TestUninstallKeepsThePlacesToWhichCodexTiesItsTrust(t *testing.T) {
	t.Parallel()
	const ours, mine = `{"command":"relayctl hook codex"}`, `{"command":"mine"}`
	w := rig.New(t)
	w.Write(codexHooks, `{"hooks":{"Stop":[{"hooks":[`+ours+`]},{"hooks":[`+mine+`]}],"Interrupt":[{"hooks":[`+ours+`,`+mine+`]}],`+
		`"SessionEnd":[{"hooks":[`+mine+`]},{"hooks":[`+ours+`]}]}}`)
	rig.Contains(t, w.Run("api", "uninstall").OK(), "an empty Interrupt hook")
	left := `{"hooks":{"Stop":[{},{"hooks":[` + mine + `]}],"Interrupt":[{"hooks":[{"command":""},` + mine + `]}],"SessionEnd":[{"hooks":[` + mine + `]}]}}`
	rig.Equal(t, "what is left", w.Read(codexHooks), left)
	w.Run("api", "install", "codex").OK()
	rig.Lacks(t, w.Read(codexHooks), "{}")

	w = rig.New(t)
	const group, hook = "[[hooks.Stop]]\n", "[[hooks.Stop.hooks]]\ncommand = "
	w.Write(codexConfig, group+hook+"'relayctl hook codex'\n"+group+hook+"'mine'\n")
	w.Run("api", "uninstall").OK()
	rig.Equal(t, "what is left", w.Read(codexConfig), group+group+hook+"'mine'\n")
}

func TestCodexsHooksGoIntoTheFileThatHasTheUsers(t *testing.T) {
	t.Parallel()
	for _, mine := range []string{
		"[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = 'command'\ncommand = 'beep' # mine\n",
		"[[hooks.Stop]]\nhooks = [{ type = 'command', command = 'beep' }]\n",
	} {
		w := rig.New(t)
		const trust = "\n[hooks.state.'x:stop:0:0']\ntrusted_hash = 'y'\n"
		w.Write(codexConfig, trust)
		w.Run("api", "install", "codex").OK()
		rig.Contains(t, w.Read(codexHooks), "hook codex")

		w.Write(codexConfig, mine+w.Read(codexConfig))
		rig.Contains(t, w.Run("api", "install", "codex").OK(), "trust relay's hooks")
		rig.Lacks(t, w.Read(codexHooks), "hook codex")
		rig.Equal(t, "hooks", strings.Count(w.Read(codexConfig), "hook codex"), 7)
		rig.Lacks(t, w.Run("api", "install", "codex").OK(), "updated")
		w.Run("api", "uninstall").OK()
		rig.Equal(t, "what is left", w.Read(codexConfig), mine+trust)
	}
}

func TestReadOnlySettingsStopAllOfAHostsInstallAndItsTextIsPrinted(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("store/settings.json", "{}\n")
	w.Write("home/.claude/other", "")
	rig.Must(t, os.Chmod(w.Path("store/settings.json"), 0o444))
	rig.Must(t, os.Symlink(w.Path("store/settings.json"), w.Path(claudeSettings)))
	for _, flags := range []string{"--dry-run=true", "--dry-run=false"} {
		r := w.Run("api", "install", "claude", flags)
		rig.Contains(t, r.Fails(protocol.Storage), w.Path(claudeSettings), "read-only")
		rig.Contains(t, r.Out, "add this to "+w.Path(claudeSettings), `"SessionStart"`)
		rig.Equal(t, "the settings", w.Read(claudeSettings), "{}\n")
		rig.Equal(t, "another file was written", isThere(w, claudeState) || isThere(w, claudeSettings+".relay-backup"), false)
	}

	r := w.Run("api", "install", "claude", "--json")
	r.Status = 0
	rig.Must(t, os.Remove(w.Path("store/settings.json")))
	w.Write("store/settings.json", rig.One[install.Report](r).ByHand[0].Add)
	rig.Must(t, os.Chmod(w.Path("store/settings.json"), 0o444))
	w.Run("api", "install", "claude").OK()
	rig.Lacks(t, w.Run("api", "doctor").OK(), "incomplete")

	r = w.Run("api", "uninstall")
	r.Fails(protocol.Storage)
	rig.Contains(t, r.Out, "make this change to "+w.Path(claudeSettings), `-    "SessionStart"`)
	rig.Contains(t, w.Read(claudeState), "relay")
}

func TestInstallTakesBackItsChangesWhenALaterOneFails(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write(codexConfig, "# mine\n")
	rig.Must(t, os.MkdirAll(w.Home.HostDir("codex"), 0o700)) // The last file cannot replace a folder.
	w.Run("api", "install", "codex").Fails(protocol.Storage)
	rig.Equal(t, "the settings", w.Read(codexConfig), "# mine\n")
	rig.Equal(t, "a file was left", isThere(w, codexHooks) || isThere(w, codexConfig+".relay-backup"), false)

	rig.Must(t, os.RemoveAll(w.Path("home/.codex")))
	w.Run("api", "install", "codex").Fails(protocol.Storage)
	rig.Equal(t, "a folder was left", isThere(w, "home/.codex"), false)
}

func TestAFileWithAnotherNameOrInALockedFolderIsWrittenInPlace(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write(claudeState, "{}")
	rig.Must(t, os.Link(w.Path(claudeState), w.Path("dotfile")))
	w.Write(geminiSettings, "{ }")
	rig.Must(t, os.Chmod(w.Path("home/.gemini"), 0o500))
	t.Cleanup(func() { _ = os.Chmod(w.Path("home/.gemini"), 0o700) })
	w.Run("api", "install", "claude", "gemini").OK()
	rig.Contains(t, w.Read("dotfile"), "relay")
	rig.Contains(t, w.Read(geminiSettings), "relay")
	rig.Contains(t, w.Run("api", "uninstall").OK(), w.Home.Backups("gemini"))
	rig.Equal(t, "the files", w.Read("dotfile")+w.Read(geminiSettings), "{}{ }")
}

func TestInstallWritesAShimAndNotTheVersionBehindIt(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	for _, program := range []string{"relay", "relayctl"} {
		putScript(w, "other/"+program, "echo "+program+" 0.0.1")
		putScript(w, "shims/"+program, `PATH=`+rig.Bin+`:$PATH exec `+program+` "$@"`)
	}
	w.Run("api", "install", "gemini").OK()
	path := "PATH=" + w.Path("other") + ":" + w.Path("shims") + ":/usr/bin:/bin"
	w.Exec(rig.Cmd{Program: w.Path("shims/relayctl"), Args: []string{"install", "gemini"}, Env: []string{path}}).OK()
	rig.Contains(t, w.Read(geminiSettings), w.Path("shims/relay")+`"`, w.Path("shims/relayctl")+" hook")
	rig.Lacks(t, w.Read(geminiSettings), rig.Bin)
}

func TestInstallFollowsEachHostsOwnHomeVariable(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Env = append(w.Env, "CLAUDE_CONFIG_DIR="+w.Path("a"), "CODEX_HOME="+w.Path("b"), "GEMINI_CLI_HOME="+w.Path("c"))
	w.Run("api", "install", "claude", "codex", "gemini").OK()
	for _, path := range []string{"a/.claude.json", "a/settings.json", "b/hooks.json", "c/.gemini/settings.json"} {
		rig.Contains(t, w.Read(path), rig.Bin)
	}
}

func TestATildeInAHomeVariableCountsOnlyWhereTheHostExpandsIt(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Env = append(w.Env, "PI_CODING_AGENT_DIR=~/pp", "QWEN_HOME=~", "COPILOT_HOME=~/cc")
	w.Run("api", "install", "pi", "qwen").OK()
	rig.Contains(t, w.Read("home/pp/extensions/relay.js"), rig.Bin)
	rig.Contains(t, w.Read("home/settings.json"), rig.Bin)
	rig.Contains(t, w.Run("api", "install", "copilot").Fails(protocol.Usage), "not an absolute path")
}

func TestADryRunShowsTheLinesThatChange(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write(codexConfig, "model = 'x'\n")
	shown := w.Run("api", "install", "codex", "--dry-run").OK()
	rig.Equal(t, "a file was written", isThere(w, codexHooks) || isThere(w, string(w.Home)), false)
	w.Run("api", "install", "codex").OK()
	for line := range strings.Lines(strings.TrimPrefix(w.Read(codexConfig), "model = 'x'\n") + w.Read(codexHooks)) {
		rig.Contains(t, shown, "    +"+line)
	}
	rig.Contains(t, w.Run("api", "uninstall", "--dry-run").OK(), "    -[mcp_servers.relay]\n")
}

func TestUninstallGivesBackEmptyListsAndFilesAsTheyWere(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	before := map[string]string{
		claudeState:    `{"mcpServers": { }}`,
		claudeSettings: `{"hooks":{"Stop":[]},"permissions":{"allow":[]}}`,
		codexConfig:    "model = 'no line end'",
		geminiSettings: "",
	}
	for path, text := range before {
		w.Write(path, text)
	}
	w.Run("api", "install").OK()
	w.Run("api", "uninstall").OK()
	for path, text := range before {
		rig.Equal(t, path+" is there", isThere(w, path), true)
		rig.Equal(t, path, w.Read(path), text)
	}
	rig.Equal(t, "a file that install made is there", isThere(w, codexHooks), false)
}

func TestUninstallKeepsTheUsersEmptyListsInAFileThatHasChanged(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	before := map[string]string{
		claudeState:                     `{"a":1,"mcpServers":null}`,
		claudeSettings:                  `{"a":1,"hooks":{"Stop":[ ]},"permissions":{}}`,
		codexHooks:                      `{"a":1}`,
		"home/.qwen/settings.json":      "{\n  \"a\":1,\n  \"hooks\": {}\n}\n",
		"home/.copilot/mcp-config.json": "\ufeff{\n  \"mcpServers\": {\n  },\n  \"a\":1\n}\n",
	}
	for path, text := range before {
		w.Write(path, text)
	}
	w.Run("api", "install").OK()
	for path := range before {
		replaceIn(w, path, `"a":1`, `"a":2`)
	}
	w.Run("api", "uninstall").OK()
	for path, text := range before {
		rig.Equal(t, path, w.Read(path), strings.Replace(text, `"a":1`, `"a":2`, 1))
	}
}

func TestUninstallRemovesTheFoldersThatInstallMadeAndNoOthers(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	rig.Must(t, os.MkdirAll(w.Path("home/.qwen"), 0o700))
	w.Run("api", append([]string{"install"}, known.Names()...)...).OK()
	w.Write("home/.pi/agent/auth.json", "{}")
	for _, name := range known.Names() {
		w.Run("api", "uninstall", name).OK()
	}
	left, err := filepath.Glob(w.Path("home/*"))
	rig.Must(t, err)
	rig.Equal(t, "what is left", strings.ReplaceAll(strings.Join(left, " "), w.Path("home")+"/", ""), ".gitconfig .pi .qwen .relay")
	rig.Equal(t, "pi's folder for extensions is there", isThere(w, "home/.pi/agent/extensions"), false)
	rig.Lacks(t, w.Run("api", "doctor").OK(), "Kilo")
}

func TestUninstallSaysWhatRemainsAndKeepsTheFirstBackup(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write(geminiSettings, `{"first":1}`)
	w.Run("api", "install", "claude", "gemini").OK()
	replaceIn(w, geminiSettings, rig.Bin, "/gone")
	w.Run("api", "install", "gemini").OK()
	w.Run("api", "join").OK()
	out := w.Run("api", "uninstall", "gemini").OK()
	rig.Contains(t, out, "rm "+w.Path(geminiSettings)+".relay-backup")
	rig.Lacks(t, out, "relayctl stop")
	rig.Equal(t, "the backup", w.Read(geminiSettings+".relay-backup"), `{"first":1}`)

	rig.Contains(t, w.Run("api", "uninstall").OK(), "relayctl stop", "rm -r "+string(w.Home), rig.Bin+"/relayctl")
	w.Run("api", "stop").OK()
	rig.Lacks(t, w.Run("api", "uninstall").OK(), "relayctl stop")
	_, running := w.Broker()
	rig.Equal(t, "uninstall started a broker", running, false)
}

func TestInstallEndsWithWhatIsLeftToDoAndNothingElse(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	_, ending, _ := strings.Cut(w.Run("api", "install", "claude", "codex", "gemini").OK(), "\nLeft to do:\n")
	want := `^  - restart any Claude Code, Codex or Gemini CLI that is open\n  - when Codex next starts, trust .*\n$`
	if !regexp.MustCompile(want).MatchString(ending) {
		t.Errorf("it ends with:\n%s", ending)
	}
	rig.Lacks(t, w.Run("api", "install").OK(), "Left to do")
	w.Write(claudeSettings, `{"skipDangerousModePermissionPrompt": true} // mine`+"\n")
	rig.Contains(t, w.Run("api", "install").OK(), "crossSessionInbound", "a comment or a trailing comma")
}
