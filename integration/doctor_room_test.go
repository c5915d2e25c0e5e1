package integration

import (
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
)

func TestDoctorTellsOfALimitThatIsReachedOrNear(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "max_sessions = 2", "max_pending_bytes = 10000")
	w.Run("web", "join").OK()
	rig.Lacks(t, w.Run("api", "doctor").OK(), "reached")
	w.Run("api", "send", "web", strings.Repeat("x", 9200)).OK()
	r := w.Run("api", "doctor")
	rig.Equal(t, "the exit status", r.Status, 1)
	rig.Contains(t, r.Out, "max_sessions is reached (2 of 2)", "relayctl forget", "max_pending_bytes is nearly reached")
}
