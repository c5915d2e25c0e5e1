package codex

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/codex/appserver"
)

func ask(ctx context.Context, run hosts.Runner) []hosts.Answer {
	return []hosts.Answer{askForServer(run), askForHooks(ctx)}
}

func askForServer(run hosts.Runner) hosts.Answer {
	output, err := run("mcp", "get", "relay", "--json")
	var server struct {
		Enabled   bool         `json:"enabled"`
		Transport hosts.Server `json:"transport"`
		// Only is nil unless the user has chosen among the tools.
		Only    []string `json:"enabled_tools"`
		Without []string `json:"disabled_tools"`
	}
	_, object, _ := strings.Cut("\n"+output, "\n{") // Warnings may come before it.
	if err != nil || json.UnmarshalDecode(jsontext.NewDecoder(strings.NewReader("{"+object)), &server) != nil {
		return hosts.Failed("codex mcp get relay", output, err)
	}
	fix := "change mcp_servers.relay in " + folder.Path(configFile) + ", or in the project's .codex/config.toml"
	switch {
	case !server.Enabled:
		return hosts.Answer{Outcome: hosts.Ignored, Detail: "Codex says that relay's MCP server is turned off", Fix: fix}
	case slices.Contains(server.Without, hosts.ReadTool), server.Only != nil && !slices.Contains(server.Only, hosts.ReadTool):
		return hosts.Answer{Outcome: hosts.Ignored, Detail: "Codex says that it hides " + hosts.ReadTool + " from its model", Fix: fix}
	}
	return hosts.Answer{Outcome: hosts.Loaded, Detail: "Codex says that it has relay's MCP server", Server: server.Transport.Line()}
}

type hookQuery struct {
	Dirs []string `json:"cwds"`
}

type hookList struct {
	Dirs []struct {
		Hooks []struct {
			Command string `json:"command"`
			Enabled bool   `json:"enabled"`
			Trust   string `json:"trustStatus"`
		} `json:"hooks"`
		Warnings []string `json:"warnings"`
	} `json:"data"`
}

func askForHooks(ctx context.Context) hosts.Answer {
	list, err := listHooks(ctx)
	if err != nil && ctx.Err() != nil {
		return hosts.Failed("codex app-server", "", ctx.Err())
	}
	if err != nil {
		return hosts.Answer{Detail: "Codex did not say which hooks it has loaded: " + err.Error(), Fix: "look at /hooks in Codex"}
	}
	loaded, running, warnings := 0, 0, ""
	for _, dir := range list.Dirs {
		for _, warning := range dir.Warnings {
			warnings += "; " + warning
		}
		for _, hook := range dir.Hooks {
			if !isOurHook(hook.Command) {
				continue
			}
			loaded++
			if hook.Enabled && (hook.Trust == "trusted" || hook.Trust == "managed") {
				running++
			}
		}
	}
	switch {
	case loaded < len(hooks):
		return hosts.Answer{
			Outcome: hosts.Ignored, Detail: fmt.Sprintf("Codex says that it has loaded %d of relay's %d hooks%s", loaded, len(hooks), warnings),
			Fix: "mend what it warns of, and check that hooks are not turned off under [features] in a config.toml",
		}
	case running < len(hooks):
		return hosts.Answer{Detail: fmt.Sprintf("Codex skips %d of relay's hooks, which are not trusted or are turned off", len(hooks)-running), Fix: trustAdvice}
	}
	return hosts.Answer{Outcome: hosts.Loaded, Detail: "Codex trusts relay's hooks"}
}

// listHooks asks the daemon which hooks it has in the working folder. If none runs, it starts a server for the one question.
func listHooks(ctx context.Context) (hookList, error) {
	dir, err := os.Getwd()
	if err != nil {
		return hookList{}, err
	}
	d, _, err := dial(ctx, Inbox(folder.Path()))
	if err != nil {
		d, err = appserver.Start(ctx, hosts.Command(ctx, "codex", "app-server"))
	}
	if err != nil {
		return hookList{}, err
	}
	defer d.Close()
	return appserver.Call[hookList](ctx, d, "hooks/list", hookQuery{[]string{dir}})
}
