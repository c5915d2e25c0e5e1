package startup

import (
	"strings"
	"testing"
	"time"

	"github.com/relay/relay/internal/hosts"
)

func TestWhatAStartingHelperWaitsFor(t *testing.T) {
	const preparing, running, registered, busy = 0, 1, 2, 3
	type step struct {
		after  time.Duration
		stage  int
		screen string
		// want is part of what it needs, or "started".
		want string
	}
	host := &hosts.Helper{Dialogs: []hosts.Dialog{{Shows: "Sign in to go on", Needs: "a password"}}, LoggedOut: "logged out", LoggedIn: "welcome"}
	for name, c := range map[string]struct {
		hasSetup bool
		steps    []step
	}{
		"a known dialog, wrapped": {false, []step{{0, running, "loading", ""}, {time.Second, running, "  Sign in to\n  go on", "a password"}}},
		"an unknown dialog":       {false, []step{{0, running, "", ""}, {29 * time.Second, running, "new?", ""}, {30 * time.Second, running, "new?", "it seems"}}},
		"a slow start":            {false, []step{{0, running, "", ""}, {time.Minute, running, "\n\n", ""}, {80 * time.Second, running, "logo", ""}}},
		"nothing is ever drawn":   {false, []step{{0, running, "", ""}, {2 * time.Minute, running, "", "it seems"}}},
		"a profile that hangs":    {false, []step{{29 * time.Second, preparing, "", ""}, {30 * time.Second, preparing, "", "login shell"}}},
		"a set-up that hangs":     {true, []step{{9 * time.Minute, preparing, "Sign in to go on", ""}, {10 * time.Minute, preparing, "", "set-up command"}}},
		"after a long set-up":     {true, []step{{5 * time.Minute, running, "", ""}, {6 * time.Minute, running, "new?", "it seems"}}},
		"registered":              {true, []step{{0, preparing, "", ""}, {time.Second, registered, "", ""}, {2 * time.Second, registered, "Sign in to go on", "started"}}},
		"busy":                    {false, []step{{0, busy, "", ""}, {2 * time.Second, busy, "", ""}, {3 * time.Second, busy, "", "started"}}},
		"logged out, after a turn": {false, []step{
			{0, busy, "", ""}, {time.Second, busy, "", ""}, {1200 * time.Millisecond, registered, "", ""}, {2 * time.Second, registered, "logged out", "a login"},
		}},
		"logged out": {false, []step{
			{0, registered, "", ""}, {time.Second, registered, "logged out", "a login"}, {time.Minute, registered, "logged out\nwelcome", "started"},
		}},
	} {
		began := time.Now()
		p := progress{host: host, hasSetup: c.hasSetup, since: began}
		for _, s := range c.steps {
			got, started := p.judge(look{began.Add(s.after), s.stage == preparing, s.stage >= registered, s.stage == busy, s.screen})
			if started {
				got = "started"
			}
			if !strings.Contains(got, s.want) || (got == "") != (s.want == "") {
				t.Errorf("%s, after %s: got %q, want %q", name, s.after, got, s.want)
			}
		}
	}
}
