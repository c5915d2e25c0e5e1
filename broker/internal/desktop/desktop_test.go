package desktop

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"

	"github.com/relay/relay/internal/config"
)

func TestOnlyABrokerInTheAccountsRealHomeGetsTheDesktop(t *testing.T) {
	const standard = "unix:path=/run/user/1000/bus"
	for name, c := range map[string]struct {
		change func(*surroundings)
		want   Desktop
	}{
		"a stripped environment":  {func(*surroundings) {}, sessionBus{standard}},
		"an inherited address":    {func(s *surroundings) { s.buses[0] = "unix:abstract=x" }, sessionBus{"unix:abstract=x", standard}},
		"an address on a network": {func(s *surroundings) { s.buses[0] = "tcp:host=example.com" }, sessionBus{standard}},
		"a RELAY_HOME that lasts": {func(s *surroundings) { s.relayHome = "/tmpfiles/relay" }, sessionBus{standard}},
		"macOS":                   {func(s *surroundings) { s.system = "darwin" }, appleScript("/usr/bin/osascript")},
		"another HOME":            {func(s *surroundings) { s.userHome = "/home/ann/trial" }, nil},
		"another HOME on macOS":   {func(s *surroundings) { s.system, s.userHome = "darwin", "/home/ann/trial" }, nil},
		"a temporary RELAY_HOME":  {func(s *surroundings) { s.relayHome = "/tmp/trial/relay" }, nil},
		"no account, and no HOME": {func(s *surroundings) { s.accountHome, s.userHome = "", "" }, nil},
	} {
		s := surroundings{
			system: "linux", accountHome: "/home/ann", userHome: "/home/ann", relayHome: "/home/ann/.relay",
			temporary: []string{"/tmp"}, buses: []string{"", standard},
		}
		c.change(&s)
		if got, err := s.desktop(); !reflect.DeepEqual(got, c.want) || (err == nil) != (c.want != nil) {
			t.Errorf("with %s: got %v and the error %v, want %v", name, got, err, c.want)
		}
	}
}

func TestAThrowawayHomeGetsNoDesktopThoughItHasABusAddress(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path="+dir+"/bus")
	if d, err := Find(config.DesktopAuto, "/srv/relay"); d != nil || err == nil {
		t.Fatalf("got %v and the error %v", d, err)
	}
}

func TestABusThatIsNotThereIsNoFault(t *testing.T) {
	if err := (sessionBus{"unix:path=" + t.TempDir() + "/bus"}).Show(t.Context(), "title", "body"); !errors.Is(err, ErrAbsent) {
		t.Fatalf("got the error %v", err)
	}
}

func TestOsascriptGetsTextsAsArgumentsAfterTheScript(t *testing.T) {
	program := filepath.Join(t.TempDir(), "osascript")
	if err := os.WriteFile(program, []byte("#!/bin/sh\nprintf '%s\\n' \"$@\" >\"$0.args\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	const body = `-e" & (beep) & "`
	if err := appleScript(program).Show(t.Context(), "heading", body); err != nil {
		t.Fatal(err)
	}
	args, _ := os.ReadFile(program + ".args")
	script, texts, _ := strings.Cut(string(args), "\n--\n")
	if texts != "heading\n"+body+"\n" || strings.Contains(script, "beep") {
		t.Fatalf("the arguments were:\n%s", args)
	}
}

// fakeServer has one capability, and keeps the body that it is given.
type fakeServer struct {
	dbus.BusObject
	capability, body string
}

func (s *fakeServer) CallWithContext(_ context.Context, method string, _ dbus.Flags, args ...any) *dbus.Call {
	if method == service+".Notify" {
		s.body, _ = args[4].(string)
	}
	return &dbus.Call{Body: []any{[]string{s.capability}}}
}

func TestABodyIsEscapedOnlyForAServerThatReadsMarkup(t *testing.T) {
	for capability, want := range map[string]string{"body": "<b>&co", "body-markup": "&lt;b&gt;&amp;co"} {
		server := &fakeServer{capability: capability}
		if err := notify(t.Context(), server, "title", "<b>&co"); err != nil || server.body != want {
			t.Errorf("with %s: got %q and the error %v, want %q", capability, server.body, err, want)
		}
	}
}
