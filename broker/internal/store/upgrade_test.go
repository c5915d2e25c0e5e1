package store

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// format1Events returns a row of each kind that the upgrade rewrites.
func format1Events(n int) []record.Event {
	session, guard := &record.Session{ID: record.SessionID(n)}, &record.Guard{Session: record.SessionID(n)}
	session.OldHelper, session.OldSocket, guard.OldSendbacks = &record.Helper{Stage: protocol.HelperRequested}, "/run/relay.sock", 2
	joined := messageEvents(envelope.ID(n), envelope.Queued, time.Now(), "one\ntwo")
	joined[0].Part.To.Name, joined[0].Part.Extra = "web@desk", 1
	return append(joined, record.Event{Session: session}, record.Event{Guard: guard})
}

// killedFormat1Store returns a store with some rows in its archive, and some only in its journal.
func killedFormat1Store(t *testing.T) Dir {
	dir := Dir(t.TempDir())
	o, end := open(t, dir, roomy)
	must(t, o.Append(format1Events(1)))
	must(t, o.Checkpoint())
	must(t, o.Append(format1Events(2)))
	end(false)
	must(t, os.WriteFile(dir.format(), []byte("relay store format 1\n"), 0o600))
	return dir
}

func copyOf(t *testing.T, dir Dir) Dir {
	to := t.TempDir()
	must(t, os.CopyFS(to, os.DirFS(string(dir))))
	return Dir(to)
}

// digest returns a hash of the names and contents of a store's files.
func digest(dir Dir) string {
	hash := sha256.New()
	_ = filepath.WalkDir(string(dir), func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path) // Files come and go.
		_, err := fmt.Fprintf(hash, "%s %s", path, data)
		return err
	})
	return string(hash.Sum(nil))
}

// A process that is stopped has left in its files what a kill at that moment would.
// So this stops one after each change that it sees, and opens a copy of the files.
func TestAKillWhileUpgradingLosesNothing(t *testing.T) {
	if dir := os.Getenv("STORE_TO_UPGRADE"); dir != "" {
		open(t, Dir(dir), roomy)
		must(t, os.WriteFile(Dir(dir).join("opened"), nil, 0o600))
		_, _ = io.ReadAll(os.Stdin)
		return
	}
	t.Parallel()
	dir := killedFormat1Store(t)
	want, end := open(t, copyOf(t, dir), roomy)
	end(true)
	const rows = 1 + 2*(5+4) // The marks, and twice a session's five rows and two parts with their texts.
	if len(want.Events) != rows || slices.ContainsFunc(want.Events, record.Event.Outdated) {
		t.Fatalf("the upgrade gave %d rows, and not %d of format 2", len(want.Events), rows)
	}

	seen := digest(dir)
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = []string{"STORE_TO_UPGRADE=" + string(dir), "HOME=" + t.TempDir()}
	_, err := child.StdinPipe()
	must(t, err)
	must(t, child.Start())
	defer func() { _, _ = child.Process.Kill(), child.Wait() }()
	var copies []Dir
	for opened := false; !opened; {
		for deadline := time.Now().Add(patience); digest(dir) == seen; {
			if time.Now().After(deadline) {
				t.Fatal("the upgrade has stalled")
			}
		}
		must(t, child.Process.Signal(syscall.SIGSTOP))
		_, err := syscall.Wait4(child.Process.Pid, nil, syscall.WUNTRACED, nil)
		must(t, err)
		seen, opened, copies = digest(dir), exists(dir.join("opened")), append(copies, copyOf(t, dir))
		must(t, child.Process.Signal(syscall.SIGCONT))
	}

	t.Logf("%d kills", len(copies))
	for i, killed := range copies {
		got, end := open(t, killed, roomy)
		must(t, got.Verify())
		end(true)
		if format, _ := killed.readFormat(); format != Format || got.Damage != "" || !reflect.DeepEqual(got.Events, want.Events) {
			t.Fatalf("after kill %d: format %d, %d of %d rows, and the damage %q", i, format, len(got.Events), rows, got.Damage)
		}
	}
}
