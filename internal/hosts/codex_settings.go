package hosts

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/relay/relay/internal/hosts/codexd"
)

type codexConfig struct {
	Sandbox   string `toml:"sandbox_mode"`
	Workspace struct {
		Network bool `toml:"network_access"`
	} `toml:"sandbox_workspace_write"`
	Servers map[string]struct {
		Enabled *bool `toml:"enabled"`
	} `toml:"mcp_servers"`
	Hooks struct {
		State map[string]struct {
			Hash    string `toml:"trusted_hash"`
			Enabled *bool  `toml:"enabled"`
		} `toml:"state"`
	} `toml:"hooks"`
}

func readCodexConfig() (config codexConfig) {
	raw, _ := os.ReadFile(filepath.Join(codexDir(), "config.toml"))
	_ = toml.Unmarshal(raw, &config) // Unreadable is unset.
	return config
}

func codexSandboxed() bool {
	config := readCodexConfig()
	return config.Sandbox == "read-only" || config.Sandbox != "danger-full-access" && !config.Workspace.Network
}

// HookTrust is what is known of Codex's trust in relay's hooks.
type HookTrust struct {
	// Skipped counts the hooks that are not trusted, or are turned off.
	Skipped int
	// Confirmed is set when the daemon said so. Its settings do not show whether
	// a hook has changed since it was trusted.
	Confirmed bool
}

// CodexHookTrust asks Codex's daemon about relay's hooks, or if none answers reads its settings.
func CodexHookTrust(ctx context.Context) HookTrust {
	if running, err := codexRunsHooks(ctx); err == nil {
		return HookTrust{Skipped: max(0, len(codex.Events)-running), Confirmed: true}
	}
	return HookTrust{Skipped: max(0, len(codex.Events)-codexRecordsHooks())}
}

func isCodexHook(command string) bool {
	return strings.Contains(command, "relayctl") && strings.Contains(command, " hook codex")
}

func codexRunsHooks(ctx context.Context) (count int, err error) {
	d, _, err := dialCodex(ctx, CodexInbox(codexDir()))
	if err != nil {
		return 0, err
	}
	defer d.Close()
	type query struct {
		Dirs []string `json:"cwds"`
	}
	list, err := codexd.Call[struct {
		Dirs []struct {
			Hooks []struct {
				Command string `json:"command"`
				Enabled bool   `json:"enabled"`
				Trust   string `json:"trustStatus"`
			} `json:"hooks"`
		} `json:"data"`
	}](ctx, d, "hooks/list", query{[]string{codexDir()}})
	for _, dir := range list.Dirs {
		for _, hook := range dir.Hooks {
			if isCodexHook(hook.Command) && hook.Enabled && (hook.Trust == "trusted" || hook.Trust == "managed") {
				count++
			}
		}
	}
	return count, err
}

// codexRecordsHooks counts the hooks whose trust is on record. A record's key is the hook's place in its file.
func codexRecordsHooks() (count int) {
	var file struct {
		Events map[string][]struct {
			Hooks []struct {
				Command string `json:"command"`
			} `json:"hooks"`
		} `json:"hooks"`
	}
	dir, _ := filepath.EvalSymlinks(codexDir())
	_ = readSettings(filepath.Join(dir, "hooks.json"), &file) // Unreadable is unset.
	records, wordStart := readCodexConfig().Hooks.State, regexp.MustCompile(`\B[A-Z]`)
	for event, groups := range file.Events {
		event = strings.ToLower(wordStart.ReplaceAllString(event, "_$0"))
		for i, group := range groups {
			for j, hook := range group.Hooks {
				place := fmt.Sprintf("hooks.json:%s:%d:%d", event, i, j)
				record, found := records[filepath.Join(codexDir(), place)]
				if !found {
					record = records[filepath.Join(dir, place)]
				}
				if isCodexHook(hook.Command) && record.Hash != "" && (record.Enabled == nil || *record.Enabled) {
					count++
				}
			}
		}
	}
	return count
}
