package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestAReaderThatCannotWriteLosesNothing(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	closed, output, err := os.Pipe()
	rig.Must(t, err)
	broken := w.Launch(rig.Cmd{Dir: "web", Args: []string{"recv", "--wait"}, Stdout: output})
	rig.Must(t, closed.Close())
	rig.Must(t, output.Close())
	w.UntilState("web-shell", protocol.Listening)
	w.Run("api", "send", "web", "precious").OK()
	if broken.Wait().Status == 0 {
		t.Error("a reader that could not write succeeded")
	}
	rig.Contains(t, w.Run("web", "recv", "--wait").OK(), "precious")
}

func TestOfTwentyRacingSendsOneIsAccepted(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	var senders []*rig.Process
	for i := range 20 {
		senders = append(senders, w.Start("api", "send", "web", fmt.Sprint("text ", i)))
	}
	var accepted []string
	for i, p := range senders {
		if r := p.Wait(); r.Status == 0 {
			accepted = append(accepted, fmt.Sprint("text ", i))
		} else {
			r.Fails(protocol.InFlight)
		}
	}
	rig.Equal(t, "accepted", len(accepted), 1)
	rig.Equal(t, "text", rig.One[client.Message](w.Run("web", "recv", "--json")).Text, accepted[0])
}

func TestOfEightRacingReadersOnePrintsTheMessage(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	w.Run("api", "send", "web", "only once").OK()
	var readers []*rig.Process
	for range 8 {
		readers = append(readers, w.Start("web", "recv"))
	}
	printed := 0
	for _, p := range readers {
		printed += strings.Count(p.Wait().OK(), "only once")
	}
	rig.Equal(t, "times printed", printed, 1)
}

func TestARingStopsAfterFourHopsAcrossARestart(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	ring := []string{"a", "b", "c"}
	for _, name := range ring {
		w.Run("api", "join", "--as", name).OK()
	}
	for hop := 1; hop <= 4; hop++ {
		from, to := ring[(hop-1)%3], ring[hop%3]
		w.Run("api", "send", "--as", from, to, "pass it on").OK()
		rig.Equal(t, "hop", rig.One[client.Message](w.Run("api", "recv", "--as", to, "--json")).Hop, hop)
		if hop == 2 {
			w.Signal(syscall.SIGKILL)
		}
	}
	rig.Contains(t, w.Run("api", "send", "--as", "b", "c", "pass it on").Fails(protocol.HopLimit), "hop 5", "ask")
	rig.Equal(t, "hop of a new chain", rig.One[client.Receipt](w.Run("api", "send", "--as", "b", "c", "fresh", "--new-chain", "--json")).Hop, 1)
	w.Run("api", "resume", "b").OK()
	rig.Equal(t, "hop after resume", rig.One[client.Receipt](w.Run("api", "send", "--as", "b", "a", "on", "--json")).Hop, 1)
}

func TestReportsToAFollowingReaderAllPassAtHopOne(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	reader := w.Start("web", "recv", "--follow", "--json")
	w.UntilState("web-shell", protocol.Listening)
	sender := w.Client("api", "")
	for i := range 50 {
		text := fmt.Sprintf("report %d.", i)
		receipt, err := sender.Send(t.Context(), "web", text, client.IfPending(protocol.Wait))
		rig.Must(t, err)
		rig.Equal(t, "hop", receipt.Hop, 1)
		reader.UntilPrinted(text)
	}
	rig.Equal(t, "messages", strings.Count(reader.Printed(), "\n"), 50)
}

func TestOfTwoWhoAskEachOtherOneIsToldAndCanAnswer(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("api", "join").OK()
	w.Run("web", "join").OK()
	askers := map[string]*rig.Process{"api": w.Start("api", "ask", "web", "you first"), "web": w.Start("web", "ask", "api", "no, you")}
	w.Until("one is refused", func() bool { return askers["api"].Ended() || askers["web"].Ended() })
	told, waiting := "api", "web"
	if askers["web"].Ended() {
		told, waiting = waiting, told
	}
	askers[told].Wait().Fails(protocol.Deadlock)
	question := rig.One[client.Message](w.Run(told, "recv", "--json"))
	w.Run(told, "reply", question.ID.String(), "all right").OK()
	rig.Equal(t, "the bare answer", askers[waiting].Wait().OK(), "all right\n")
}

