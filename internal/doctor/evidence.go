package doctor

import (
	"context"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/install"
	"github.com/relay/relay/protocol/health"
)

// ask has the host's program tell its version, and what it has loaded.
func (c *hostChecker) ask() {
	if _, err := exec.LookPath(string(c.host.Name)); err != nil {
		c.say(Warn, "run relayctl doctor in a shell where it is", "%s is not on PATH, so it was not asked what it has loaded", c.host.Name)
		return
	}
	ctx, cancel := context.WithTimeout(c.ctx, hosts.AskTimeout)
	defer cancel()
	run := c.host.Runner(ctx)
	var printed string
	var asking sync.WaitGroup
	asking.Go(func() { printed, _ = run("--version") }) // A program that fails names no version.
	if c.host.Ask != nil {
		verdicts := [...]Verdict{hosts.Unclear: Warn, hosts.Loaded: OK, hosts.Ignored: Fail}
		for _, answer := range c.host.Ask(ctx, run) {
			if answer.Server != "" && !install.IsServer(c.host, answer.Server) {
				program, _, _ := strings.Cut(answer.Server, " ") // Its arguments may have a key.
				program, _, _ = strings.Cut(program, "?")
				c.say(Fail, "rename or remove the server called relay in this project's settings",
					"%s has another MCP server called relay (%s), in place of the one that install wrote", c.host.Title, program)
				continue
			}
			c.say(verdicts[answer.Outcome], answer.Fix, "%s", answer.Detail)
		}
	}
	asking.Wait()
	found := regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(printed)
	if c.host.Tested != "" && slices.Compare(numbers(found), numbers(c.host.Tested)) > 0 {
		c.say(Warn, "none while messages arrive; otherwise look for a newer relay",
			"%s %s is newer than %s, with which this relay was tested", c.host.Title, found, c.host.Tested)
	}
}

// numbers returns the parts of a version such as "1.2.3".
func numbers(version string) (parts []int) {
	for part := range strings.SplitSeq(version, ".") {
		n, _ := strconv.Atoi(part)
		parts = append(parts, n)
	}
	return parts
}

// contact says when the host last reached the broker. That is ok only if it has done so in both ways
// since its newest process started, and nothing is broken.
func (c *hostChecker) contact(broken bool) {
	if !c.broker.probed {
		c.say(Warn, "", "relay is installed in %s; whether that has reached the broker is not known here", c.host.Title)
		return
	}
	var last health.Contact
	if i := slices.IndexFunc(c.broker.contacts, func(contact health.Contact) bool { return contact.Host == c.host.Name }); i >= 0 {
		last = c.broker.contacts[i]
	}
	verdict, fix := OK, ""
	switch {
	case broken:
		verdict = Warn
	case last.Hook.IsZero() || last.MCP.IsZero():
		verdict, fix = Warn, "start it, and ask it to list relay's sessions"
	case last.MCP.Before(last.Started) && !c.host.Shared: // A shared host's server says nothing until its first call.
		verdict, fix = Warn, "the one that started "+when(last.Started)+" has not come through MCP: ask it to list relay's sessions, and run relayctl doctor in its folder"
	case last.Hook.Before(last.Started) && !c.host.NoHookBeforePrompt:
		verdict, fix = Warn, "the one that started "+when(last.Started)+" has run no hook: give it a prompt, and run relayctl doctor in its folder"
	}
	c.say(verdict, fix, "relay is installed in %s, which last reached the broker through hooks: %s, through MCP: %s", c.host.Title, when(last.Hook), when(last.MCP))
}

func when(at time.Time) string {
	if at.IsZero() {
		return "never"
	}
	return envelope.Ago(time.Since(at))
}
