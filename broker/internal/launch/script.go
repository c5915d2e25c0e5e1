package launch

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/google/renameio/v2"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/internal/home"
)

// Script is the pair of files from which a helper's terminal starts its program. Variables go
// through a private file, since every user can see a command line. The script removes both files.
type Script struct {
	variables, steps string
}

// NewScript returns a helper's script, which need not be written yet.
func NewScript(h home.Home, helper *record.Helper) Script {
	base := filepath.Join(h.Starting(), fmt.Sprint(helper.Session))
	return Script{variables: base + ".env", steps: base + ".sh"}
}

// SaveVariables stores the person's variables, each as NAME=VALUE. Those that an earlier
// broker has stored stay, since the process that they came from may have ended since.
func (s Script) SaveVariables(variables []string) error {
	if _, err := os.Stat(s.variables); err == nil {
		return nil
	}
	return writePrivate(s.variables, exports(variables))
}

// Program is what a helper's terminal runs.
type Program struct {
	Dir string
	// Env takes the place of any of the person's variables with the same names.
	Env []string
	// Setup is a shell command that has to succeed first, or "". It alone also gets SetupEnv.
	Setup    string
	SetupEnv []string
	Command  []string
}

// SaveProgram stores the rest of the script.
func (s Script) SaveProgram(p Program) error {
	quote := shellescape.Quote
	// The person's variables are read a second time, so that they prevail over those that the login shell has set.
	steps := fmt.Sprintf(". %[1]s\ncommand -p rm -f %[1]s\nunset RELAY_SESSION RELAY_SOCKET\n%scd %s || exit\n", quote(s.variables), exports(p.Env), quote(p.Dir))
	if p.Setup != "" {
		steps += fmt.Sprintf("(%sexec /bin/sh -c %s) </dev/null || { echo \"The set-up command failed with status $?.\"; exit 1; }\n", exports(p.SetupEnv), quote(p.Setup))
	}
	steps += fmt.Sprintf("command -p rm -f %s\nexec %s\n", quote(s.steps), shellescape.QuoteCommand(p.Command))
	return writePrivate(s.steps, steps)
}

// Command returns the command that runs the script. A login shell comes first, for the keys and settings in the user's profile.
func (s Script) Command() []string {
	return []string{"/bin/sh", "-c", `. "$0"; exec "${SHELL:-/bin/sh}" -l -c "$1"`, s.variables, "exec /bin/sh " + shellescape.Quote(s.steps)}
}

// Preparing reports whether the script has yet to reach the program.
func (s Script) Preparing() bool {
	_, err := os.Stat(s.steps)
	return err == nil
}

// Remove deletes whatever is left of the script.
func (s Script) Remove() {
	_, _ = os.Remove(s.variables), os.Remove(s.steps)
}

func writePrivate(path, text string) error {
	return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), renameio.WriteFile(path, []byte(text), 0o600))
}

// exports returns the shell commands that set some variables. It leaves out those that a shell cannot name.
func exports(variables []string) string {
	var b strings.Builder
	for _, variable := range variables {
		if name, value, _ := strings.Cut(variable, "="); config.IsVariable(name) {
			// With "command", a variable that this shell keeps read-only does not end the script.
			fmt.Fprintf(&b, "command export %s=%s 2>/dev/null\n", name, shellescape.Quote(value))
		}
	}
	return b.String()
}

// FillPaths returns a profile's arguments with the paths of a helper's worktree in place of their placeholders.
func FillPaths(ctx context.Context, h *record.Helper, args []string) ([]string, error) {
	if len(args) == 0 {
		return nil, nil
	}
	gitDir, err := git(ctx, h.Path, nil, "rev-parse", "--absolute-git-dir")
	paths := strings.NewReplacer("{worktree}", h.Path, "{git_dir}", gitDir, "{git_common_dir}", h.Origin.Common)
	filled := slices.Clone(args)
	for i, arg := range filled {
		filled[i] = paths.Replace(arg)
	}
	return filled, err
}