func TestTenRoundsOfQuestionsPassWithProgressAndLateAnswers(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	for round := range 10 {
		late, timeout := round%2 == 1, "5m"
		if late {
			timeout = "1ms"
		}
		lead := w.Start("api", "ask", "web", "next task", "--timeout", timeout)
		question := rig.One[client.Message](w.Run("web", "recv", "--wait", "--json"))
		rig.Equal(t, "the question's hop", question.Hop, 1)
		w.Run("web", "send", "api", "halfway").OK()
		if late {
			lead.Wait().Fails(protocol.Timeout)
		}
		w.Run("web", "reply", question.ID.String(), "done").OK()
		want := "halfway\ndone"
		if !late {
			rig.Equal(t, "the answer", lead.Wait().OK(), "done\n")
			want = "halfway"
		}
		rig.Equal(t, "the lead's mail", rig.One[client.Message](w.Run("api", "recv", "--json")).Text, want)
	}
}

func TestWaitingSendsGoInOrderOfArrival(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	reader, watcher := w.Client("web", "reader"), w.Client("web", "")
	w.Run("api", "send", "reader", "0").OK()
	var senders []*rig.Process
	for i := 1; i <= 4; i++ {
		before, err := watcher.Watch(t.Context(), protocol.Version{})
		rig.Must(t, err)
		senders = append(senders, w.Start("api", "send", "reader", fmt.Sprint(i), "--if-pending", "wait"))
		_, err = watcher.Watch(t.Context(), before.Version) // It has begun to wait.
		rig.Must(t, err)
	}
	var got string
	for len(got) < 5 {
		rig.Must(t, reader.Read(t.Context(), client.RecvOptions{Wait: true}, func(m client.Message) error {
			got += m.Text
			return nil
		}))
	}
	rig.Equal(t, "order", got, "01234")
	for _, p := range senders {
		p.Wait().OK()
	}
}

func TestALeaseEndsWithItsConnection(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	dying := w.Client("web", "reader")
	w.Run("api", "send", "reader", "first").OK()
	leased, err := dying.Recv(t.Context(), client.RecvOptions{})
	rig.Must(t, err)
	rig.Equal(t, "another reader's mail", w.Run("web", "recv", "--as", "reader").OK(), "")
	rig.Contains(t, w.Run("api", "send", "reader", "second", "--if-pending", "replace").Fails(protocol.InFlight), "being read")
	rig.Must(t, dying.Close())
	again := rig.One[client.Message](w.Run("web", "recv", "--as", "reader", "--wait", "--json"))
	rig.Equal(t, "id", again.ID, leased.Messages[0].ID)
}

func TestAnAcknowledgementCannotSwallowTextThatJoinedLater(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	reader := w.Client("web", "reader")
	w.Run("api", "send", "reader", "seen").OK()
	leased, err := reader.Recv(t.Context(), client.RecvOptions{})
	rig.Must(t, err)
	rig.Must(t, reader.Release(t.Context(), leased.Messages...))
	w.Run("api", "post", "reader", "unseen").OK()
	rig.Must(t, reader.Ack(t.Context(), leased.Messages...))
	rig.Equal(t, "state", rig.One[client.Message](w.Run("api", "show", "m1", "--json")).State, envelope.Queued)
	rig.Contains(t, w.Run("web", "recv", "--as", "reader").OK(), "unseen")
}

func TestACallWhoseContextEndsConsumesNothing(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	reader := w.Client("web", "reader")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := reader.Recv(ctx, client.RecvOptions{Wait: true})
	rig.Is(t, err, protocol.Timeout)
	rig.Equal(t, "matches the context's error", errors.Is(err, context.DeadlineExceeded), true)
	w.Run("api", "send", "reader", "for the next one").OK()
	rig.Contains(t, w.Run("web", "recv", "--as", "reader", "--wait").OK(), "for the next one")
}

func TestAnAskerGetsOnlyItsAnswerAndTheRestStaysUnread(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "max_message_bytes = 40")
	w.Run("web", "join").OK()
	asker := w.Start("api", "ask", "web", "which port?")
	w.Run("web", "recv", "--wait").OK()
	rig.Must(t, asker.Process.Signal(syscall.SIGSTOP))
	w.Signal(syscall.SIGKILL)
	w.Run("web", "send", "api", "progress").OK()
	w.Run("web", "reply", "m1", "8080").OK()
	w.Run("web", "send", "api", "later", "--if-pending", "replace").OK()
	rig.Must(t, asker.Process.Signal(syscall.SIGCONT))
	rig.Equal(t, "the answer", asker.Wait().OK(), "8080\n")

	w.Run("api", "ask", "web", "and then?", "--no-wait").OK()
	long := strings.Repeat("x", 30)
	w.Run("web", "reply", "m3", long).OK()
	rig.Contains(t, w.Run("api", "recv").OK(), "  | progress\n  | 8080\n  | later\n", "  | "+long)
}

func TestTwoWhoWaitToBeReadByEachOtherAreTold(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	w.Start("api", "send", "web", "x", "--until-read")
	w.Until("it waits", func() bool { return len(w.Session("api-shell").WaitingOn) > 0 })
	w.Run("web", "send", "api", "y", "--until-read").Fails(protocol.Deadlock)
}
