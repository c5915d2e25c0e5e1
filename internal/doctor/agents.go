package doctor

import (
	"slices"
	"sync"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/internal/install"
	"github.com/relay/relay/protocol/health"
)

// brokerView is what the broker has said that bears on the hosts.
type brokerView struct {
	socket   string
	sessions []client.Session
	contacts []health.Contact
	// probed is set if the broker has told of contacts, which it does not inside a container.
	probed bool
}

// agents checks all hosts that are present, at the same time.
func (c *checker) agents(broker brokerView) {
	all := known.All()
	findings := make([][]Finding, len(all))
	var checks sync.WaitGroup
	for i, host := range all {
		if install.Present(host) {
			checks.Go(func() { findings[i] = (&hostChecker{checker{ctx: c.ctx}, host, broker}).examine() })
		}
	}
	checks.Wait()
	c.findings = append(c.findings, slices.Concat(findings...)...)
}

// hostChecker gathers the findings about one host.
type hostChecker struct {
	checker
	host   *hosts.Host
	broker brokerView
}

func (c *hostChecker) say(verdict Verdict, fix, format string, args ...any) {
	c.note(string(c.host.Name), verdict, fix, format, args...)
}

func (c *hostChecker) examine() []Finding {
	if !c.installed() {
		return c.findings
	}
	c.hostSettings()
	c.ask()
	c.running()
	// Nothing is ok of a host in which relay does not work.
	broken := slices.ContainsFunc(c.findings, func(f Finding) bool { return f.Verdict == Fail })
	if broken {
		c.findings = slices.DeleteFunc(c.findings, func(f Finding) bool { return f.Verdict == OK })
	}
	c.contact(broken)
	return c.findings
}

// installed checks relay's entries in the host's settings, and reports whether they are complete.
func (c *hostChecker) installed() bool {
	fix := "relayctl install " + string(c.host.Name)
	switch missing, err := install.Plan(c.host); {
	case err != nil:
		c.failed(string(c.host.Name), err)
	case len(missing.Changes) == 0:
		return true
	case !install.Installed(c.host):
		c.say(Warn, fix, "relay is not installed in %s", c.host.Title)
	default:
		c.say(Fail, fix, "%s is incomplete or names another copy of relay (%s)", missing.Changes[0].Path, missing.Changes[0].What)
	}
	return false
}

// hostSettings looks for settings of the user's that keep relay from working.
func (c *hostChecker) hostSettings() {
	if obstacle, fix := c.host.Obstacle(); obstacle != "" {
		c.say(Fail, fix, "%s", obstacle)
	}
	if c.host.Sandboxed != nil && c.host.Sandboxed(c.broker.socket) {
		c.say(Warn, "none is needed for the relay_* tools; for relayctl, approve running the command outside the sandbox",
			"%s runs shell commands in a sandbox, where relayctl and git hooks cannot reach the broker", c.host.Title)
	}
}

// running checks that the host's live agents can be woken.
func (c *hostChecker) running() {
	for _, s := range c.broker.sessions {
		switch {
		case s.Host != c.host.Name || !s.State.Live() || s.Machine != "" || s.OneShot:
		case s.Gated && c.host.GateAdvice != nil:
			c.say(Fail, c.host.GateAdvice(), "%s runs with prompts off or turns other sessions away, so its host holds every doorbell", s.Address)
		case !s.Hooks && !c.host.NoHookBeforePrompt:
			c.say(Warn, "restart that agent, and check that its hooks are not turned off", "%s has run no hook, so relay cannot wake it or tell its prompts", s.Address)
		}
	}
}
