package integration

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// filesIn returns the content of each regular file under dir, by its path.
func filesIn(dir string) map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			files[path] = string(data)
		}
		return nil // Files come and go under a running broker.
	})
	return files
}

// replaceWithCopy moves a file or folder aside, and puts a copy in its place.
func replaceWithCopy(w *rig.World, path string) error {
	aside := w.Path("aside")
	if err := os.Rename(path, aside); err != nil {
		return err
	}
	if data, err := os.ReadFile(aside); err == nil {
		return os.WriteFile(path, data, 0o600)
	}
	return os.CopyFS(path, os.DirFS(aside))
}

func TestABrokerLeavesAloneAHomeThatTookThePlaceOfItsOwn(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(w *rig.World, home string) error{
		"removed": func(_ *rig.World, home string) error { return os.RemoveAll(home) },
		"moved":   func(w *rig.World, home string) error { return os.Rename(home, w.Path("aside")) },
		"emptied": func(_ *rig.World, home string) (err error) {
			paths, _ := filepath.Glob(home + "/*")
			for _, path := range paths {
				err = errors.Join(err, os.RemoveAll(path))
			}
			return err
		},
		"replaced": func(w *rig.World, home string) error {
			return errors.Join(os.Remove(w.Home.Socket()), replaceWithCopy(w, home))
		},
	} {
		for _, signal := range []syscall.Signal{syscall.SIGCONT, syscall.SIGTERM} {
			t.Run(name+", then "+signal.String(), func(t *testing.T) {
				t.Parallel()
				w := rig.New(t)
				w.Run("api", "join").OK()
				old, _ := w.Broker()
				// The old broker is held still, so that the new one starts before it notices.
				rig.Must(t, syscall.Kill(old.PID, syscall.SIGSTOP))
				t.Cleanup(func() {
					if old.Alive() {
						_ = syscall.Kill(old.PID, syscall.SIGKILL)
					}
				})
				rig.Must(t, change(w, string(w.Home)))
				w.Run("web", "join").OK()
				w.Run("api", "send", "web", "for the new broker").OK()
				w.Signal(syscall.SIGKILL)

				before := filesIn(string(w.Home))
				rig.Must(t, errors.Join(syscall.Kill(old.PID, signal), syscall.Kill(old.PID, syscall.SIGCONT)))
				w.Until("the old broker has ended", func() bool { return !old.Alive() })
				after := filesIn(string(w.Home))
				for path, content := range before {
					if now, ok := after[path]; !ok || now != content {
						t.Errorf("%s was changed or removed", path)
					}
					delete(after, path)
				}
				for path := range after {
					t.Errorf("%s was added", path)
				}
				rig.Contains(t, w.Run("web", "recv").OK(), "for the new broker")
				w.Run("web", "doctor").OK()
			})
		}
	}
}

func TestNoSendIsAcceptedIntoFilesThatWereRemovedOrReplaced(t *testing.T) {
	t.Parallel()
	const block = "journal/jetstream/broker/streams/JOURNAL/msgs/*.blk"
	changes := map[string]func(*rig.World, string) error{
		"removed":  func(_ *rig.World, path string) error { return os.RemoveAll(path) },
		"replaced": replaceWithCopy,
	}
	for part, named := range map[string]string{".": "the store was", "archive.db": "archive was", "journal": "journal was", block: "journal was"} {
		for how, change := range changes {
			t.Run(filepath.Base(filepath.Join("store", part))+" "+how, func(t *testing.T) {
				t.Parallel()
				w := rig.New(t)
				w.Run("web", "join").OK()
				w.UntilJournaling("shop", "")
				w.Run("shop", "send", "web", "from before").OK()
				paths, _ := filepath.Glob(filepath.Join(w.Home.Store(), part))
				rig.Must(t, change(w, paths[len(paths)-1]))

				w.Until("a send is accepted", func() bool {
					r := w.Run("web", "join")
					if r.Status == 0 {
						r = w.Run("api", "post", "web", "from after")
					}
					rig.Lacks(t, r.Err, "/proc/")
					return r.Status == 0
				})
				rig.Contains(t, w.Run("api", "doctor").Out, named+" removed or replaced")
				rig.Contains(t, w.Read(w.Home.Log()), named+" removed or replaced")
				w.Signal(syscall.SIGKILL)
				got := w.Run("web", "recv").OK()
				rig.Contains(t, got, "from after")
				if how == "replaced" || strings.HasPrefix(part, "journal") {
					rig.Contains(t, got, "from before")
				}
			})
		}
	}
}

