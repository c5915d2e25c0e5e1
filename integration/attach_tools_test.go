//go:build tools

package integration

import (
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// helperAtDialog starts a helper that does not register, but asks a question in its terminal.
func helperAtDialog(w *rig.World, dir, name string) {
	w.Write("bin/claude", "#!/bin/sh\necho \"Do you trust $PWD?\"\nwhile read answer; do echo \"you said $answer\"; done\n")
	w.Start(dir, "spawn", name, "--host", "claude")
	w.Until(name+" has a terminal", func() bool { return strings.Contains(w.Run(dir, "attach", name).Err, "needs a terminal") })
}

func TestWithTmuxAttachGoesToAHelperAtADialogFromAnywhere(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.FakeHelpers()
	helperAtDialog(w, "shop", "tests")
	acceptFastKeys(w, w.Home.TmuxSocket())
	term := startInTerminal(w, rig.Cmd{Dir: "home", Args: []string{"attach", "tests"}})
	term.press("", `(?s)Do you trust \S+/tests.*To leave tests running: C-b d`)
	term.press("yes\r", `you said yes`)
	term.press("\x02d", `detached`)
	rig.Must(t, term.wait())

	users, _ := usersTmux(w)
	for socket, keys := range map[string][2]string{users: {"C-b d, with the prefix twice", "\x02\x02d"}, w.Home.TmuxSocket(): {"C-b L", "\x02L"}} {
		term = startInTerminal(w, rig.Cmd{Program: "tmux", Dir: "shop", Args: []string{"-S", socket, "new-session", "/bin/sh"}})
		term.press(w.Env[1]+" relayctl attach shop/tests; echo status $?\r", `(?s)you said yes.*To leave tests running: `+keys[0])
		term.press(keys[1], `status 0`)
	}
}

func TestWithTmuxAttachSaysWhyItCannot(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.FakeHelpers()
	lead := w.Agent(protocol.Claude, "api")
	helperAtDialog(w, "shop", "tests")
	w.Run("shop", "attach", "tests").Fails(protocol.Usage)
	w.Run("shop", "attach", "typo").Fails(protocol.UnknownSession)
	rig.Contains(t, w.Run("shop", "attach", "api").Fails(protocol.Refused), "not a running helper")
	rig.Contains(t, lead.Run("attach", "tests").Fails(protocol.Forbidden), "relayctl attach tests")
	noTmux := rig.Cmd{Dir: "shop", Args: []string{"attach", "tests"}, Env: []string{"PATH=" + rig.Bin}}
	rig.Contains(t, w.Exec(noTmux).Fails(protocol.Usage), "tmux is not on your PATH")

	w.Repo("other/blog")
	helperAtDialog(w, "other/blog", "tests")
	w.Until("both run", func() bool { return strings.Contains(w.Run("home", "attach", "tests").Err, "more than one") })
	rig.Contains(t, w.Run("home", "attach", "tests").Fails(protocol.Usage), "relayctl attach shop/tests", "relayctl attach blog/tests")
}

func TestWithTmuxThePersonIsToldToAttachToAHelperThatNeedsInput(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.FakeHelpers()
	spawn := w.Start("shop", "spawn", "tests", "--host", "claude")
	helper := w.Helper("tests")
	rig.Contains(t, spawn.Wait().OK(), "relayctl attach tests")
	helper.Hook("PermissionRequest", `"tool_name":"Bash"`)
	w.UntilState("tests", protocol.NeedsInput)
	rig.Contains(t, w.Run("home", "inbox").OK(), "Type: relayctl attach shop/tests")
	startTop(w).press("", `relayctl attach tests`)
}
