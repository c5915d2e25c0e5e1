package core

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

func (f *fixture) expectInMemory(want ...envelope.ID) {
	f.t.Helper()
	var got []envelope.ID
	for id := range f.Mail.NextID() {
		if f.Mail.Get(id) != nil {
			got = append(got, id)
		}
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("in memory are %v, want %v", got, want)
	}
}

func TestAQuestionAndItsAnswerLeaveMemoryOnceTheyAreRead(t *testing.T) {
	f := newFixture(t)
	me, api := f.join("me"), f.join("api")
	me.Token = 1
	must(f, f.ops.Send, me, protocol.SendRequest{To: "api", Text: "question", Ask: true, Until: protocol.UntilAnswered})
	f.read(api)
	f.expectInMemory(1)
	must(f, f.ops.Send, api, protocol.SendRequest{ReplyTo: 1, Text: "answer"})
	// The answer has come before the call that collects it.
	if m := must(f, f.ops.Await, me, protocol.AwaitRequest{ID: 1, Until: protocol.UntilAnswered}); m.Text != "answer" {
		t.Fatalf("the asker got %+v", m)
	}
	f.expectInMemory(2)
	must(f, f.ops.Ack, me, protocol.AckRequest{Ack: []protocol.Mark{{ID: 2}}})
	f.expectInMemory()
}

func TestAnUnansweredQuestionLeavesMemoryAfterMessageTTL(t *testing.T) {
	f := newFixture(t, func(s *config.Settings) { s.MessageTTL = time.Hour })
	me, api := f.join("me"), f.agent("api")
	must(f, f.ops.Send, me, protocol.SendRequest{To: "api", Text: "question", Ask: true})
	f.do(func() { f.Doorbells.Rang(f.TakeOutput().Rings[0], nil) })
	f.read(api)
	f.after(time.Hour)
	f.expectInMemory(1)
	f.after(sweepEvery)
	f.expectInMemory()
}

func TestAMessageStaysInMemoryUntilItsRingIsReportedOn(t *testing.T) {
	f := newFixture(t)
	me, api := f.join("me"), f.agent("api")
	must(f, f.ops.Send, me, protocol.SendRequest{To: "api", Text: "hello"})
	ring := f.TakeOutput().Rings[0]
	f.read(api)
	f.expectInMemory(1)
	if listed := must(f, f.ops.Queues, me, protocol.QueuesRequest{}).Messages; listed != nil {
		t.Fatalf("a message that has been read is listed as unread: %+v", listed)
	}
	f.do(func() { f.Doorbells.Rang(ring, nil) })
	f.expectInMemory()
}

func TestAReplyThatWaitsKeepsItsParentInMemory(t *testing.T) {
	f := newFixture(t)
	me, api := f.join("me"), f.join("api")
	must(f, f.ops.Send, me, protocol.SendRequest{To: "api", Text: "parent"})
	must(f, f.ops.Send, api, protocol.SendRequest{To: "me", Text: "unread"})
	begin(f, f.ops.Send, api, protocol.SendRequest{ReplyTo: 1, Text: "reply", IfPending: protocol.Wait})
	f.read(shell("api"))
	f.expectInMemory(1, 2)
	f.do(func() { f.Callers.Disconnect(api.Conn) })
	f.expectInMemory(2)
}

func TestARetryIsNotSentAgainThoughItsMessageHasLeftTheHistory(t *testing.T) {
	f := newFixture(t)
	me, api, req := f.join("me"), f.join("api"), protocol.SendRequest{To: "api", Text: "hello", Key: "key"}
	must(f, f.ops.Send, me, req)
	f.read(api)
	if r := must(f, f.ops.Send, me, req); r.ID != 1 || f.Mail.NextID() != 2 {
		t.Fatalf("the retry got %+v", r)
	}
	f.after(10 * time.Minute)
	if !slices.ContainsFunc(f.TakeOutput().Events, func(e record.Event) bool { return e.DropKeys != 0 }) {
		t.Fatal("the key is still stored after its 10 minutes")
	}
}

func TestAnAskerIsToldIfItsAnswerHasLeftTheHistory(t *testing.T) {
	f := newFixture(t)
	me, api := f.join("me"), f.join("api")
	must(f, f.ops.Send, me, protocol.SendRequest{To: "api", Text: "news"})
	must(f, f.ops.Send, me, protocol.SendRequest{To: "api", Text: "question", Ask: true, IfPending: protocol.Append})
	must(f, f.ops.Send, api, protocol.SendRequest{ReplyTo: 1, Text: "answer"})
	f.read(me)
	if o := begin(f, f.ops.Await, me, protocol.AwaitRequest{ID: 1, Until: protocol.UntilAnswered}); !errors.Is(o.err, protocol.UnknownMessage) {
		t.Fatalf("the asker got %+v", o)
	}
}

func TestAConnectionWaitsOnAtMost1024Messages(t *testing.T) {
	f := newFixture(t, func(s *config.Settings) { s.ShellRate = 0 })
	me, api := f.join("me"), f.join("api")
	send := func(token uint64) error {
		c := shell("me")
		c.Conn, c.Token = me.Conn, token
		defer f.read(api)
		return begin(f, f.ops.Send, c, protocol.SendRequest{To: "api", Text: "hello", Until: protocol.UntilRead}).err
	}
	for token := range uint64(1024) {
		if err := send(token + 1); err != nil {
			t.Fatal(token, err)
		}
	}
	if err := send(2000); !errors.Is(err, protocol.Limit) {
		t.Fatalf("one more got %v", err)
	}
	// Collecting a wait makes room, and so does abandoning one.
	me.Token = 1
	must(f, f.ops.Await, me, protocol.AwaitRequest{ID: 1, Until: protocol.UntilRead})
	me.Token = 2
	must(f, f.ops.Abandon, me, protocol.None{})
	if err := errors.Join(send(2001), send(2002)); err != nil {
		t.Fatal(err)
	}
}

func TestASendEndsTheUncollectedWaitOfAnEarlierOneWithItsCallNumber(t *testing.T) {
	f := newFixture(t)
	me := f.join("me")
	me.Token = 1
	for _, to := range []string{"api", "web"} {
		f.join(to)
		must(f, f.ops.Send, me, protocol.SendRequest{To: to, Text: "hello", Until: protocol.UntilRead})
	}
	if targets := must(f, f.ops.Join, me, protocol.None{}).WaitingOn; !slices.Equal(targets, []string{"web"}) {
		t.Fatalf("it waits on %q", targets)
	}
	first := begin(f, f.ops.Await, me, protocol.AwaitRequest{ID: 1, Until: protocol.UntilRead})
	if f.read(shell("api")); first.result.ID != 1 {
		t.Fatalf("the wait for m1 ended with %+v", first)
	}
}
