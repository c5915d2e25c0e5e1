package state

import (
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

// Whatever another machine sends, a reader gets only clean text within the limits, from that machine.
func FuzzArrival(f *testing.F) {
	for _, item := range []record.Item{
		{Serial: 1, Mail: &record.Mail{From: "shop/api", FromKind: envelope.Agent, To: "a", Text: "hello", Hop: 1, ExpiresAt: 2e18}},
		{Serial: 2, Status: &record.Status{Origin: record.Origin{ID: 1, SentAt: 1e18}, State: envelope.Refused, Reason: protocol.InFlight}},
		{Serial: 3, Cancel: &record.Origin{ID: 1}},
	} {
		data, _ := cbor.Marshal([]record.Item{item})
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var items []*record.Item
		if cbor.Unmarshal(data, &items) != nil {
			return
		}
		s, now := New(config.Default()), time.Unix(1e9, 0)
		s.Step(now, func() {
			s.SetMachine("here")
			c := &Call{Conn: &Conn{}, Caller: protocol.Caller{As: "a"}, Checked: true}
			s.Send(c, protocol.SendRequest{To: "b@far", Text: "question", Ask: true}, func(protocol.Receipt, error) {})
			_ = s.Receive(&Call{Conn: &Conn{}}, "far", items) // It may need history.
			s.Recv(c, protocol.RecvRequest{}, func(d protocol.Delivery, _ error) {
				for _, m := range d.Messages {
					clean, err := envelope.Clean(m.Text)
					if err != nil || strings.Contains(clean, "\r") || m.Hop < 1 || m.Hop > 4 || !strings.HasSuffix(m.From, "@far") || strings.Count(m.From, "@") != 1 {
						t.Fatalf("the reader got %+v", m)
					}
				}
			})
		})
	})
}

// Whatever folders, branches and names are called, the address that relay prints
// for a session means that session, and no address reaches the sender or makes a mailbox.
func FuzzAddress(f *testing.F) {
	f.Add("api", "feature/x", "API", "shop/api")
	f.Add("shop", "api~1", "shop-shell", "SHOP-shell~1")
	f.Add("ǅ İ", "ß", "ſ", "/")
	f.Fuzz(func(t *testing.T, folder, branch, chosen, address string) {
		s, survey := New(config.Default()), map[uint64]*identity.Survey{1: {Group: 1}, 2: {Group: 2}}
		var calls []*Call
		for i, p := range []identity.Place{{Repo: 1, Path: "/shop"}, {Repo: 1, Path: "/" + folder, Branch: branch}, {Repo: 2, Path: "/" + folder}} {
			p.ID, p.Common = uint64(10+i), "/shop/.git"
			survey[p.Repo].Worktrees = append(survey[p.Repo].Worktrees, p)
			for _, as := range []string{"", chosen} {
				calls = append(calls, &Call{Conn: &Conn{}, Caller: protocol.Caller{As: as}, Place: p, Surveys: []Survey{{survey[1], true}, {survey[2], true}}})
			}
		}
		s.Step(time.Unix(1, 0), func() {
			for _, c := range calls {
				_, _ = s.Join(c, protocol.None{})
			}
			count := s.sessions.Len()
			for _, c := range calls {
				s.sessions.Scan(func(_ record.SessionID, x *session) bool {
					if got, err := s.resolve(c, nil, s.addressOf(c.Place, x)); got != x {
						t.Errorf("the address %q of %q gives %v", s.addressOf(c.Place, x), x.Name, err)
					}
					return true
				})
				s.Send(c, protocol.SendRequest{To: address, Text: "x"}, func(r protocol.Receipt, err error) {
					if m := s.message(r.ID); err == nil && (m.From.ID == m.To.ID || m.State != envelope.Queued) || s.sessions.Len() != count {
						t.Errorf("sending to %q gave %+v", address, r)
					}
				})
			}
		})
	})
}
