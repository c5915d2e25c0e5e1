package claude

import (
	"context"
	"errors"
	"strings"

	"github.com/relay/relay/internal/hosts"
)

// ask has Claude Code start relay's MCP server, and check its settings. It cannot list its hooks.
func ask(_ context.Context, run hosts.Runner) []hosts.Answer {
	return append([]hosts.Answer{askForServer(run)}, askForSettings(run)...)
}

func askForServer(run hosts.Runner) hosts.Answer {
	const command = "claude mcp get relay"
	output, err := run("mcp", "get", "relay")
	field := func(name string) string {
		_, rest, _ := strings.Cut(output, " "+name+": ")
		value, _, _ := strings.Cut(rest, "\n")
		return value
	}
	status := field("Status")
	switch {
	case status == "":
		return hosts.Failed(command, output, err)
	case strings.HasSuffix(status, " Connected"):
		server := hosts.Server{Command: field("Command"), Args: []string{field("Args")}, URL: field("URL")}
		return hosts.Answer{Outcome: hosts.Loaded, Detail: "Claude Code says that it connects to relay's MCP server", Server: strings.TrimSpace(server.Line())}
	case strings.Contains(status, "Not checked"):
		return hosts.Answer{Detail: "Claude Code does not try relay's MCP server in a folder that it does not trust", Fix: "run relayctl doctor in a folder where you use it"}
	}
	return hosts.Answer{Outcome: hosts.Ignored, Detail: "Claude Code says of relay's MCP server: " + status, Fix: "see why with: " + command}
}

// askForSettings returns an answer for each mistake that makes Claude Code pass over the file with relay's hooks.
func askForSettings(run hosts.Runner) (answers []hosts.Answer) {
	output, err := run("doctor")
	if errors.Is(err, context.DeadlineExceeded) { // Any other failure shows when it is asked for the server.
		return []hosts.Answer{hosts.Failed("claude doctor", output, err)}
	}
	path := folder.Path("settings.json")
	for line := range strings.Lines(output) {
		mistake, found := strings.CutPrefix(strings.TrimSpace(line), "- "+path)
		if found && !strings.Contains(mistake, "was skipped") && !strings.Contains(mistake, "was ignored") {
			answers = append(answers, hosts.Answer{
				Outcome: hosts.Ignored, Detail: "Claude Code rejects " + path + mistake, Fix: "mend that file, which has relay's hooks",
			})
		}
	}
	return answers
}
