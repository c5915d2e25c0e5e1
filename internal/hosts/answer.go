package hosts

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"
)

// Runner runs a host's own program with some arguments, and returns all that it printed, without colours.
// The program gets the user's environment and folder, no input, and a time limit.
type Runner func(args ...string) (output string, err error)

// Answer is one thing that a host says of relay when doctor asks what it has loaded.
type Answer struct {
	Outcome Outcome
	// Detail is a sentence for the user, and Fix says what to do unless the outcome is Loaded.
	Detail, Fix string
	// Server is what the host says that it runs as relay's MCP server, if it says: a URL, or a command
	// and its arguments with spaces between them. A project's entry of the same name can replace relay's.
	Server string
}

// Server is the entry of an MCP server, as hosts print it in JSON.
type Server struct {
	Command string   `json:"command"`
	Args    []string `json:"args"`
	URL     string   `json:"url"`
}

// Line returns the entry in the form of [Answer.Server].
func (s Server) Line() string {
	return cmp.Or(s.URL, strings.Join(append([]string{s.Command}, s.Args...), " "))
}

// Outcome is what an answer means for relay.
type Outcome int

// The outcomes.
const (
	// Unclear is for a host that did not say, or that waits for a step of the user's.
	Unclear Outcome = iota
	// Loaded is for a part of relay that the host has loaded, and Ignored for one that it has not.
	Loaded
	Ignored
)

// AskTimeout bounds all that one host's program is asked. Some take several seconds to start.
const AskTimeout = 30 * time.Second

// CheckVariable is set for a host's program that doctor runs. An MCP server that
// such a run starts belongs to no agent, so it makes no session and counts as no contact.
const CheckVariable = "RELAY_CHECK"

// Command returns a run of a host's program for doctor. It has no terminal, and ends with all its children when ctx does.
func Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), CheckVariable+"=1", "NO_COLOR=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	return cmd
}

// Runner returns the Runner for the host's program. Its error is the context's if the time ran out.
func (h *Host) Runner(ctx context.Context) Runner {
	return func(args ...string) (string, error) {
		cmd := Command(ctx, string(h.Name), args...)
		cmd.Env = append(cmd.Env, h.AskVariables...)
		output, err := cmd.CombinedOutput()
		if err != nil {
			err = cmp.Or(ctx.Err(), err)
		}
		return regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]").ReplaceAllString(string(output), ""), err
	}
}

// Failed returns the answer for a command that did not describe relay's entry.
// A program that fails of its own accord has no such entry, or cannot read its settings.
func Failed(command, output string, err error) Answer {
	const maxQuoteBytes = 300
	answer := Answer{Fix: "see why with: " + command}
	_, exited := errors.AsType[*exec.ExitError](err)
	switch quote := oneLine(output, maxQuoteBytes); {
	case exited:
		answer.Outcome, answer.Detail = Ignored, command+" fails: "+cmp.Or(quote, err.Error())
	case errors.Is(err, context.DeadlineExceeded):
		answer.Detail = command + " did not answer within " + AskTimeout.String()
		answer.Fix = "run relayctl doctor again, or " + answer.Fix
	case err != nil:
		answer.Detail = command + " could not be run: " + err.Error()
	default:
		answer.Detail = command + " gave an answer that relay does not know: " + quote
	}
	return answer
}

// ReadServerList reads what a command printed of a host's MCP servers, in lines such as "✓ relay: COMMAND (stdio) - Connected".
func ReadServerList(command, output string, err error) Answer {
	line := regexp.MustCompile(`(?m)^\S* ?relay: (.*) \(\w+\) - (.+?)\s*$`).FindStringSubmatch(output)
	switch {
	case line == nil && err != nil:
		return Failed(command, output, err)
	case line == nil:
		return Answer{Outcome: Ignored, Detail: command + " does not list relay's MCP server", Fix: "see why with: " + command}
	case line[2] != "Connected":
		return Answer{Outcome: Ignored, Detail: command + " says of relay's MCP server: " + line[2], Fix: "see why with: " + command}
	}
	return Answer{Outcome: Loaded, Detail: command + " says that it connects to relay's MCP server", Server: line[1]}
}
