package integration

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/relay/relay/integration/rig"
)

func TestQueuedNotificationsOutliveARestartAndACrash(t *testing.T) {
	t.Parallel()
	w := rig.New(t, `notify_command = "echo >>began; until [ -e go ]; do sleep 0.02; done; cat >>notices"`, `inbound = "hold"`)
	inHome := func(name string) string { return filepath.Join(string(w.Home), name) }
	untilLines := func(name string, n int) {
		w.Until(name+" has its lines", func() bool { return strings.Count(w.Read(inHome(name)), "\n") >= n })
	}
	w.Run("web", "join").OK()
	w.Run("api", "send", "web", "first", "--as", "one").OK()
	w.Run("api", "send", "web", "second", "--as", "two").OK()
	untilLines("began", 1)
	w.Run("api", "restart").OK()
	untilLines("began", 2)
	w.Run("api", "send", "web", "third", "--as", "three").OK()
	w.Signal(syscall.SIGKILL)
	w.Run("api", "sessions").OK()
	untilLines("began", 3)
	w.Write(inHome("go"), "")
	untilLines("notices", 3)

	// Once the fourth has begun, the first three are done with, and no later broker repeats them.
	w.Run("api", "send", "web", "fourth", "--as", "four").OK()
	untilLines("notices", 4)
	w.Run("api", "restart").OK()
	w.Run("api", "send", "web", "fifth", "--as", "five").OK()
	w.Until("the fifth has come", func() bool { return strings.Contains(w.Read(inHome("notices")), "five") })
	var senders []string
	for _, n := range rig.Lines[struct {
		From string `json:"from"`
	}](rig.Result{T: t, Out: w.Read(inHome("notices"))}) {
		senders = append(senders, n.From)
	}
	got := strings.Replace(strings.Join(senders, " "), "four four", "four", 1) // The restart may have come before its command ended.
	rig.Equal(t, "the senders", got, "one two three four five")
}

func TestDoctorSaysHowThePersonIsNotified(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	for setting, want := range map[string]string{
		``:                        "none: the broker's HOME is not your account's home",
		`notify_desktop = "off"`:  "none: notify_desktop is off",
		`notify_command = "true"`: "through notify_command",
		`notify_desktop = "unix:path=` + w.Path("no-bus") + `"`: "none: no desktop was found",
	} {
		w.Configure(setting)
		w.Run("api", "restart").OK()
		rig.Contains(t, w.Run("api", "doctor").OK(), want)
	}
	w.Configure(`notify_desktop = "loud"`)
	rig.Contains(t, w.Run("api", "restart").Err, "auto, off, or")
}
