package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestAnAgentNeitherSeesNorIsRungForHeldMailAndCannotSteer(t *testing.T) {
	t.Parallel()
	w := rig.New(t, `inbound = "hold"`, `reach = "repo"`)
	w.Repo("blog")
	w.Run("blog", "join").OK()
	a := w.Agent(protocol.Claude, "api")
	tools := a.Tools()
	asker := w.Start("web", "ask", "api", "the secret")
	w.Until("it is held", func() bool { return w.Session("api").Held == 1 })
	rig.Lacks(t, tools.Call("read", "")+tools.Call("sessions", "")+a.Run("log").OK()+a.Run("queues").OK()+a.Prompt("hello"), "secret", "m1", "blog", "doorbell")
	tools.Refused(protocol.UnknownMessage, "read", `"id":"m1"`)
	a.Run("trace", "m1").Fails(protocol.UnknownMessage)
	for _, args := range [][]string{{"approve", "m1"}, {"deny", "m1"}, {"policy", "api", "--inbound", "accept"}, {"forget", "web-shell"}} {
		a.Run(args...).Fails(protocol.Forbidden)
	}
	rig.Equal(t, "doorbells", a.Rings(), 0)
	w.Run("shop", "deny", "m1").OK()
	asker.Wait().Fails(protocol.Denied)
	w.Run("web", "send", "api", "harmless").OK()
	w.Run("shop", "approve", "m2").OK()
	untilRings(w, a, 1)
}

func TestNotifyCommandHearsOfWhatNeedsThePerson(t *testing.T) {
	t.Parallel()
	w := rig.New(t, `notify_command = "cat >>notices"`, "max_hops = 1", "allowance = 1")
	a := w.Agent(protocol.Claude, "api")
	w.Client("web", "gate")
	w.Run("web", "policy", "gate", "--inbound", "hold").OK()
	a.Run("send", "gate", "$(touch pwned)").OK()
	a.Run("post", "gate", "x").Fails(protocol.AllowanceSpent)
	w.Run("web", "send", "api", "quick", "--ttl", "1ms", "--until-read").Fails(protocol.Expired)
	w.Run("web", "send", "api", "go").OK()
	a.Run("recv").OK()
	a.Run("send", "web", "x").Fails(protocol.HopLimit)
	a.Hook("Notification", `"notification_type":"permission_prompt"`)
	notices := filepath.Join(string(w.Home), "notices")
	w.Until("five notices have come", func() bool { return strings.Count(w.Read(notices), "\n") == 5 })
	var events []string
	for _, n := range rig.Lines[struct {
		Event string `json:"event"`
	}](rig.Result{T: t, Out: w.Read(notices)}) {
		events = append(events, n.Event)
	}
	rig.Equal(t, "the events", strings.Join(events, " "), "held allowance_spent expired chain_stopped needs_input")
	rig.Lacks(t, w.Read(notices), "pwned")
}

func TestLogFollowsAcrossAppendsAndARestart(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	w.Run("api", "send", "web", "one").OK()
	log := w.Start("shop", "log", "--follow", "--json")
	log.UntilPrinted(`"one"`)
	w.Run("api", "post", "web", "two").OK()
	log.UntilPrinted(`"one\ntwo"`)
	w.Run("api", "restart").OK()
	w.Run("web", "recv").OK()
	w.Run("web", "send", "api", "three").OK()
	log.UntilPrinted(`"three"`)
	rig.Equal(t, "entries", len(rig.Lines[client.Message](rig.Result{T: t, Out: log.Printed()})), 3)
}

func TestDoctorPassesAHealthySetUpAndNamesEachFaultWithItsFix(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("api", "install", "claude").OK()
	rig.Contains(t, w.Run("api", "doctor").OK(), "ok    round trip", "max_hops=4", "installed in Claude Code")
	rig.Equal(t, "sessions that it made", w.Run("api", "sessions").OK(), "")
	fails := func(parts ...string) {
		t.Helper()
		r := w.Run("api", "doctor")
		rig.Equal(t, "the exit status", r.Status, 1)
		rig.Contains(t, r.Out, parts...)
	}
	w.Agent(protocol.Claude, "api").Hook("Stop", `"permission_mode":"bypassPermissions"`)
	fails("api runs with prompts off", "crossSessionInbound")
	w.Write("home/.claude/settings.json", "{}")
	rig.Must(t, os.Chmod(string(w.Home), 0o755))
	w.Configure("max_hop = 2")
	fails("fix: relayctl install claude", "fix: chmod 700", `unknown key "max_hop"`)

	w.Configure()
	w.Signal(syscall.SIGTERM)
	program := w.Path("copy/relay")
	w.Write(program, w.Read(filepath.Join(rig.Bin, "relay")))
	w.Until("the copy starts", func() bool { return w.Command(rig.Cmd{Program: program, Args: []string{"--version"}}).Run() == nil })
	w.Launch(rig.Cmd{Program: program})
	w.Until("it serves", func() bool { _, ok := w.Broker(); return ok })
	rig.Must(t, os.Chtimes(program, time.Time{}, time.Now().Add(time.Hour)))
	fails("the running broker is stale", "fix: relayctl restart")
}

func TestDoctorFailsWhenTheStoreCannotBeWritten(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write(w.Home.Store(), "a file in the folder's place")
	r := w.Run("api", "doctor")
	rig.Equal(t, "the exit status", r.Status, 1)
	rig.Contains(t, r.Out, "ok    broker", "fail  round trip", "the store cannot be written", "fix: make room")
	rig.Must(t, os.Remove(w.Home.Store()))
	w.Until("it has recovered", func() bool { return w.Run("api", "doctor").Status == 0 })
}

func TestMailAfterWithdrawnMailRingsAgain(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	a := w.Agent(protocol.Claude, "web")
	w.Run("api", "send", "web", "wrong").OK()
	w.Run("api", "cancel", "m1").OK()
	w.Run("api", "send", "web", "right").OK()
	w.Until("it has been rung for each", func() bool { return a.Rings() == 2 })
}

func TestEachWrongAddressHasItsOwnRefusalInTheLogUpToALimit(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	c := w.Client("api", "")
	for i := range 40 {
		_, err := c.Send(t.Context(), fmt.Sprint("nobody", i), fmt.Sprint("text ", i))
		rig.Is(t, err, protocol.UnknownSession)
	}
	log := w.Run("api", "log").OK()
	rig.Contains(t, log, "→ nobody1,", "  | text 1\n", "24 times")
}

func TestDoctorTellsOfANotifyCommandThatFails(t *testing.T) {
	t.Parallel()
	w := rig.New(t, `notify_command = "no-such-program"`, `inbound = "hold"`)
	w.Run("web", "join").OK()
	w.Run("api", "send", "web", "held").OK()
	w.Until("doctor says so", func() bool { return strings.Contains(w.Run("api", "doctor").Out, "notify_command failed") })
}
