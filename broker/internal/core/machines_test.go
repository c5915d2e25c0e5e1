package core

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/remote"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

// linked is a core on the machine laptop, with the shell me.
type linked struct {
	*fixture
	me     *call.Call
	serial uint64
}

func newLinked(t *testing.T, changes ...func(*config.Settings)) *linked {
	f := newFixture(t, changes...)
	f.do(func() { f.Directory.SetMachine("laptop") })
	return &linked{fixture: f, me: f.join("me")}
}

// mail returns a valid message for me.
func (l *linked) mail(from string) *record.Mail {
	return &record.Mail{
		Origin: record.Origin{ID: envelope.ID(l.serial + 1), To: 5}, From: from, FromKind: envelope.Shell, To: "me", Text: "hello", Hop: 1,
		At: l.now.UnixNano(), ExpiresAt: l.now.Add(time.Hour).UnixNano(),
	}
}

// receive takes an item from a machine, and returns the receipts that it gets for it.
func (l *linked) receive(machine string, item record.Item) (receipts []string) {
	l.sent(machine)
	l.serial++
	item.Serial = l.serial
	must(l.fixture, l.ops.Receive, call.Internal(), remote.Packet{Machine: machine, Items: []*record.Item{nil, &item, &item}})
	for _, item := range l.sent(machine) {
		receipts = append(receipts, strings.TrimSpace(string(item.Status.State)+" "+string(item.Status.Reason)))
	}
	return receipts
}

// sent takes what waits for a machine.
func (l *linked) sent(machine string) []*record.Item {
	items := l.Machines.Outbox().Packet(machine)
	l.do(func() { l.Machines.Outbox().Drop(machine, items...) })
	return items
}

func TestWhatArrivesIsCheckedAndItsSenderIsToldWhy(t *testing.T) {
	for i, c := range []struct {
		spoil func(*record.Mail)
		want  string
	}{
		{func(m *record.Mail) {
			m.From, m.Folder, m.Repo = "shop/api~7", strings.Repeat("x", 255), strings.Repeat("x", 255)
		}, ""},
		{func(m *record.Mail) { m.From = "relay" }, "refused bad_name"},
		{func(m *record.Mail) { m.From = "/api" }, "refused bad_name"},
		{func(m *record.Mail) { m.From = "a b/api" }, "refused bad_name"},
		{func(m *record.Mail) { m.From = "api~x" }, "refused bad_name"},
		{func(m *record.Mail) { m.From = "api~" + strings.Repeat("1", 21) }, "refused bad_name"},
		{func(m *record.Mail) { m.FromKind = envelope.Relay }, "refused usage"},
		{func(m *record.Mail) { m.Text = "\x00" }, "refused not_text"},
		{func(m *record.Mail) { m.ExpiresAt = m.At }, "expired"},
	} {
		l := newLinked(t)
		m := l.mail("api")
		c.spoil(m)
		got := strings.Join(l.receive("desk", record.Item{Mail: m}), ",")
		if got != c.want || l.Machines.HasUnread() != (c.want == "") {
			t.Errorf("case %d: the receipt is %q, want %q", i, got, c.want)
		}
	}
}

func TestProgressNeedsAnOpenQuestionToItsMachine(t *testing.T) {
	for _, c := range []struct {
		asked    string
		progress bool
		depth    int
	}{{"api@desk", true, 0}, {"api@desk", false, 1}, {"api@third", true, 1}} {
		l := newLinked(t)
		must(l.fixture, l.ops.Send, l.me, protocol.SendRequest{To: c.asked, Text: "question", Ask: true})
		m := l.mail("web")
		m.Progress = c.progress
		l.receive("desk", record.Item{Mail: m})
		l.read(l.me)
		if depth := must(l.fixture, l.ops.Join, l.me, protocol.None{}).Depth; depth != c.depth {
			t.Errorf("%+v: the depth is %d", c, depth)
		}
	}
}

