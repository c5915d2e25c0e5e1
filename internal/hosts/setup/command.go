package setup

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"
)

// Command is a command in a host's settings. Without Args, Program is a line for a shell.
type Command struct {
	Program string
	Args    []string
}

// words returns a hook's command word by word, with its variables as written. It returns nil for more than one plain call.
func (c Command) words() []string {
	if len(c.Args) > 0 {
		return append([]string{c.Program}, c.Args...)
	}
	var parser shellwords.Parser
	words, err := parser.Parse(c.Program)
	if err != nil || parser.Position >= 0 || strings.Contains(c.Program, "\n") {
		return nil
	}
	return words
}

// runs reports whether a hook's command, in whatever way the user has written it, comes to the wanted one on this machine.
func (c Command) runs(wanted []string) bool {
	words := c.words()
	if slices.Equal(words, wanted) {
		return true
	}
	written := words[0]
	if len(c.Args) == 0 && !strings.Contains(c.Program, "'$") { // A shell reads it.
		for i, word := range words {
			if strings.HasPrefix(word, "~/") && strings.Contains(" "+c.Program, " ~/") {
				word = "$HOME" + word[1:]
			}
			words[i] = expand(word)
		}
	}
	return sameCommand(written, words, wanted)
}

// expand replaces $NAME, ${NAME} and ${NAME:-DEFAULT}.
func expand(word string) string {
	return os.Expand(word, func(reference string) string {
		name, otherwise, _ := strings.Cut(reference, ":-")
		return cmp.Or(os.Getenv(name), os.ExpandEnv(otherwise))
	})
}

// isOurHook reports whether the command runs relay's hook, from whatever path, and nothing else.
func (c Command) isOurHook() bool {
	words := c.words()
	return len(words) > 2 && filepath.Base(strings.Trim(words[0], `"'`)) == "relayctl" && words[1] == "hook"
}

// RunsOurHook reports whether the command runs relay's hook, alone or as a part of a longer line of the user's.
func (c Command) RunsOurHook() bool {
	line := strings.Join(append([]string{c.Program}, c.Args...), " ")
	return c.isOurHook() || regexp.MustCompile(`\brelayctl\W* hook \w`).MatchString(line) // Compiled here, so that other commands do not pay for it.
}

// IsOurServer reports whether a command runs relay's MCP server, from whatever path.
func IsOurServer(command string, args []string) bool {
	return filepath.Base(command) == "relay" && len(args) > 0 && args[0] == "mcp"
}

// RunsServer reports whether a server's command, in whatever way the user has written it, comes to the Server.
func (p *Plan) RunsServer(command string, args []string) bool {
	words := append([]string{command}, args...)
	for i, word := range words {
		if p.Expands != "" && strings.Contains(word, p.Expands) {
			words[i] = expand(word)
		}
	}
	return sameCommand(command, words, p.Server)
}

// IsServerLine reports whether a command line that a host has printed, with no quotes and
// perhaps with its variables expanded already, runs the Server.
func (p *Plan) IsServerLine(line string) bool {
	if p.Expands != "" && strings.Contains(line, p.Expands) {
		line = expand(line)
	}
	written, sameArgs := strings.CutSuffix(line, " "+strings.Join(p.Server[1:], " "))
	program, err := exec.LookPath(written)
	return sameArgs && err == nil && SameFile(program, p.Server[0])
}

// sameCommand reports whether words, whose program was written as given, run the same file with the same arguments as wanted.
func sameCommand(written string, words, wanted []string) bool {
	if len(words) == 0 || len(wanted) == 0 || !slices.Equal(words[1:], wanted[1:]) {
		return false
	}
	if words[0] == wanted[0] {
		return true
	}
	// The path of the file itself may have a version in it, so the wanted link is better.
	if file, _ := filepath.EvalSymlinks(wanted[0]); written == file {
		return false
	}
	program, err := exec.LookPath(words[0])
	return err == nil && filepath.IsAbs(program) && SameFile(program, wanted[0])
}

// SameFile reports whether two paths lead to one file.
func SameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