func TestAnArchiveThatIsOverwrittenInPlaceIsOpenedAgain(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	archive := filepath.Join(w.Home.Store(), "archive.db")
	w.Run("web", "join").OK()
	w.Run("web", "stop").OK()
	backup := w.Read(archive)
	w.Run("shop", "send", "web", "not in the backup").OK()
	w.Write(archive, backup)
	w.Until("a send is accepted", func() bool { return w.Run("api", "post", "web", "from after").Status == 0 })
	rig.Contains(t, w.Run("api", "doctor").Out, "archive was removed or replaced")
	w.Signal(syscall.SIGKILL)
	rig.Contains(t, w.Run("web", "recv").OK(), "from after")
}

func TestAConnectionToABrokerWhoseHomeIsGoneHasNoSendAcceptedThere(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Client("web", "reader")
	sender := w.Client("api", "sender")
	old, _ := w.Broker()
	rig.Must(t, os.RemoveAll(string(w.Home)))
	_, err := client.Do(t.Context(), sender, protocol.OpSend, protocol.SendRequest{To: "reader", Text: "into nothing"})
	if err == nil {
		t.Error("the send was accepted")
	}
	w.Until("the old broker has ended", func() bool { return !old.Alive() })
}

// secretsIn counts the texts of passSecrets that some file of the home has.
func secretsIn(w *rig.World, count int) (found int) {
	var all strings.Builder
	for _, content := range filesIn(string(w.Home)) {
		all.WriteString(content)
	}
	for i := range count {
		if strings.Contains(all.String(), fmt.Sprintf("secret-%d.", i)) {
			found++
		}
	}
	return found
}

// passSecrets sends and reads messages of about that many bytes.
func passSecrets(w *rig.World, count, size int) {
	w.Run("web", "join").OK()
	for i := range count {
		text := fmt.Sprintf("secret-%d.", i)
		w.Run("api", "send", "web", strings.Repeat(text, size/len(text)), "--as", fmt.Sprint("s", i%5)).OK()
		w.Run("web", "recv").OK()
	}
}

func storeBytes(w *rig.World) (total int) {
	for _, content := range filesIn(w.Home.Store()) {
		total += len(content)
	}
	return total
}

func TestAnIdleBrokerErasesOldTextAndGivesBackItsSpace(t *testing.T) {
	t.Parallel()
	w := rig.New(t, `history_age = "4s"`)
	w.Run("shop", "join").OK()
	w.Run("api", "send", "shop-shell", "unread, so kept").OK()
	passSecrets(w, 30, 60<<10)
	w.Until("the texts are gone, and the store is small", func() bool { return secretsIn(w, 30) == 0 && storeBytes(w) < 256<<10 })
	w.Run("api", "post", "shop-shell", "and one more").OK()
	w.Signal(syscall.SIGKILL)
	rig.Contains(t, w.Run("shop", "recv").OK(), "unread, so kept", "and one more")
	w.Run("shop", "doctor").OK()
}

func TestTextBeyondTheHistorysSizeIsErased(t *testing.T) {
	t.Parallel()
	w := rig.New(t, `history_bytes = "1MiB"`)
	passSecrets(w, 30, 60<<10)
	w.Until("the oldest texts are gone", func() bool { return secretsIn(w, 12) == 0 })
	rig.Contains(t, w.Run("web", "show", "m30").OK(), "secret-29.")
}

func TestARestartErasesTrimmedTextRemovedTasksAndOldRows(t *testing.T) {
	t.Parallel()
	for _, end := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		w := rig.New(t)
		passSecrets(w, 20, 100)
		w.Run("api", "task", "add", "secret-20.").OK()
		w.Run("api", "status", "secret-21.").OK()
		w.Run("api", "doctor").OK() // It makes a checkpoint.
		w.Run("api", "task", "remove", "t1").OK()
		w.Run("api", "status", "something else").OK()
		w.Signal(end)
		for _, leftover := range []string{"archive.db.new", "journal.spare.new/1.blk"} {
			w.Write(filepath.Join(w.Home.Store(), leftover), "secret-22.")
		}
		w.Configure(`history_age = "1ms"`)
		w.Run("api", "restart").OK()
		rig.Equal(t, "texts in the files after "+end.String(), secretsIn(w, 23), 0)
	}
}

func TestARemovedTaskIsErasedWithoutARestart(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("api", "task", "add", "secret-0.").OK()
	w.Run("api", "doctor").OK()
	w.Run("api", "task", "remove", "t1").OK()
	w.Until("its title is gone", func() bool { return secretsIn(w, 1) == 0 })
}