func TestAMachineCanSpeakOnlyOfItsOwnMessages(t *testing.T) {
	l := newLinked(t)
	must(l.fixture, l.ops.Send, l.me, protocol.SendRequest{To: "api@desk", Text: "hello", Ask: true})
	if !l.Machines.HasUnread() || !slices.Equal(l.TakeOutput().Machines, []string{"desk"}) || l.Machines.Outbox().Len() != 1 {
		t.Fatal("the broker is not told of the message for desk")
	}
	ours, theirs := l.sent("desk")[0].Mail.Origin, l.mail("api")
	earlierStore := ours
	earlierStore.SentAt--
	l.receive("desk", record.Item{Mail: theirs})
	l.receive("third", record.Item{Cancel: &theirs.Origin})
	l.receive("third", record.Item{Status: &record.Status{Origin: ours, State: envelope.Delivered}})
	l.receive("desk", record.Item{Status: &record.Status{Origin: earlierStore, State: envelope.Delivered}})
	if unread := must(l.fixture, l.ops.Queues, l.me, protocol.QueuesRequest{}).Messages; len(unread) != 2 || l.Machines.Outbox().Len() != 0 {
		t.Fatalf("unread are %+v", unread)
	}

	ids := map[string]uint64{}
	for _, e := range l.TakeOutput().Events {
		if m := e.Machine; m != nil && ids[m.Name] == 0 {
			ids[m.Name] = m.ID
		} else if m != nil && ids[m.Name] != m.ID {
			t.Errorf("%s has a second row", m.Name)
		}
	}
	if ids["desk"] != 1 || ids["third"] != 2 {
		t.Fatalf("the machines' rows are %v", ids)
	}
}

func TestAReasonFromElsewhereIsShownOnlyIfItLooksLikeACode(t *testing.T) {
	for reason, want := range map[protocol.Code]string{"too_large": "(too_large)", "": "(refused)", "do this": "(refused)", protocol.Code(strings.Repeat("x", 33)): "(refused)"} {
		l := newLinked(t)
		must(l.fixture, l.ops.Send, l.me, protocol.SendRequest{To: "api@desk", Text: "hello"})
		item := l.sent("desk")[0]
		l.do(func() { l.Machines.Refuse("desk", item, reason) })
		if got := l.read(l.me).Messages; len(got) != 1 || !strings.Contains(got[0].Text, want) {
			t.Errorf("for %q, the sender gets %+v", reason, got)
		}
	}
}

func TestTheAddressThatWasUsedLongestAgoMakesRoomForANewOne(t *testing.T) {
	for _, c := range []struct{ maxSessions, addresses int }{{4, 3}, {10000, 1000}} {
		l := newLinked(t, func(s *config.Settings) { s.MaxSessions = c.maxSessions })
		write := func(n int) {
			l.after(time.Second)
			if receipts := l.receive("desk", record.Item{Mail: l.mail(fmt.Sprint("s", n))}); receipts != nil {
				t.Fatalf("%+v: sender %d got %q", c, n, receipts)
			}
			l.read(l.me)
		}
		for n := range c.addresses {
			write(n)
		}
		write(0)
		write(c.addresses)
		write(c.addresses + 1)
		if dir := l.Directory; dir.Len() != 1+c.addresses || dir.Named("s0@desk") == nil || len(dir.Named("s1@desk"))+len(dir.Named("s2@desk")) > 0 {
			t.Errorf("%+v: there are %d sessions, or the wrong ones have gone", c, dir.Len())
		}
	}
}

func TestAPacketAndAPublishedListAreBounded(t *testing.T) {
	l := newLinked(t)
	for n := range 8 {
		must(l.fixture, l.ops.Send, l.me, protocol.SendRequest{To: fmt.Sprint("s", n, "@desk"), Text: strings.Repeat("x", remote.MaxBytes/6)})
	}
	if first, second := len(l.sent("desk")), len(l.sent("desk")); first != 6 || second != 2 {
		t.Errorf("the packets have %d and %d items", first, second)
	}
	for n := range remote.MaxPublished + 1 {
		name := fmt.Sprint("s", n)
		must(l.fixture, l.ops.Send, l.join(name), protocol.SendRequest{To: "me", Text: "hello"})
		must(l.fixture, l.ops.Send, l.me, protocol.SendRequest{To: name, Text: "hello"})
	}
	if list := l.Machines.Published(); len(list.Sessions) != remote.MaxPublished || len(list.Queues) != remote.MaxPublished {
		t.Errorf("%d sessions and %d messages are published", len(list.Sessions), len(list.Queues))
	}
}

func TestAListSaysWhetherToAskForOtherMachines(t *testing.T) {
	l, alone := newLinked(t), newFixture(t)
	says := func(f *fixture, peers bool) bool {
		return must(f, f.ops.Sessions, shell("me"), protocol.SessionsRequest{Peers: peers}).Linked
	}
	if !says(l.fixture, false) || says(l.fixture, true) || says(alone, false) {
		t.Fatal("it should say so only on a linked broker, and not for peers")
	}
}

func TestASenderForWhichThereIsNoRoomIsTold(t *testing.T) {
	l := newLinked(t, func(s *config.Settings) { s.MaxSessions = 1 })
	if got := l.receive("desk", record.Item{Mail: l.mail("api")}); !slices.Equal(got, []string{"refused limit"}) {
		t.Fatalf("the receipts are %q", got)
	}
}
