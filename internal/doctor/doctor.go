// Package doctor checks a relay installation, and says how to mend it.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/internal/version"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/health"
)

// Verdict is how a check came out.
type Verdict string

// A warning is something that the user may have chosen.
const (
	OK   Verdict = "ok"
	Warn Verdict = "warn"
	Fail Verdict = "fail"
)

// Finding is the result of one check.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"fix,omitzero"`
}

type checker struct {
	ctx      context.Context
	client   *client.Client
	findings []Finding
}

func (c *checker) note(check string, verdict Verdict, fix, format string, args ...any) {
	c.findings = append(c.findings, Finding{Check: check, Verdict: verdict, Detail: fmt.Sprintf(format, args...), Fix: fix})
}

func (c *checker) failed(check string, err error) {
	cause := protocol.AsError(err)
	if strings.Contains(cause.Hint, "relayctl doctor") {
		cause.Hint = ""
	}
	c.note(check, Fail, cmp.Or(cause.Hint, "see relay.log in relay's home, then run: relayctl restart"), "%s (%s)", cause.Message, cause.Code)
}

// Examine runs every check that the ones before it leave possible.
func Examine(ctx context.Context, broker *client.Client) []Finding {
	c := &checker{ctx: ctx, client: broker}
	var view brokerView
	if info, err := broker.Info(ctx); err != nil {
		c.failed("broker", err)
	} else if info.Boxed {
		c.fromContainer(info)
	} else {
		c.note("broker", OK, "", "pid %d, on %s", info.PID, info.Socket)
		for _, limit := range info.Limits {
			c.note("limits", Warn, "in a shell without that limit, run: relayctl restart", "the broker inherited a limit from whatever started it: %s", limit)
		}
		probe := c.store()
		c.permissions(info)
		c.versions(info)
		c.settings(info, probe)
		c.notifications(probe)
		c.socketsAndLink(probe)
		view = brokerView{socket: info.Socket, contacts: probe.Contacts, probed: true}
		view.sessions, _ = broker.Sessions(ctx) // The probe has already reported any failure.
	}
	c.agents(view)
	return c.findings
}

// fromContainer runs the checks that are possible inside a container.
func (c *checker) fromContainer(info protocol.Info) {
	s, err := c.client.Join(c.ctx)
	if err == nil {
		_, err = client.Do(c.ctx, c.client, health.OpProbe, protocol.None{})
	}
	if err != nil {
		c.failed("round trip", err)
		return
	}
	c.note("broker", OK, "", "relay %s, outside this container, which is the agent %s", info.Version, s.Name)
	c.note("round trip", OK, "", "a record was written and synced")
}

// socketsAndLink checks the containers' sockets and the link.
func (c *checker) socketsAndLink(probe health.Probe) {
	for _, trouble := range probe.BadSockets {
		c.note("sockets", Fail, "mend its folder, or run relayctl socket again with --path or --remove", "%s", trouble)
	}
	if link := probe.Link; link.Trouble != "" {
		c.note("link", Fail, "check the hub, or run relayctl link again; local messages are not affected, and the others wait", "%s", link.Summary())
	} else if link.Machine != "" {
		c.note("link", OK, "", "%s", link.Summary())
	}
}

func mebibytes(n int64) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }

func (c *checker) store() health.Probe {
	probe, err := client.Do(c.ctx, c.client, health.OpProbe, protocol.None{})
	if err != nil {
		c.failed("round trip", err)
		return probe
	}
	c.note("round trip", OK, "", "a record was written and synced, and every stored row was read back")
	c.note("store", OK, "", "%s on disk: %s of history, %s unread, %d sessions",
		mebibytes(probe.StoreBytes), mebibytes(probe.HistoryBytes), mebibytes(probe.PendingBytes), probe.Sessions)
	c.room("max_sessions", int64(probe.Sessions), int64(probe.MaxSessions), "no new session can join", "remove old ones with relayctl forget")
	c.room("max_pending_bytes", probe.PendingBytes, probe.MaxPendingBytes, "no message can be sent", "read or cancel what relayctl queues lists")
	if probe.Replaced != "" {
		c.note("store", Warn, "run relayctl stop before you change the store's files; relayctl restart clears this warning", "%s; it went on with the files that it found then", probe.Replaced)
	}
	for _, dir := range probe.Damaged {
		c.note("store", Fail, "read the REPORT there, and remove the folder once you have no use for it", "the store was damaged, and the damaged files are in %s", dir)
	}
	return probe
}

