package doctor

import (
	"context"
	"path/filepath"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/install"
	"github.com/relay/relay/protocol"
)

func (e *exam) agents(sessions []client.Session) {
	for _, host := range hosts.All() {
		if install.Present(host) && e.installed(host) {
			if host.Name == protocol.Codex {
				e.codexTrust()
			}
			if setting := host.TurnedOff(); setting != "" {
				e.note(string(host.Name), Fail, "change that setting in "+host.Dir(), "%s keeps relay from working in %s", setting, host.Title)
			}
			e.sandbox(host)
			e.running(host, sessions)
		}
	}
}

func (e *exam) installed(host *hosts.Host) bool {
	check, fix := string(host.Name), "relayctl install "+string(host.Name)
	missing, err := install.Plan(host)
	present, _ := install.PlanRemoval(host) // It fails where Plan does.
	switch {
	case err != nil:
		e.failed(check, err)
	case len(present.Changes) == 0:
		e.note(check, Warn, fix, "relay is not installed in %s", host.Title)
	case len(missing.Changes) > 0:
		e.note(check, Fail, fix, "%s is incomplete or names another copy of relay (%s)", missing.Changes[0].Path, missing.Changes[0].What)
	default:
		e.note(check, OK, "", "the MCP server and the hooks are installed in %s", host.Title)
		return true
	}
	return false
}

func (e *exam) codexTrust() {
	const check, patience = string(protocol.Codex), 5 * time.Second
	ctx, cancel := context.WithTimeout(e.ctx, patience)
	defer cancel()
	switch trust := hosts.CodexHookTrust(ctx); {
	case trust.Skipped > 0:
		e.note(check, Warn, install.TrustAdvice, "Codex skips %d of relay's hooks, which are not trusted or are turned off", trust.Skipped)
	case trust.Confirmed:
		e.note(check, OK, "", "Codex trusts relay's hooks")
	default:
		e.note(check, OK, "", "Codex has trusted relay's hooks, and asks again when it starts if they have changed")
	}
}

func (e *exam) sandbox(host *hosts.Host) {
	if host.Sandboxed() {
		e.note(string(host.Name), Warn, "none is needed for the relay_* tools; for relayctl, approve running the command outside the sandbox",
			"%s runs shell commands in a sandbox, where relayctl and git hooks cannot reach the broker", host.Title)
	}
}

func (e *exam) running(host *hosts.Host, sessions []client.Session) {
	check := string(host.Name)
	for _, s := range sessions {
		switch {
		case s.Host != host.Name || !s.State.Live() || s.Machine != "" || s.OneShot:
		case s.Gated:
			e.note(check, Fail, install.GateAdvice+filepath.Join(host.Dir(), "settings.json"), "%s runs with prompts off or turns other sessions away, so its host holds every doorbell", s.Address)
		case !s.Hooks && host.Name != protocol.Codex: // Codex runs none before its first prompt.
			e.note(check, Warn, "restart that agent, and check that its hooks are not turned off", "%s has run no hook, so relay cannot wake it or tell its prompts", s.Address)
		}
	}
}
