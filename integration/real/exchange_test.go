//go:build agents

package real

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// All of Codex's terminals share one daemon, and each must still have a count of its own.
// The two use no reply_to, so the count rests on telling doorbells from prompts.
func TestTwoCodexesStopAfterFourHops(t *testing.T) {
	isolate(t, func(s *stage) {
		s.install()
		s.model.on("api", "begin the rally", call("send", `"to":"web","text":"serve"`))
		s.model.on("api", `message m\d+ from web`, call("send", `"to":"web","text":"ping"`))
		s.model.on("web", `message m\d+ from api`, call("send", `"to":"api","text":"pong"`))
		api := s.open(protocol.Codex, "api")
		s.open(protocol.Codex, "web")
		api.prompt("begin the rally")
		s.result("api", string(protocol.HopLimit))
		s.stoppedAtTheFifthHop("web")
	}, protocol.Codex)
}

// stoppedAtTheFifthHop checks the last five messages, which api and its partner have sent in turn.
func (s *stage) stoppedAtTheFifthHop(partner string) {
	s.T.Helper()
	log := rig.Lines[envelope.Message](s.Run("shop", "log", "--json", "-n", "5"))
	rig.Equal(s.T, "sends", len(log), 5)
	for i, m := range log {
		rig.Equal(s.T, "the hop", m.Hop, i+1)
		rig.Equal(s.T, "it was refused", m.State == envelope.Refused, m.Hop > 4)
		rig.Equal(s.T, "the sender", m.From, []string{"api", partner}[i%2])
	}
}

// Each host has a worktree of its name, and passes on what it has read. One that cannot be woken listens.
func TestAMessageGoesRoundAllHosts(t *testing.T) {
	names := slices.Sorted(maps.Keys(hosts))
	isolate(t, func(s *stage) {
		s.Configure(fmt.Sprint("max_hops = ", len(names)))
		s.install()
		const parcel = "parcel 4711"
		pass := func(i int, what string) step {
			return call("send", fmt.Sprintf(`"to":%q,"text":"%s passes on %s"`, names[(i+1)%len(names)], names[i], what))
		}
		var terminals []*terminal
		for i, name := range names {
			folder := string(name)
			s.Git("shop", "worktree", "add", "-q", "../"+folder)
			if i > 0 {
				s.model.on(folder, `\| \w+ passes on (parcel \d+)`, pass(i, "${1}"))
			}
			if hosts[name].noWake != "" {
				s.model.on(folder, "wait for the parcel|No unread messages", call("read", `"wait_seconds":600`))
			}
			terminals = append(terminals, s.open(name, folder))
		}
		for i, name := range names[1:] {
			if hosts[name].noWake != "" {
				terminals[i+1].prompt("wait for the parcel")
			}
		}
		s.model.on(string(names[0]), "send it round", pass(0, parcel))
		terminals[0].prompt("send it round")

		for i, name := range names {
			s.delivered(string(names[(i+1)%len(names)]), fmt.Sprint(name, " passes on ", parcel), fmt.Sprintf("from %s (agent in %[1]s)", name))
			rig.Equal(t, "the host", s.Session(string(name)).Host, name)
		}
		log := rig.Lines[envelope.Message](s.Run("shop", "log", "--json"))
		rig.Equal(t, "sends", len(log), len(names))
		for i, m := range log {
			rig.Equal(t, "the hop of "+m.From, m.Hop, i+1)
		}
	}, names...)
}

// A host that tires of a call hands its result over later, in the user's role or
// not at all. This test takes as long as relay's longest wait on Claude Code.
func TestAWaitEndsBeforeItsHostStopsWaiting(t *testing.T) {
	isolate(t, func(s *stage) {
		s.codexSettings(catalogModel)
		s.install()
		for folder, host := range map[string]protocol.Host{"api": protocol.Claude, "web": protocol.Codex} {
			s.model.on(folder, "wait for mail", call("read", `"wait_seconds":3600`))
			s.open(host, folder).prompt("wait for mail")
		}
		s.result("web", "No unread messages")
		s.patience = 2 * time.Minute
		s.result("api", "No unread messages")
	})
}
