package broker

import (
	"time"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/facts"
	"github.com/relay/relay/broker/internal/startup"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/health"
)

// authorize refuses an agent. While the store is down nobody is known to be one, and the marker in its environment has to do.
func (e *engine) authorize(c *call.Call, command string) error {
	if e.failed.Err() != nil && c.Marker == "" && c.Conn.Fixed == 0 {
		return nil
	}
	_, err := facts.Decide(e.facts, e.ops.Authorize, c, core.Command{Name: command})
	return err
}

func (e *engine) describe(c *call.Call, _ protocol.None) (protocol.Info, error) {
	info := e.broker.info
	if c.Conn.Fixed != 0 {
		return protocol.Info{Version: info.Version, StartedAt: info.StartedAt, MaxMessageBytes: info.MaxMessageBytes, Boxed: true}, nil
	}
	if e.authorize(c, "info") == nil {
		info.Settings = e.broker.settings.List()
	}
	return info, nil
}

func (e *engine) probe(c *call.Call, req protocol.None) (health.Probe, error) {
	probe, err := facts.Decide(e.facts, e.ops.Probe, c, req)
	if err != nil || c.Conn.Fixed != 0 {
		return health.Probe{}, err
	}
	if err := e.readError(e.store.Verify()); err != nil {
		return probe, err
	}
	dir := e.files.Dir()
	if err := dir.CheckRoom(); err != nil {
		return probe, e.unwritable(err)
	}
	probe.StoreBytes, probe.HistoryBytes = dir.Size(), e.store.HistoryBytes()
	probe.MaxSessions, probe.MaxPendingBytes = e.broker.settings.MaxSessions, int64(e.broker.settings.MaxPendingBytes)
	for _, path := range dir.Damaged() {
		probe.Damaged = append(probe.Damaged, e.files.Explain(path))
	}
	if replaced := e.broker.replaced.Load(); replaced != nil {
		probe.Replaced = *replaced
	}
	if err := e.checkSettingsFile(); err != nil {
		probe.BadSettings = err.Error()
	}
	probe.BadNotify, probe.MisplacedGates, probe.BadSockets = e.notifier.Failure(), e.gates.Misplaced(), e.sockets.Reopen()
	probe.Notifications = e.notifier.Route(e.running)
	probe.Link, err = e.link.Status()
	return probe, err
}

// stop answers first. A client that misses the answer sees the connection close.
func (e *engine) stop(c *call.Call, req protocol.StopRequest) (protocol.Info, error) {
	command, cause := "stop", errStop
	switch {
	case req.Restart:
		command, cause = "restart", errRestart
	case req.HandOver:
		cause = nil
	}
	if err := e.authorize(c, command); err != nil {
		return protocol.Info{}, err
	}
	if err := e.checkSettingsFile(); req.Restart && err != nil {
		return protocol.Info{}, protocol.AsError(err).Hintf("the broker goes on as it was; mend the file and restart again")
	}
	time.AfterFunc(time.Millisecond, func() { e.broker.stop(cause) })
	return e.broker.info, nil
}

// checkSettingsFile returns why a new broker would refuse config.toml as it is now.
func (e *engine) checkSettingsFile() error {
	path := e.broker.home.Config()
	settings, err := config.Load(path, nil)
	if err != nil {
		return err
	}
	return checkProfiles(path, settings)
}

func checkProfiles(path string, settings config.Settings) error {
	if err := startup.CheckProfiles(settings); err != nil {
		return protocol.Errorf(protocol.Usage, "%s: %v", path, err)
	}
	return nil
}
