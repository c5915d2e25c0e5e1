package integration

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
)

var flips = flag.Int("flips", 1, "how many random bytes of each store file the damage test tries")

// Each file of a store is harmed in each way, after a clean stop and after a
// kill. Mail may be lost, but never in silence, and never served wrong.
func TestDamageIsReportedAndWhatIsReadableIsServed(t *testing.T) {
	t.Parallel()
	const senders = 12
	textOf := func(id client.ID) string { return fmt.Sprintf("<%s> %s", id, strings.Repeat("text ", 200)) + "end" }
	for _, end := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		w := rig.New(t)
		w.UntilJournaling("web", "reader")
		for id := client.ID(1); id <= senders; id++ {
			if id == senders/2 {
				w.Run("api", "restart").OK() // The archive has the first half, and after a kill the journal has the rest.
			}
			w.Run("api", "send", "--as", id.String(), "reader", textOf(id)).OK()
		}
		w.Signal(end)
		sound := w.Path("sound")
		rig.Must(t, os.Rename(w.Home.Store(), sound))
		random := rand.New(rand.NewPCG(*crashSeed, uint64(end)))
		rig.Must(t, fs.WalkDir(os.DirFS(sound), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			whole := w.Read(filepath.Join(sound, name))
			flipped := func(at int) string { return whole[:at] + string([]byte{whole[at] ^ 0x10}) + whole[at+1:] }
			harms := map[string]string{"emptied": "", "cut short": whole[:len(whole)/2]}
			for _, text := range []string{"<m3> text", "<m9> text"} {
				if at := strings.LastIndex(whole, text); at >= 0 {
					harms["flipped in "+text] = flipped(at + 20)
				}
			}
			for i := 0; i < *flips && whole != ""; i++ {
				at := random.IntN(len(strings.TrimRight(whole, "\x00")))
				harms[fmt.Sprint("flipped at ", at)] = flipped(at)
			}
			for harm, content := range harms {
				what := fmt.Sprintf("after %s, with %s %s", end, name, harm)
				rig.Must(t, os.RemoveAll(w.Home.Store()))
				rig.Must(t, os.CopyFS(w.Home.Store(), os.DirFS(sound)))
				w.Write(filepath.Join(w.Home.Store(), name), content)
				r := w.Run("web", "recv", "--as", "reader", "--json")
				if r.Status != 0 {
					t.Fatalf("%s: %s", what, r.Err)
				}
				got := rig.Lines[client.Message](r)
				for _, m := range got {
					rig.Equal(t, what+", the text", m.Text, textOf(m.ID))
				}
				kept, _ := filepath.Glob(w.Home.Store() + "/damaged/*/*")
				if len(got) < senders && (len(kept) < 2 || !strings.Contains(r.Err, "damaged") || w.Run("api", "doctor").Status != 1) {
					t.Errorf("%s: %d of %d messages came, with the warning %q and the files %q", what, len(got), senders, r.Err, kept)
				}
				if strings.HasPrefix(harm, "flipped in") && len(got) < senders/2-1 {
					t.Errorf("%s: only %d messages came", what, len(got))
				}
				if id := rig.One[client.Receipt](w.Run("api", "send", "reader", "new", "--json")).ID; id <= senders {
					t.Errorf("%s: the id %s was used again", what, id)
				}
				w.Signal(syscall.SIGKILL)
			}
			return nil
		}))
	}
}
