package integration

import (
	"flag"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

var newFixture = flag.String("new-fixture", "", "write the store of the current format to this folder of testdata/stores")

// fixtureSettings keep a fixture's contents from ageing.
var fixtureSettings = []string{`history_age = "36000d"`, `message_ttl = "36000d"`}

func writeFixture(t *testing.T, dir string) {
	w := rig.New(t, fixtureSettings...)
	w.Write("/tmp/relay-fixture/.keep", "")
	defer func() { _ = os.RemoveAll("/tmp/relay-fixture") }()
	as := func(name string, args ...string) rig.Result {
		return w.Run("/tmp/relay-fixture", append([]string{"--as", name}, args...)...)
	}
	as("bob", "status", "at work").OK()
	as("gate", "policy", "--inbound", "hold", "--reach", "repo").OK()
	as("ann", "ask", "bob", "which port?", "--no-wait").OK()
	as("bob", "recv").OK()
	as("bob", "reply", "m1", "8080").OK()
	as("ann", "send", "gate", "held, café").OK()
	as("ann", "send", "gate", "refused").Fails(protocol.InFlight)
	as("ann", "task", "add", "first", "--new-chain").OK()
	as("ann", "socket", "box", "--path", "/tmp/relay-fixture/box/relay.sock").OK()
	as("ann", "socket", "box", "--remove").OK()
	as("ann", "restart").OK() // What follows is only in the journal.
	as("gate", "send", "bob", "one").OK()
	as("gate", "post", "bob", "two").OK()
	as("ann", "task", "add", "second", "--after", "t1").OK()

	// From format 2 on: a message with two questions, a denied part and a held one.
	as("cat", "join").OK()
	as("dan", "ask", "cat", "first?", "--no-wait").OK()
	as("dan", "ask", "cat", "second?", "--no-wait", "--if-pending", "append").OK()
	as("cat", "policy", "--inbound", "hold").OK()
	as("dan", "post", "cat", "denied").OK()
	as("cat", "deny", "m6").OK()
	as("dan", "post", "cat", "held").OK()
	w.Signal(syscall.SIGKILL)
	rig.Must(t, os.CopyFS(dir, os.DirFS(w.Home.Store())))
}

// The stores in testdata were each written by a broker of their format. They never change. Their
// tasks belong to a folder that is gone, so the store's own tests look at those.
func TestStoresOfEveryReleasedFormatOpenWhole(t *testing.T) {
	t.Parallel()
	if *newFixture != "" {
		writeFixture(t, filepath.Join("testdata/stores", *newFixture))
	}
	fixtures, err := os.ReadDir("testdata/stores")
	rig.Must(t, err)
	for _, fixture := range fixtures {
		w := rig.New(t, fixtureSettings...)
		rig.Must(t, os.CopyFS(w.Home.Store(), os.DirFS(filepath.Join("testdata/stores", fixture.Name()))))
		var got string
		for _, m := range rig.Lines[client.Message](w.Run("api", "log", "--json")) {
			m.Waiting = ""
			got += m.Headline() + ": " + m.Text + "\n"
		}
		want, nextID := `m1 ann → bob, hop 1, question, answered: which port?
m2 bob → ann, hop 2, reply to m1, queued: 8080
m3 ann → gate, hop 1, held: held, café
m4 ann → gate, hop 1, refused: in_flight: refused
m5 gate → bob, hop 1, queued: one
two
`, "m7 "
		if fixture.Name() != "format-1" {
			want += "m6 dan → cat, hop 1, question, held: first?\nsecond?\nheld\nm7 dan → cat, hop 1, denied: denied\n"
			nextID = "m9 "
		}
		rig.Equal(t, fixture.Name(), got, want)
		rig.Contains(t, w.Run("api", "policy").OK(), "gate\thold\trepo\t1")
		w.Run("api", "recv", "--as", "box").Fails(protocol.Forbidden)
		rig.Equal(t, "a status", w.Session("bob").Status, "at work")
		w.Run("api", "send", "--as", "bob", "ann", "again").Fails(protocol.InFlight)
		rig.Contains(t, w.Run("api", "send", "ann", "new").OK(), nextID)
		rig.Contains(t, w.Run("api", "task", "add", "third").OK(), "t3 ")
		if fixture.Name() != "format-1" {
			m := rig.One[client.Message](w.Run("api", "recv", "--as", "cat", "--json"))
			rig.Equal(t, "the parts that are not held", m.Text, "first?\nsecond?")
			rig.Equal(t, "their questions", m.Questions, 2)
		}
		w.Run("api", "doctor").OK()
	}
}

func TestAStoreFromALaterReleaseIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write(w.Home.Store()+"/FORMAT", "relay store format 999\n")
	rig.Contains(t, w.Run("api", "recv").Fails(protocol.Storage), "format 999", "upgrade relay")
	entries, err := os.ReadDir(w.Home.Store())
	rig.Must(t, err)
	rig.Equal(t, "files in the store", len(entries), 1)
}
