package speed

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func BenchmarkInbox(b *testing.B) {
	w := world(b)
	e := emptyProgram(w)
	e.measure("`relayctl inbox --count`, empty", "", 200, command(w, "web", "inbox", "--count"))
	for i := range 1000 {
		_, err := w.Client("api", fmt.Sprint("asker", i)).Send(b.Context(), "user", small, client.Question())
		rig.Must(b, err)
	}
	e.measure("`relayctl inbox --count`, 1,000 questions", "", 50, command(w, "web", "inbox", "--count"))
	e.measure("`relayctl inbox`, 1,000 questions", "", 50, command(w, "web", "inbox"))
}

func BenchmarkAnnounce(b *testing.B) {
	w := world(b)
	for range 20 {
		w.Agent(protocol.Claude, "api")
	}
	sender := w.Client("web", "")
	send := baseline{"sends", sendOnce(w, small)}
	send.measure("an announcement to 20 agents", "", 200, func() time.Duration {
		var receipt client.Receipt
		var err error
		took := timed(func() { receipt, err = sender.Announce(b.Context(), small) })
		rig.Must(b, err)
		_, err = sender.Cancel(b.Context(), receipt.ID)
		rig.Must(b, err)
		return took
	})
}

// The helper is a stand-in that registers at once, so this is relay's, git's and tmux's share.
func BenchmarkSpawn(b *testing.B) {
	if _, err := exec.LookPath("tmux"); err != nil {
		b.Skip("it needs tmux")
	}
	w := world(b)
	w.FakeHelpers()
	var spawned, dismissed samples
	for i := range 7 {
		name := fmt.Sprint("aide", i)
		spawned = append(spawned, command(w, "api", "spawn", name, "--host", "claude")())
		dismissed = append(dismissed, command(w, "api", "dismiss", name)())
	}
	row("`relayctl spawn`", ms(spawned.median()), "", "")
	row("`relayctl dismiss`", ms(dismissed.median()), "", "")
}
