package codex

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/codex/appserver"
)

const trustAdvice = "when Codex next starts, trust relay's hooks (or use /hooks); until then it cannot tell relay of your prompts"

// checkTrust asks the daemon whether it runs relay's hooks. If none answers, it reads
// the settings, which do not show whether a hook has changed since it was trusted.
func checkTrust(ctx context.Context) (detail, fix string) {
	detail = "Codex trusts relay's hooks"
	trusted, err := countRunningHooks(ctx)
	if err != nil {
		trusted, detail = countTrustedHooks(), "Codex has trusted relay's hooks, and asks again when it starts if they have changed"
	}
	if skipped := len(hooks) - trusted; skipped > 0 {
		return fmt.Sprintf("Codex skips %d of relay's hooks, which are not trusted or are turned off", skipped), trustAdvice
	}
	return detail, ""
}

func isOurHook(command string) bool {
	return strings.Contains(command, "relayctl") && strings.Contains(command, " hook codex")
}

func countRunningHooks(ctx context.Context) (count int, err error) {
	d, _, err := dial(ctx, Inbox(folder.Path()))
	if err != nil {
		return 0, err
	}
	defer d.Close()
	type query struct {
		Dirs []string `json:"cwds"`
	}
	list, err := appserver.Call[struct {
		Dirs []struct {
			Hooks []struct {
				Command string `json:"command"`
				Enabled bool   `json:"enabled"`
				Trust   string `json:"trustStatus"`
			} `json:"hooks"`
		} `json:"data"`
	}](ctx, d, "hooks/list", query{[]string{folder.Path()}})
	for _, dir := range list.Dirs {
		for _, hook := range dir.Hooks {
			if isOurHook(hook.Command) && hook.Enabled && (hook.Trust == "trusted" || hook.Trust == "managed") {
				count++
			}
		}
	}
	return count, err
}

// countTrustedHooks counts the hooks whose trust is on record. A record's key is the hook's place in its file.
func countTrustedHooks() (count int) {
	var file struct {
		Events map[string][]struct {
			Hooks []struct {
				Command string `json:"command"`
			} `json:"hooks"`
		} `json:"hooks"`
	}
	dir, _ := filepath.EvalSymlinks(folder.Path())
	_ = hosts.ReadSettings(filepath.Join(dir, "hooks.json"), &file) // A file that cannot be read sets nothing.
	records, wordStart := readSettings().Hooks.State, regexp.MustCompile(`\B[A-Z]`)
	for event, groups := range file.Events {
		event = strings.ToLower(wordStart.ReplaceAllString(event, "_$0"))
		for i, group := range groups {
			for j, hook := range group.Hooks {
				place := fmt.Sprintf("hooks.json:%s:%d:%d", event, i, j)
				record, found := records[folder.Path(place)]
				if !found {
					record = records[filepath.Join(dir, place)]
				}
				if isOurHook(hook.Command) && record.Hash != "" && (record.Enabled == nil || *record.Enabled) {
					count++
				}
			}
		}
	}
	return count
}
