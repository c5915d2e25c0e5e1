package sim

import (
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/fxamacker/cbor/v2"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// Whatever another machine sends, a reader gets only clean text within the limits, from that machine or from relay.
func FuzzArrival(f *testing.F) {
	question := record.Origin{ID: 1, SentAt: beginning.UnixNano(), To: len("question")}
	for _, item := range []record.Item{
		{Serial: 1, Mail: &record.Mail{From: "shop/api", FromKind: envelope.Agent, To: "a", Text: "hello", Hop: 1, ExpiresAt: 2e18}},
		{Serial: 1, Mail: &record.Mail{From: "b", FromKind: envelope.Shell, ReplyTo: question, Text: "answer\r\n\x1b[2J!", Hop: 9, ExpiresAt: 2e18}},
		{Serial: 2, Status: &record.Status{Origin: question, State: envelope.Refused, Reason: protocol.InFlight}},
		{Serial: 3, Cancel: &record.Origin{ID: 1}},
	} {
		f.Add(encode([]record.Item{item}))
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		if cbor.Unmarshal(packet, new([]*record.Item)) != nil {
			return
		}
		w := newWorld(t.TempDir(), func() storage { return newMemory() })
		for _, line := range []string{"link laptop far", "shell a", "a send to=b@far text=question ask"} {
			w.play(line)
		}
		w.machine(firstMachine).broker.Receive("far", packet)
		delivery, failure := ask[protocol.Delivery](w.actor("a"), "recv", nil)
		if failure != nil {
			t.Fatal(failure)
		}
		for _, m := range delivery.Messages {
			_, err := envelope.Clean(m.Text)
			fromRemote := strings.HasSuffix(m.From, "@far") && strings.Count(m.From, "@") == 1 && m.FromKind != envelope.Relay
			notice := m.From == "relay" && m.FromKind == envelope.Relay
			if err != nil || strings.Contains(m.Text, "\r") || m.Hop < 1 || m.Hop > 4 || !fromRemote && !notice {
				t.Fatalf("the reader got %+v", m)
			}
		}
	})
}

// Whatever folders, branches and names are called, the address that relay prints
// for a session means that session, and no address reaches the sender or makes a mailbox.
func FuzzAddress(f *testing.F) {
	f.Add("api", "feature/x", "API", "shop/api")
	f.Add("shop", "api~1", "shop-shell", "SHOP-shell~1")
	f.Add("ǅ İ", "ß", "ſ", "/")
	f.Add("a@b", "x@laptop", "x", "x@laptop")
	f.Fuzz(func(t *testing.T, folder, branch, chosen, address string) {
		if !utf8.ValidString(folder + " " + branch + " " + chosen + " " + address) { // The socket refuses that.
			return
		}
		m := newWorld(t.TempDir(), func() storage { return newMemory() }).machine(firstMachine)
		m.addWorktree("/worktrees/"+folder, branch, m.Locate(firstRepo))
		m.addRepo("/clones/" + folder)
		var shells []*actor
		for _, place := range m.places {
			for _, as := range []string{"", chosen} {
				a := &actor{machine: m, caller: protocol.Caller{Dir: place.Path, As: as}}
				if _, failure := ask[protocol.Session](a, "join", nil); failure == nil {
					shells = append(shells, a)
				}
			}
		}
		sessions := func(a *actor) []protocol.Session {
			list, _ := ask[protocol.SessionList](a, "sessions", nil)
			return list.Sessions
		}
		count := len(sessions(shells[0]))
		for i, a := range shells {
			// An owner's command looks an address up as a send does, and answers with the session.
			for _, listed := range sessions(a) {
				got, failure := ask[protocol.Session](a, "policy", map[string]string{"name": listed.Address, "inbound": "accept"})
				if failure != nil || got.Address != listed.Address || got.Name != listed.Name || got.Worktree != listed.Worktree {
					t.Errorf("the address %q of %q gives %+v, %v", listed.Address, listed.Name, got, failure)
				}
			}
			text := fmt.Sprint("from shell ", i)
			receipt, failure := ask[protocol.Receipt](a, "send", map[string]string{"to": address, "text": text})
			own, _ := ask[protocol.Delivery](a, "recv", nil)
			cameBack := slices.ContainsFunc(own.Messages, func(m envelope.Message) bool { return m.Text == text })
			if cameBack || failure == nil && receipt.State != envelope.Queued || len(sessions(a)) != count {
				t.Errorf("sending to %q gave %+v", address, receipt)
			}
			a.client("").disconnect()
		}
	})
}

// ask makes a request that is answered at once.
func ask[Result any](a *actor, op string, fields map[string]string) (result Result, failure *protocol.Error) {
	a.client("").request(op, decodeJSON[object](must(json.Marshal(fields))), func(r reply) {
		result, failure = decodeJSON[Result](must(json.Marshal(r.Result))), r.Error
	})
	return result, failure
}
