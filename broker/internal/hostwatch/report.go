package hostwatch

import (
	"slices"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

// The bounds of an agent's report.
const (
	maxTimers     = 256
	maxInboxBytes = 4096
)

var agentEvents = []hostevent.Event{
	hostevent.Attach, hostevent.Start, hostevent.Prompt, hostevent.Busy,
	hostevent.NeedsInput, hostevent.Idle, hostevent.End,
}

// Report is an event in an agent, with the agent's process and the facts about its host.
type Report struct {
	hostevent.Request
	// Process is unset for an agent in a container.
	Process identity.Process
	// Headless is set when no person sits at the agent.
	Headless bool
	// Hook is set when a hook reports, as opposed to an MCP server or the host itself.
	Hook bool
	// Alone is set for an MCP server that found no sign of its host. Process
	// is then the server itself, and Launcher what started it.
	Alone    bool
	Launcher identity.Process
	// InSubagent is set while the agent waits for a subagent, which then makes all of its calls.
	InSubagent bool

	// Shared, LateHooks and RingsBetweenTurns are those of the agent's [hosts.Host].
	Shared, LateHooks, RingsBetweenTurns bool
}

func newReport(host *hosts.Host, req hostevent.Request) Report {
	return Report{Request: req, Shared: host.Shared, LateHooks: host.LateHooks, RingsBetweenTurns: host.RingsBetweenTurns}
}

// Identify checks an event from a hook or an MCP server, and finds which of the caller's ancestors it is about.
func (w *Watcher) Identify(caller Caller, req hostevent.Request) (Report, error) {
	host, err := known.Named(req.Host)
	if err != nil {
		return Report{}, err
	}
	contained := caller.Container != 0
	if !slices.Contains(agentEvents, req.Event) || len(req.Timers) > maxTimers || len(req.Inbox) > maxInboxBytes || len(caller.Ancestry) == 0 && !contained {
		return Report{}, protocol.Errorf(protocol.Usage, "the agent's report is not valid").Hintf("see docs/protocol.md")
	}
	report := newReport(host, req)
	report.Hook = req.Event != hostevent.Attach
	program, found := host.Find(caller.Ancestry, req.PID, report.Hook)
	switch {
	case contained:
		report.Headless = req.OneShot
	case found:
		report.Process, report.Headless = program.Process, program.Headless || req.OneShot && host.OneShotVariable != ""
	case report.Hook:
		return Report{}, protocol.Errorf(protocol.Unidentified, "this does not run under %s", host.Title).Hintf("only the agent itself runs its hooks")
	default:
		report.Process, report.Alone = caller.Ancestry[0], true
		report.Launcher, _ = hosts.Launcher(caller.Ancestry)
	}
	if !program.Inbox {
		report.Inbox = ""
	}
	if req.Event == hostevent.Start || req.Event == hostevent.Attach {
		w.EndDeadAgents() // A name is free as soon as its last holder has died.
	}
	agent := agentKey{report.Process, caller.Container}
	if !contained || !req.OneShot {
		w.subagents.update(agent, req)
	}
	report.InSubagent = w.subagents.running(agent)
	report.CanRing = req.CanRing && !report.InSubagent // The doorbell would reach the subagent's model.
	return report, nil
}

// CheckHost returns an error unless relay knows the host.
func CheckHost(name protocol.Host) error {
	_, err := known.Named(name)
	return err
}

// GateSetting names the setting with which a host's user lets doorbells in, or is "".
func GateSetting(name protocol.Host) string {
	host, err := known.Named(name)
	if err != nil {
		return ""
	}
	return host.GateSetting
}

// CheckHelperHost returns an error unless a helper can run in the host.
func CheckHelperHost(name protocol.Host) error {
	names := known.HelperNames()
	if slices.Contains(names, string(name)) {
		return nil
	}
	if name == "" {
		return protocol.Errorf(protocol.Usage, "a helper needs a host or a profile").Hintf("give the host as %s", hosts.Join(names, "or"))
	}
	return protocol.Errorf(protocol.Usage, "a helper's host is %s", hosts.Join(names, "or")).Hintf("relay can wake only those")
}
