package hosts

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/relay/relay/identity"
)

// commandLine is a program's arguments, with the values of options told from the options themselves.
type commandLine struct {
	// options holds each option with its value, or "" if it has none.
	options map[string]string
	// command is the first argument that is no option and no value, unless it follows "--".
	command string
}

// parseCommandLine reads the arguments that follow a program's name. The options in valued take a value.
func parseCommandLine(args []string, valued ...string) commandLine {
	line := commandLine{options: map[string]string{}}
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		var name, value string
		var attached bool
		switch arg := args[i]; {
		case strings.HasPrefix(arg, "--"):
			name, value, attached = strings.Cut(arg, "=")
		case strings.HasPrefix(arg, "-"): // Letters may share a dash, up to one that takes a value.
			for at := 1; at < len(arg) && !slices.Contains(valued, name); at++ {
				name, value = "-"+arg[at:at+1], arg[at+1:]
				line.options[name] = ""
			}
			attached = value != ""
		default:
			if line.command == "" {
				line.command = arg
			}
			continue
		}
		if !attached && slices.Contains(valued, name) && i+1 < len(args) {
			i++
			value = args[i]
		}
		line.options[name] = value
	}
	return line
}

// has reports whether any of the options is given.
func (l commandLine) has(options ...string) bool {
	return slices.ContainsFunc(options, func(name string) bool {
		_, given := l.options[name]
		return given
	})
}

// The standard streams of a process.
const stdin, stdout = 0, 1

// redirected reports whether a stream of p is something other than a terminal. Only Linux lets that be known.
func redirected(p identity.Process, stream int) (yes, known bool) {
	path, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", p.PID, stream))
	if err != nil {
		return false, false
	}
	return !strings.HasPrefix(path, "/dev/pts/") && !strings.HasPrefix(path, "/dev/tty") && path != "/dev/console", true
}

// startedWith reports whether p started with any of the variables, each given as NAME=VALUE.
func startedWith(p identity.Process, variables ...string) bool {
	raw, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.PID)) // Unreadable is unset.
	return slices.ContainsFunc(strings.Split(string(raw), "\x00"), func(v string) bool { return slices.Contains(variables, v) })
}

// UnderOneShot reports whether this hook or MCP server belongs to a one-shot run.
// The broker finds that out for itself, except of a process in a container.
func (h *Host) UnderOneShot(fromHook bool) bool {
	program, _ := h.Find(identity.Ancestry(os.Getpid()), ClaudePID(), fromHook)
	return program.Headless
}
