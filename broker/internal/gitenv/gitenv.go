// Package gitenv gives the git that the broker runs the person's settings.
//
// The broker has almost no variables of its own. git needs the person's to find their settings and their
// ignore file, and a filter needs them for its program, its keys and its proxy.
package gitenv

import (
	"os"
	"slices"
	"strings"
)

// kept are the prefixes of git's own variables that are settings. The rest are about one command, such as GIT_DIR
// and GIT_INDEX_FILE in a hook, and would have git work on something else or answer in another form.
var kept = []string{"GIT_CONFIG_", "GIT_ATTR_NOSYSTEM=", "GIT_EXEC_PATH=", "GIT_SSH", "GIT_SSL_", "GIT_PROXY_", "GIT_LFS_", "GIT_COMMITTER_"}

// From returns the environment for git, given the person's variables, each as NAME=VALUE. There may be none.
func From(variables []string) []string {
	env := []string{"HOME=" + os.Getenv("HOME"), "PATH=" + os.Getenv("PATH")}
	for _, variable := range variables {
		isKept := slices.ContainsFunc(kept, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
		if strings.Contains(variable, "=") && (isKept || !strings.HasPrefix(variable, "GIT_")) {
			env = append(env, variable)
		}
	}
	return append(env, "GIT_TERMINAL_PROMPT=0") // Nobody would see the question.
}

// Settings returns those of the variables that say where git's settings are. It is for variables that an agent may have chosen.
func Settings(variables []string) []string {
	return slices.DeleteFunc(slices.Clone(variables), func(variable string) bool {
		return !strings.HasPrefix(variable, "XDG_CONFIG_HOME=") && !strings.HasPrefix(variable, "GIT_CONFIG_GLOBAL=")
	})
}
