package integration

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

var usersSettings = map[string]string{
	"home/.claude.json": `{"numStartups":12345678901234567890,"mcpServers":{"db":{"command":"db"}}}`,
	"home/.claude/settings.json": `{
    "model": "opus",
    "permissions": { "allow": ["Bash(ls)"] },
    "hooks": {
        "Stop": [
            { "hooks": [{ "type": "command", "command": "say done && relayctl post api <x" }] }
        ]
    }
}
`,
	"home/.codex/config.toml": "# mine\nmodel = \"x\" # the best\nnote = \"\"\"\n[mcp_servers.relay]\n\"\"\"\n\n[mcp_servers.db]\ncommand = \"db\"\n",
	"home/.codex/hooks.json":  "{\n\t\"hooks\": {\n\t\t\"Stop\": [\n\t\t\t{\"hooks\": [{\"type\": \"command\", \"command\": \"beep\"}]}\n\t\t]\n\t}\n}",
	"home/.gemini/settings.json": `// Zürich
{
  "ui": {"theme": "dark"}, /* so */
  "zebra": 1 // last
}
`,
}

func TestInstallCanBeRepeatedAndUninstallRestoresEveryByte(t *testing.T) {
	t.Parallel()
	for name, save := range map[string]func(string) string{
		"plain":        func(s string) string { return s },
		"from Windows": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.New(t)
			for path, text := range usersSettings {
				w.Write(path, save(text))
			}
			rig.Must(t, os.Rename(w.Path("home/.gemini/settings.json"), w.Path("dotfile")))
			rig.Must(t, os.Symlink(w.Path("dotfile"), w.Path("home/.gemini/settings.json")))
			unchanged := func() {
				for path, text := range usersSettings {
					rig.Equal(t, path, w.Read(path), save(text))
				}
			}
			rig.Contains(t, w.Run("api", "install", "--dry-run").OK(), "would update "+w.Path("home/.claude.json"))
			unchanged()

			rig.Contains(t, w.Run("api", "install").OK(), "restart any Claude Code", "trust relay's hooks", "Gemini CLI:")
			installed := map[string]string{}
			for path, text := range usersSettings {
				installed[path] = w.Read(path)
				rig.Contains(t, installed[path], rig.Bin+"/relay")
				rig.Equal(t, "the backup", w.Read(path+".relay-backup"), save(text))
			}
			rig.Equal(t, "valid JSON", json.Valid([]byte(strings.TrimPrefix(installed["home/.claude/settings.json"], "\ufeff"))), true)
			rig.Lacks(t, installed["home/.claude/settings.json"], "crossSessionInbound")
			rig.Contains(t, w.Read("dotfile"), `"zebra": 1, // last`, "AfterTool")
			rig.Lacks(t, w.Run("api", "install").OK(), "updated")
			for path, text := range installed {
				rig.Equal(t, path, w.Read(path), text)
			}

			w.Run("api", "uninstall").OK()
			unchanged()
			rig.Lacks(t, w.Run("api", "uninstall").OK(), "updated")
		})
	}
}

func TestSettingsThatCannotBeMergedAreLeftAloneWithAnError(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ path, text, cause string }{
		{"home/.claude/settings.json", `{"hooks": {`, "not valid JSON"},
		{"home/.claude/settings.json", `{"hooks": []}`, `"hooks"`},
		{"home/.claude/settings.json", "\xff\xfe{\x00}\x00", "UTF-8"},
		{"home/.claude.json", `{"mcpServers":{"relay":{"command":"npx"}}}`, "another program"},
		{"home/.codex/config.toml", "model = \n", "line 1"},
		{"home/.codex/config.toml", "mcp_servers = { db = { command = \"db\" } }\n", "inline"},
	} {
		w := rig.New(t)
		w.Write(c.path, c.text)
		r := w.Run("api", "install", "gemini", strings.TrimSuffix(strings.Split(c.path, "/")[1][1:], ".json"))
		rig.Contains(t, r.Fails(protocol.Usage), w.Path(c.path), c.cause)
		rig.Equal(t, c.path, w.Read(c.path), c.text)
		rig.Lacks(t, w.Read("home/.claude.json")+w.Read("home/.codex/hooks.json"), rig.Bin)
		rig.Contains(t, w.Read("home/.gemini/settings.json"), rig.Bin)
	}
}

func TestInstalledCommandsWorkFromOddPathsAndFollowAMove(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("api", "install", "codex").OK()
	w.Write("home/.codex/config.toml", w.Read("home/.codex/config.toml")+"startup_timeout_sec = 30\n")
	bin := w.Path(`it's "my" $(bin) 名`)
	rig.Must(t, os.Mkdir(bin, 0o700))
	rig.Must(t, exec.Command("cp", filepath.Join(rig.Bin, "relay"), filepath.Join(rig.Bin, "relayctl"), bin).Run())
	home := w.Path("relay's home")
	moved := rig.Cmd{Program: bin + "/relayctl", Dir: "api", Args: []string{"install", "codex"}, Env: []string{"RELAY_HOME=" + home}}
	w.Exec(moved).OK()
	rig.Contains(t, w.Read("home/.codex/config.toml"), `"--home","`+home+`"]`, "startup_timeout_sec = 30")
	var file struct {
		Hooks struct {
			SessionStart []struct{ Hooks []struct{ Command string } }
		}
	}
	rig.Must(t, json.Unmarshal([]byte(w.Read("home/.codex/hooks.json")), &file))
	rig.Equal(t, "hooks", len(file.Hooks.SessionStart), 1)
	w.Exec(rig.Cmd{Args: []string{"restart"}, Env: moved.Env}).OK()
	a := w.Host(protocol.Codex, "web")
	a.Shell(a.Event("SessionStart"), "sh", "-c", file.Hooks.SessionStart[0].Hooks[0].Command).OK()
	w.MoveHome(home)
	rig.Equal(t, "its hooks report", w.Session("web").Hooks, true)
	w.Run("api", "uninstall").OK()
	rig.Equal(t, "what is left", w.Read("home/.codex/config.toml")+w.Read("home/.codex/hooks.json"), "{}\n")
}
