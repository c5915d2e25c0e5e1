package record

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// fields is a row as it is on disk: its values by the numbers of their fields.
type fields map[int]any

// stored returns the event that the bytes of a row decode to.
func stored(t *testing.T, row fields) (e Event) {
	t.Helper()
	data, err := cbor.Marshal(row)
	if err == nil {
		err = cbor.Unmarshal(data, &e)
	}
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// upgraded is the rows that an upgrade writes.
type upgraded struct {
	sessions   map[SessionID]Session
	guards     []Guard
	helpers    []Helper
	containers []Container
	turns      []Turn
	keys       []Key
	message    Message
}

func upgrade(t *testing.T, live ...Event) upgraded {
	t.Helper()
	u := upgraded{sessions: map[SessionID]Session{}}
	for _, e := range Upgrade(live) {
		switch {
		case e.Outdated():
			t.Fatalf("the upgrade wrote a row of format 1: %+v", e)
		case e.Session != nil:
			u.sessions[e.Session.ID] = *e.Session
		case e.Guard != nil:
			u.guards = append(u.guards, *e.Guard)
		case e.Helper != nil:
			u.helpers = append(u.helpers, *e.Helper)
		case e.Container != nil:
			u.containers = append(u.containers, *e.Container)
		case e.Turn != nil:
			u.turns = append(u.turns, *e.Turn)
		case e.Key != nil:
			u.keys = append(u.keys, *e.Key)
		default:
			u.message = u.message.With(e)
		}
	}
	return u
}

func TestASessionsSocketAndTurnGetRowsOfTheirOwn(t *testing.T) {
	live := []Event{
		stored(t, fields{1: fields{1: 1, 2: "dev", 3: true, 7: "at work", 9: "repo", 12: []int{2, 3}, 13: true, 14: "/run/dev/relay.sock"}}),
		stored(t, fields{1: fields{1: 2, 2: "revoked", 13: true}}),
		stored(t, fields{2: fields{1: 1, 2: 3, 7: 5, 10: 2, 11: true, 12: "last words"}}),
	}
	equal(t, "outdated", []bool{live[0].Outdated(), live[1].Outdated(), live[2].Outdated()}, []bool{true, false, true})
	equal(t, "the rows", upgrade(t, live...), upgraded{
		sessions: map[SessionID]Session{
			1: {ID: 1, Name: "dev", Chosen: true, Status: "at work", Reach: protocol.ReachRepo, Isolated: true},
			2: {ID: 2, Name: "revoked", Isolated: true},
		},
		guards:     []Guard{{Session: 1, Depth: 3, Spent: 5}},
		containers: []Container{{Session: 1, Socket: "/run/dev/relay.sock"}},
		turns:      []Turn{{Session: 1, Notify: []SessionID{2, 3}, Sendbacks: 2, Judging: true, Reply: "last words"}},
	})
}

func TestAHelperKeepsItsStageAddressReachAndPayer(t *testing.T) {
	const lead, endedParent, forgotten, id = 1, 2, 3, 4
	placed := identity.Place{ID: 7}
	for name, c := range map[string]struct {
		stage        protocol.HelperStage
		parent, lead SessionID
		place        identity.Place
		gone         bool
		want         Session
	}{
		"requested":              {protocol.HelperRequested, lead, lead, identity.Place{}, true, Session{Reserved: true, ReachOf: lead, Payer: lead}},
		"launching":              {protocol.HelperLaunching, lead, lead, identity.Place{}, true, Session{Reserved: true, ReachOf: lead, Payer: lead}},
		"started":                {protocol.HelperStarted, lead, lead, placed, false, Session{ReachOf: lead, Payer: lead}},
		"started by a person":    {protocol.HelperStarted, lead, 0, placed, false, Session{ReachOf: lead}},
		"worktree removed":       {protocol.HelperStarted, lead, lead, placed, true, Session{Gone: true, ReachOf: lead, Payer: lead}},
		"parent ended":           {protocol.HelperStarted, endedParent, lead, placed, false, Session{ReachOf: lead, Payer: lead}},
		"parent ended, and lead": {protocol.HelperStarted, endedParent, forgotten, placed, false, Session{ReachOf: endedParent, Payer: forgotten}},
		"ended":                  {protocol.HelperEnded, lead, lead, placed, false, Session{}},
		"denied":                 {protocol.HelperEnded, lead, lead, identity.Place{}, true, Session{Reserved: true}},
	} {
		u := upgrade(t,
			stored(t, fields{1: fields{1: lead}}),
			stored(t, fields{1: fields{1: endedParent, 5: placed, 11: fields{1: lead, 2: protocol.HelperEnded}}}),
			stored(t, fields{1: fields{1: id, 5: c.place, 6: c.gone, 11: fields{1: c.parent, 2: c.stage, 6: "fix", 8: 9, 11: "key", 16: c.lead}}}),
		)
		c.want.ID, c.want.Place = id, c.place
		equal(t, name, u.sessions[id], c.want)
		equal(t, name, u.helpers[1], Helper{Session: id, Parent: c.parent, Lead: c.lead, Stage: c.stage, Branch: "fix", Prompt: 9, Key: "key"})
	}
}

// joinedRow returns an unread message of format 1 that other texts have joined.
func joinedRow(t *testing.T, to, text string, more fields) []Event {
	row := fields{1: 5, 3: fields{1: 2, 2: to}, 7: envelope.Queued, 11: len(text), 12: 1}
	for number, value := range more {
		row[number] = value
	}
	return []Event{stored(t, fields{3: row}), {Text: &Text{ID: 5, Text: text}}}
}

func TestOnlyUnreadMailForAnotherMachineIsSplit(t *testing.T) {
	for name, live := range map[string][]Event{
		"local":      joinedRow(t, "web", "one\ntwo", nil),
		"held":       joinedRow(t, "web", "one\ntwo", fields{7: envelope.Held}),
		"read there": joinedRow(t, "web@desk", "one\ntwo", fields{7: envelope.Delivered, 17: true, 18: true}),
		"one send":   joinedRow(t, "web@desk", "one\ntwo", fields{12: 0}),
	} {
		equal(t, name, Upgrade(live), nil)
	}
}

func TestMailForAnotherMachineKeepsItsOutcomesAndItsQuestion(t *testing.T) {
	m := upgrade(t, joinedRow(t, "web@desk", "read\n\nrefused\nunread?", fields{
		17: true, 18: true, 32: []int{3}, 35: true,
		38: []fields{{2: 4, 3: envelope.Delivered, 5: 10}, {1: 4, 2: 13, 3: envelope.Refused, 4: protocol.RateLimited, 5: 20}},
	})...).message
	to, held := Party{ID: 2, Name: "web@desk"}, Transit{HeldThere: true}
	want := Message{
		{&Part{Bytes: 4, State: envelope.Delivered, DeliveredAt: 10, Answers: []envelope.ID{3}}, "read"},
		{&Part{Index: 1, Offset: 5, Bytes: 8, State: envelope.Refused, Reason: protocol.RateLimited, EndedAt: 20}, "\nrefused"},
		{&Part{Index: 2, Offset: 14, Bytes: 7, State: envelope.Queued, Question: true, Open: true}, "unread?"},
	}
	equal(t, "parts", len(m), len(want))
	for i, e := range want {
		e.ID, e.To, e.Transit = 5, to, held
		equal(t, "the part", *m[i].Part, *e.Part)
		equal(t, "its text", m[i].Text, e.Text)
	}
}

func TestTheKeysOfASplitMessageNameItsLastPart(t *testing.T) {
	keys := []Event{stored(t, fields{5: fields{1: 1, 3: "other", 8: 4}}), stored(t, fields{5: fields{1: 1, 2: 1, 3: "port", 8: 5}})}
	u := upgrade(t, append(keys, joinedRow(t, "web@desk", "one\ntwo\nthree", nil)...)...)
	equal(t, "the keys", u.keys, []Key{{From: 1, Serial: 1, Key: "port", Message: 5, Part: 2}})
}

func TestAnAnswerIsCutOutOfTheRowThatItShares(t *testing.T) {
	row := Entry{joinedRow(t, "web", "news\n8080\nmore", nil)[0].Part, "news\n8080\nmore"}
	answer, shared := stored(t, fields{3: fields{1: 4, 16: 5, 30: 5, 31: 9}}).Part.AnswerIn(row)
	equal(t, "the answer", fmt.Sprint(answer.Text, " ", answer.Bytes, answer.ReplyTo, shared), "8080 4 m4 true")

	answer, shared = (&Part{ID: 4, Answer: 5}).AnswerIn(row)
	equal(t, "an answer without bounds", fmt.Sprint(answer.Text, " ", shared), row.Text+" false")
}

// However two sends were joined, no byte is lost, and a receipt for either covers exactly its text.
func FuzzSplitLines(f *testing.F) {
	f.Add("one", "two")
	f.Add("\n\none\n\nmore", "\ntwö\n \nend\n\n")
	f.Fuzz(func(t *testing.T, first, second string) {
		first = strings.TrimRight(first, "\n") // As a send does.
		if first == "" || strings.Trim(second, "\n") == "" {
			return
		}
		text := first + "\n" + second
		m := upgrade(t, joinedRow(t, "web@desk", text, nil)...).message
		equal(t, "the text", m.Text(), text)
		equal(t, "its length", m.Bytes(), len(text))
		equal(t, "the first send", m.Only(Origin{To: len(first)}.Covers).Text(), first)
		equal(t, "the second send", m.Only(Origin{From: len(first), To: len(text)}.Covers).Text(), second)
		equal(t, "a part is empty", slices.ContainsFunc(m, func(e Entry) bool { return e.Text == "" }), false)
	})
}
