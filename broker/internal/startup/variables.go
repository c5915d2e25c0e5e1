package startup

import (
	"os"
	"os/user"
	"slices"
	"strings"

	"github.com/relay/relay/internal/hosts/known"
)

// profileVariables lists the variables that a helper has from its profile, so that its own helpers do not get them.
const profileVariables = "RELAY_PROFILE_VARIABLES"

// localVariables describe the terminal, the folder or the session of one process, and would mislead another.
var localVariables = []string{
	"TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TERM_SESSION_ID", "TERMCAP", "COLUMNS", "LINES",
	"TMUX", "TMUX_PANE", "STY", "WINDOW", "TTY", "SSH_TTY", "GPG_TTY",
	"PWD", "OLDPWD", "SHLVL", "_",
	// git sets these for a hook or an alias. They would have the helper work on the caller's worktree.
	"GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_OBJECT_DIRECTORY", "GIT_QUARANTINE_PATH",
	"RELAY_HOME", "RELAY_SOCKET", "RELAY_SESSION", profileVariables,
}

// personsVariables returns the variables for a helper, given those of a process that
// the person started. They follow those that any login has, in case the process lacks some.
func personsVariables(template []string) []string {
	variables := []string{"PATH=" + os.Getenv("PATH")}
	if account, err := user.Current(); err == nil {
		variables = append(variables, "USER="+account.Username, "LOGNAME="+account.Username)
	}
	dropped := slices.Clone(localVariables)
	for _, host := range known.All() {
		dropped = append(dropped, host.Variables.Marker, host.Variables.Conversation, host.Variables.Thread)
	}
	for _, variable := range template {
		if names, found := strings.CutPrefix(variable, profileVariables+"="); found {
			dropped = append(dropped, strings.Fields(names)...)
		}
	}
	for _, variable := range template {
		if name, _, _ := strings.Cut(variable, "="); !slices.Contains(dropped, name) {
			variables = append(variables, variable)
		}
	}
	return variables
}
