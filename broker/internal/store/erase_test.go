package store

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
)

var eraseKills = flag.Int("erase-kills", 6, "how many times to kill a store that is erasing")

// eraseNow erases without the usual pause.
func eraseNow(s *Store) error {
	return s.maintain(func() error {
		s.erasure.notBefore = time.Time{}
		s.erasure.within(0)
		return s.sweep()
	})
}

// writeAndErase runs until it is killed. It prints the id of each unread message once that is stored.
func writeAndErase(t *testing.T, dir Dir) {
	o, _ := open(t, dir, Limits{Bytes: 1, Age: time.Hour})
	go func() {
		for id := envelope.ID(1); ; id++ {
			if o.Append(messageEvents(id, envelope.Queued, time.Now(), "unread")) == nil {
				fmt.Println(uint64(id))
			}
		}
	}()
	for {
		// A large row that is soon deleted makes the archive worth compacting.
		must(t, o.Append([]record.Event{{Task: &record.Task{ID: 1, Title: strings.Repeat("x", 1<<20)}}}))
		must(t, o.Checkpoint())
		must(t, o.Append([]record.Event{{DropTask: 1}}))
		must(t, eraseNow(o.Store))
		must(t, eraseNow(o.Store))
	}
}

func TestAKillWhileErasingOrCompactingLosesNothing(t *testing.T) {
	if dir := os.Getenv("STORE_TO_ERASE"); dir != "" {
		writeAndErase(t, Dir(dir))
	}
	t.Parallel()
	for round := range *eraseKills {
		dir := Dir(t.TempDir())
		child := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$")
		child.Env = []string{"STORE_TO_ERASE=" + string(dir)}
		out, err := child.StdoutPipe()
		must(t, err)
		must(t, child.Start())
		stored := 0
		for lines := bufio.NewScanner(out); lines.Scan(); {
			stored, err = strconv.Atoi(lines.Text())
			if err != nil || stored > 1+round*37%400 {
				_ = child.Process.Kill()
			}
			must(t, err)
		}
		_ = child.Wait() // It was killed.
		o, end := open(t, dir, roomy)
		must(t, o.Verify())
		if got := len(texts(o.Events)); stored == 0 || got < stored || o.Damage != "" {
			t.Fatalf("%d of %d messages are there, with the damage %q", got, stored, o.Damage)
		}
		end(true)
	}
}

func TestABusyStoreAtItsLimitIsCompactedOnlyOnceItIsQuiet(t *testing.T) {
	t.Parallel()
	dir, text := Dir(t.TempDir()), strings.Repeat("x", 30<<10)
	o, end := open(t, dir, Limits{Bytes: 64 << 10, Age: time.Hour})
	defer end(true)
	first, err := os.Stat(dir.archive())
	must(t, err)
	copied := func() bool {
		now, err := os.Stat(dir.archive())
		must(t, err)
		return !os.SameFile(first, now)
	}
	// Only this test may erase, so that no erasure finds a pause in the traffic.
	postpone := func() error { o.erasure.notBefore = time.Now().Add(time.Hour); return nil }
	for id := envelope.ID(1); id <= 100; id += 20 {
		must(t, o.maintain(postpone))
		for _, state := range []envelope.State{envelope.Queued, envelope.Delivered} {
			for n := range envelope.ID(20) {
				must(t, o.Append(messageEvents(id+n, state, time.Now(), text)))
			}
			must(t, o.Checkpoint())
		}
		must(t, eraseNow(o.Store))
		if copied() {
			t.Fatalf("the archive was copied after %d messages", id+19)
		}
	}
	must(t, eraseNow(o.Store))
	if size := dir.Size(); !copied() || size > 256<<10 {
		t.Fatalf("the quiet store has %d bytes", size)
	}
}

func TestASentOutboxItemIsErased(t *testing.T) {
	t.Parallel()
	dir := Dir(t.TempDir())
	o, end := open(t, dir, roomy)
	defer end(true)
	has := func() bool {
		data, err := os.ReadFile(dir.archive())
		must(t, err)
		return strings.Contains(string(data), "the secret")
	}
	must(t, o.Append([]record.Event{{Item: &record.Item{Serial: 1, Mail: &record.Mail{Text: "the secret"}}}}))
	must(t, o.Checkpoint())
	before := has()
	must(t, o.Append([]record.Event{{Item: &record.Item{Serial: 1}}}))
	must(t, o.Checkpoint())
	must(t, eraseNow(o.Store))
	if !before || has() {
		t.Fatalf("the archive had the text before: %t, and after: %t", before, has())
	}
}
