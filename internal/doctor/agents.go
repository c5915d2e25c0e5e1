package doctor

import (
	"context"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/internal/install"
)

// hostCheckTimeout bounds a host's own check, which may ask the host's program.
const hostCheckTimeout = 5 * time.Second

func (c *checker) agents(sessions []client.Session) {
	for _, host := range known.All() {
		if install.Present(host) && c.installed(host) {
			c.hostsOwnCheck(host)
			c.hostSettings(host)
			c.running(host, sessions)
		}
	}
}

// installed checks relay's entries in the host's settings, and reports whether they are complete.
func (c *checker) installed(host *hosts.Host) bool {
	check, fix := string(host.Name), "relayctl install "+string(host.Name)
	missing, err := install.Plan(host)
	present, _ := install.PlanRemoval(host) // It fails where Plan does.
	switch {
	case err != nil:
		c.failed(check, err)
	case len(present.Changes) == 0:
		c.note(check, Warn, fix, "relay is not installed in %s", host.Title)
	case len(missing.Changes) > 0:
		c.note(check, Fail, fix, "%s is incomplete or names another copy of relay (%s)", missing.Changes[0].Path, missing.Changes[0].What)
	default:
		c.note(check, OK, "", "the MCP server and the hooks are installed in %s", host.Title)
		return true
	}
	return false
}

func (c *checker) hostsOwnCheck(host *hosts.Host) {
	if host.Check == nil {
		return
	}
	ctx, cancel := context.WithTimeout(c.ctx, hostCheckTimeout)
	defer cancel()
	detail, fix := host.Check(ctx)
	verdict := OK
	if fix != "" {
		verdict = Warn
	}
	c.note(string(host.Name), verdict, fix, "%s", detail)
}

// hostSettings looks for settings of the user's that keep relay from working.
func (c *checker) hostSettings(host *hosts.Host) {
	check := string(host.Name)
	if host.TurnedOff != nil {
		if setting := host.TurnedOff(); setting != "" {
			c.note(check, Fail, "change that setting in "+host.Folder.Path(), "%s keeps relay from working in %s", setting, host.Title)
		}
	}
	if host.Sandboxed != nil && host.Sandboxed() {
		c.note(check, Warn, "none is needed for the relay_* tools; for relayctl, approve running the command outside the sandbox",
			"%s runs shell commands in a sandbox, where relayctl and git hooks cannot reach the broker", host.Title)
	}
}

// running checks that the host's live agents can be woken.
func (c *checker) running(host *hosts.Host, sessions []client.Session) {
	check := string(host.Name)
	for _, s := range sessions {
		switch {
		case s.Host != host.Name || !s.State.Live() || s.Machine != "" || s.OneShot:
		case s.Gated && host.GateAdvice != nil:
			c.note(check, Fail, host.GateAdvice(), "%s runs with prompts off or turns other sessions away, so its host holds every doorbell", s.Address)
		case !s.Hooks && !host.NoHookBeforePrompt:
			c.note(check, Warn, "restart that agent, and check that its hooks are not turned off", "%s has run no hook, so relay cannot wake it or tell its prompts", s.Address)
		}
	}
}
