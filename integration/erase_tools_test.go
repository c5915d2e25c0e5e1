//go:build tools

package integration

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/relay/relay/integration/rig"
)

func TestWithANearlyFullDiskTrimmedTextIsErasedAndSendsGoOn(t *testing.T) {
	t.Parallel()
	w := rig.New(t, `history_age = "1s"`)
	rig.Must(t, os.MkdirAll(w.Home.Store(), 0o700))
	broker := w.Launch(rig.Cmd{Program: "unshare", Args: []string{"-rm", "sh", "-c", `mount -t tmpfs -o size=16m none "$0" && exec relay`, w.Home.Store()}})
	w.Until("it serves", func() bool { _, ok := w.Broker(); return ok || broker.Ended() })
	w.Run("web", "join").OK()
	for i := range 20 {
		w.Run("api", "send", "web", strings.Repeat("secret ", 8<<10), "--as", fmt.Sprint("s", i)).OK()
	}
	w.Run("api", "doctor").OK() // It makes a checkpoint.

	store := fmt.Sprintf("/proc/%d/root%s", broker.Process.Pid, w.Home.Store())
	if err := os.WriteFile(store+"/filler", make([]byte, 16<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
	rig.Must(t, os.Truncate(store+"/filler", int64(len(w.Read(store+"/filler")))-2<<20))
	w.Run("web", "recv").OK()
	w.Until("the texts are gone", func() bool {
		for _, content := range filesIn(store) {
			if strings.Contains(content, "secret") {
				return false
			}
		}
		return true
	})
	w.Run("api", "send", "web", "still works").OK()
	rig.Lacks(t, w.Read(w.Home.Log()), "the store failed")
}
