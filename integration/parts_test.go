package integration

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// askThreeAtOnce has three questions join one message before a worker on the machine to starts.
func askThreeAtOnce(t *testing.T, from, to *rig.World, address string) {
	questions := []string{"one", "two two", "three three three"}
	var askers []*rig.Process
	for _, question := range questions {
		askers = append(askers, from.Start("api", "ask", address, question, "--if-pending", "append"))
		to.Until("it has joined", func() bool { return strings.Contains(to.Run("web", "recv", "--peek").OK(), question) })
	}
	rig.Equal(t, "the one message", rig.One[client.Message](to.Run("web", "recv", "--peek", "--json")).Text, strings.Join(questions, "\n"))
	to.Start("web", "recv", "--follow", "--exec", "tee -a "+to.Path("jobs")+" | wc -w")
	for i, asker := range askers {
		rig.Equal(t, "the answer to "+questions[i], strings.TrimSpace(asker.Wait().OK()), fmt.Sprint(i+1))
	}
	rig.Equal(t, "what the jobs were given", to.Read("jobs"), strings.Join(questions, "\n")+"\n")
}

func TestEachJoinedQuestionGetsItsOwnAnswer(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	askThreeAtOnce(t, w, w, "web")
}

func TestEachJoinedQuestionGetsItsOwnAnswerAcrossALink(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		m := linked(t, rig.NewHub(t, 1).Delay(delay).Start(), 2)
		askThreeAtOnce(t, m[0], m[1], "web@b")
	})
}

func TestLogSinceShowsThePartsSentSince(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	w.Run("api", "post", "web", "earlier").OK()
	between := time.Now().Format(time.RFC3339Nano)
	w.Run("api", "post", "web", "later").OK()
	check := func() {
		t.Helper()
		m := rig.One[client.Message](w.Run("api", "log", "--since", between, "--json"))
		rig.Equal(t, "what was sent since", fmt.Sprint(m.ID, " ", m.Text), "m1 later")
	}
	check()
	w.Run("web", "recv").OK()
	w.Run("api", "restart").OK()
	check()
}

func TestDenyEndsOnlyTheHeldPart(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	w.Run("api", "send", "web", "accepted").OK()
	w.Run("web", "policy", "--inbound", "hold").OK()
	w.Run("api", "post", "web", "held").OK()
	w.Run("web", "deny", "m1").OK()
	m := rig.One[client.Message](w.Run("web", "recv", "--json"))
	rig.Equal(t, "what is read", fmt.Sprint(m.ID, " ", m.Text), "m1 accepted")
	var log []string
	for _, m := range rig.Lines[client.Message](w.Run("api", "log", "--json")) {
		log = append(log, fmt.Sprint(m.ID, " ", m.State, " ", m.Text))
	}
	rig.Equal(t, "the log", strings.Join(log, ", "), "m1 delivered accepted, m2 denied held")
}

// bytesWritten returns how much a process has written to files and sockets. It skips the test on a system that does not say.
func bytesWritten(t *testing.T, pid int) (n int) {
	counts, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", pid))
	if err != nil {
		t.Skip(err)
	}
	_, err = fmt.Sscanf(string(counts), "rchar: %d\nwchar: %d", new(int), &n)
	rig.Must(t, err)
	return n
}

func TestWritesGrowWithThePostedText(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "shell_rate = 0")
	w.Run("web", "join").OK()
	poster := w.Client("api", "poster")
	broker, _ := w.Broker()
	before := bytesWritten(t, broker.PID)
	var lines []string
	for i := range 3000 {
		lines = append(lines, fmt.Sprintf("this is line %07d", i))
		_, err := poster.Post(t.Context(), "web", lines[i])
		rig.Must(t, err)
	}
	if written := bytesWritten(t, broker.PID) - before; written >= 20<<20 {
		t.Fatalf("the broker wrote %d MiB for 63 KB of text", written>>20)
	}
	rig.Equal(t, "the text", rig.One[client.Message](w.Run("web", "recv", "--json")).Text, strings.Join(lines, "\n"))
}

func TestAQuestionCanFollowARemoteAnswerAtOnce(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		m := linked(t, rig.NewHub(t, 1).Delay(delay).Start(), 2)
		m[1].Start("web", "recv", "--follow", "--exec", "tr a-z A-Z")
		for i := range 20 {
			rig.Equal(t, "the answer", m[0].Run("api", "ask", "web@b", fmt.Sprint("round ", i)).OK(), fmt.Sprint("ROUND ", i, "\n"))
		}
	})
}