// room fails if a setting's limit has been reached, and warns from nine tenths of it. An older broker tells no limit.
func (c *checker) room(setting string, used, limit int64, effect, fix string) {
	fix += ", or raise " + setting + " and run: relayctl restart"
	switch {
	case limit == 0:
	case used >= limit:
		c.note("limits", Fail, fix, "%s is reached (%d of %d), so %s", setting, used, limit, effect)
	case used >= limit-limit/10:
		c.note("limits", Warn, fix, "%s is nearly reached (%d of %d), and then %s", setting, used, limit, effect)
	}
}

func (c *checker) permissions(info protocol.Info) {
	private := true
	for _, file := range []struct {
		path string
		mode fs.FileMode
	}{{info.Home, 0o700}, {info.Socket, 0o600}} {
		if stat, err := os.Stat(file.path); err != nil {
			private = false
			c.note("permissions", Warn, "run relayctl doctor where the broker runs", "they could not be checked: %v", err)
		} else if stat.Mode().Perm()&^0o700 != 0 {
			private = false
			c.note("permissions", Fail, fmt.Sprintf("chmod %o %s", file.mode, file.path), "%s has the mode %o, so it is not private", file.path, stat.Mode().Perm())
		}
	}
	if private {
		c.note("permissions", OK, "", "%s and its socket are private", info.Home)
	}
}

func changedSince(path string, at time.Time) bool {
	stat, err := os.Stat(path)
	return err == nil && stat.ModTime().After(at)
}

func (c *checker) versions(info protocol.Info) {
	program, err := home.Program("")
	var output []byte
	if err == nil {
		output, err = exec.CommandContext(c.ctx, program, "--version").Output()
	}
	switch installed := strings.TrimPrefix(strings.TrimSpace(string(output)), "relay "); {
	case err != nil:
		c.failed("versions", err)
	case installed != version.Version:
		c.note("versions", Fail, "install both programs from one release", "relayctl is %s, and %s is %s", version.Version, program, installed)
	case info.Version != version.Version:
		c.note("versions", Fail, "relayctl restart (no mail is lost)", "the running broker is stale: it is %s, and relayctl is %s", info.Version, version.Version)
	case changedSince(info.Executable, info.StartedAt):
		c.note("versions", Fail, "relayctl restart (no mail is lost)", "the running broker is stale: %s was replaced after it started", info.Executable)
	default:
		c.note("versions", OK, "", "relayctl, relay and the running broker are all %s", version.Version)
	}
}

func (c *checker) settings(info protocol.Info, probe health.Probe) {
	var list []string
	for _, s := range info.Settings {
		list = append(list, s.Key+"="+cmp.Or(s.Value, `""`))
	}
	if len(list) > 0 { // An agent is not told.
		c.note("settings", OK, "", "%s", strings.Join(list, " "))
	}
	for _, path := range probe.MisplacedGates {
		c.note("settings", Fail, "mend that table's repo, then run: relayctl restart", "the gates for %s never run, because that folder does not exist", path)
	}
	if path := home.Home(info.Home).Config(); probe.BadSettings != "" {
		c.note("settings", Fail, "mend the file, or the next broker will not start", "%s", probe.BadSettings)
	} else if changedSince(path, info.StartedAt) {
		c.note("settings", Warn, "relayctl restart", "%s has changed since the broker read it", path)
	}
}

// notifications says how the person hears that they are needed.
func (c *checker) notifications(probe health.Probe) {
	switch route := probe.Notifications; {
	case probe.BadNotify != "" && route.Desktop == "" && route.WhyNone == "":
		c.note("notifications", Fail, "try it in sh, mend it, then run: relayctl restart", "notify_command failed when it last ran: %s", probe.BadNotify)
	case probe.BadNotify != "":
		c.note("notifications", Warn, "set notify_command, or notify_desktop to off", "the last one could not be shown on the desktop: %s", probe.BadNotify)
	case route.Command:
		c.note("notifications", OK, "", "through notify_command")
	case route.Desktop != "":
		c.note("notifications", OK, "", "on the desktop, through %s", route.Desktop)
	case route.WhyNone != "":
		c.note("notifications", OK, "", "none: %s; watch relayctl top or relayctl inbox, or set notify_command", route.WhyNone)
	}
}
