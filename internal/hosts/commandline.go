package hosts

import (
	"slices"
	"strings"
)

// CommandLine is a program's arguments, with the values of options told from the options themselves.
type CommandLine struct {
	// Options holds each option with its value, or "" if it has none.
	Options map[string]string
	// Command is the first argument that is no option and no value, unless it follows "--".
	Command string
}

// ParseCommandLine reads the arguments that follow a program's name. The options in valued take a value.
func ParseCommandLine(args []string, valued ...string) CommandLine {
	line := CommandLine{Options: map[string]string{}}
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		var name, value string
		var attached bool
		switch arg := args[i]; {
		case strings.HasPrefix(arg, "--"):
			name, value, attached = strings.Cut(arg, "=")
		case strings.HasPrefix(arg, "-"): // Letters may share a dash, up to one that takes a value.
			for at := 1; at < len(arg) && !slices.Contains(valued, name); at++ {
				name, value = "-"+arg[at:at+1], arg[at+1:]
				line.Options[name] = ""
			}
			attached = value != ""
		default:
			if line.Command == "" {
				line.Command = arg
			}
			continue
		}
		if !attached && slices.Contains(valued, name) && i+1 < len(args) {
			i++
			value = args[i]
		}
		line.Options[name] = value
	}
	return line
}

// Has reports whether any of the options is given.
func (l CommandLine) Has(options ...string) bool {
	return slices.ContainsFunc(options, func(name string) bool {
		_, given := l.Options[name]
		return given
	})
}