// follow reads a session's mail until the test ends, and returns a function that gives the lines read so far.
func follow(t *testing.T, reader *client.Client) (lines func() []string) {
	var (
		mu      sync.Mutex
		read    []string
		reading sync.WaitGroup
	)
	ctx, stop := context.WithCancel(t.Context())
	reading.Go(func() {
		_ = reader.Read(ctx, client.RecvOptions{Follow: true}, func(m client.Message) error {
			mu.Lock()
			defer mu.Unlock()
			read = append(read, strings.Split(m.Text, "\n")...)
			return nil
		})
	})
	t.Cleanup(func() {
		stop()
		reading.Wait()
	})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return read
	}
}

// Each post is made before the receipt for the one before it can be back.
func TestPostsToARemoteReaderThatKeepsUpAllArrive(t *testing.T) {
	t.Parallel()
	const posts, ahead = 400, 20
	m := linked(t, rig.NewHub(t, 1).Delay(2*hubDelay).Start(), 2)
	poster, lines := m[0].Client("api", "poster"), follow(t, m[1].Client("web", "reader"))
	var sent []string
	for i := range posts {
		m[1].Until("the reader keeps up", func() bool { return len(lines()) >= i-ahead })
		sent = append(sent, fmt.Sprintf("%0500d", i))
		if _, err := poster.Post(t.Context(), "reader@b", sent[i]); err != nil {
			t.Fatalf("post %d: %v", i, err)
		}
	}
	m[1].Until("all have arrived", func() bool { return len(lines()) >= posts })
	rig.Equal(t, "what was read", strings.Join(lines(), "\n"), strings.Join(sent, "\n"))
	m[0].Until("every receipt is back", func() bool { return m[0].Run("api", "queues").OK() == "" })
}

func TestACancelToAMachineThatLostItsHomeEnds(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		hub := rig.NewHub(t, 1).Delay(delay).Start()
		m := linked(t, hub, 2)
		a, b := m[0], m[1]
		a.Run("api", "send", "web@b", "lost").OK()
		b.Run("web", "recv", "--wait", "--peek").OK()
		// Packets are taken in order, so after this one the hub will not offer the first again.
		a.Run("shop", "send", "nobody@b", "x", "--until-read").Fails(protocol.UnknownSession)
		b.Signal(syscall.SIGTERM)
		rig.Must(t, os.RemoveAll(string(b.Home)))
		b.Link(hub.URL("nats://"), "b")
		a.Run("api", "cancel", "m1").OK()
		untilMessage(a, "m1", envelope.Cancelled)
	})
}

func TestUnusedRemoteAddressesMakeRoom(t *testing.T) {
	t.Parallel()
	const jobs = 1000
	m := linked(t, rig.NewHub(t, 1).Delay(hubDelay).Start(), 2)
	a, b := m[0], m[1]
	lines := follow(t, b.Client("web", "reader"))
	for i := range jobs {
		job := a.Client("api", fmt.Sprint("job", i))
		_, err := job.Send(t.Context(), "reader@b", "done")
		rig.Must(t, err)
		rig.Must(t, job.Close())
	}
	b.Until("all are read", func() bool { return len(lines()) == jobs })
	a.Until("every receipt is back", func() bool { return a.Run("api", "queues").OK() == "" })

	a.Run("api", "--as", "one-more", "send", "reader@b", "from a new address", "--until-read").OK()
	b.Run("api", "send", "web@a", "to a new address").OK()
	rig.Contains(t, a.Run("web", "recv", "--wait").OK(), "to a new address")
	rig.Contains(t, b.Run("web", "log", "--grep", "done", "-n", "2000").OK(), "job0@a")
}

func TestAShellIsToldOfARemoteRefusal(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		a := linked(t, rig.NewHub(t, 1).Delay(delay).Start(), 2)[0]
		a.Run("api", "run", "--notify", "typo@b", "--", "true").OK()
		untilMessage(a, "m1", envelope.Refused)
		rig.Contains(t, a.Run("api", "recv").OK(), "from relay", "m1 to typo@b was refused by b (unknown_session)")
	})
}
