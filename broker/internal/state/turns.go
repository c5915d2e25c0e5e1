package state

import (
	"slices"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

// turn is what is known of an agent's latest turn.
type turn struct {
	// reading is set from a delivery until the turn's end, which its host may report late.
	reading bool
	// gate is the idle gate that is judging the turn.
	gate *Gate
	// reply is a helper's last words in the turn.
	reply string
}

// endTurn notes that x has stopped working, and has had its chance to answer what it read.
func (s *State) endTurn(x *session) {
	x.turn.reading = false
	for _, m := range x.owed {
		m.neglected = m.State.Read() || m.lease != nil
	}
	s.agenda.inboxes = append(s.agenda.inboxes, x)
}

// finishTurn follows endTurn when the model ended the turn itself, and no person interrupted it.
func (s *State) finishTurn(x *session, reply string) {
	if x.Helper != nil {
		x.turn.reply = reply
	}
	if x.turn.gate == nil {
		if x.turn.gate = s.gate(config.SessionIdle, x, x.Place); x.turn.gate != nil {
			s.out.Gates = append(s.out.Gates, x.turn.gate)
		}
	}
	s.noteJudging(x)
}

// noteJudging stores whether a gate is judging x's turn, if that has changed.
func (s *State) noteJudging(x *session) {
	g := x.guard
	if g.Judging, g.Reply = x.turn.gate != nil, ""; g.Judging && len(x.owed) > 0 {
		g.Reply = x.turn.reply
	}
	if g != x.guard {
		s.putGuard(g)
	}
}

// settleDebts deals with the questions that an idle agent has read and not answered.
func (s *State) settleDebts(x *session) {
	if len(x.owed) == 0 || x.Agent.State != protocol.Idle || x.turn.gate != nil {
		return
	}
	for _, m := range slices.Clone(x.owed) {
		if !m.neglected || !m.State.Read() {
			continue
		}
		m.neglected = false
		switch back := s.pairs[pairKey{x.ID, m.From.ID}]; {
		case back != nil && back.open != nil && !s.askerWaits(m.ID): // It has asked back, and waits for that answer.
		case x.turn.reply != "" && x.Helper.Prompt == m.ID:
			s.answerFor(x, m)
		default:
			s.writeOff(*m.Message, protocol.Unanswered)
		}
	}
}

// answerFor sends a helper's last reply as the answer to its prompt.
func (s *State) answerFor(x *session, m *message) {
	p := &sending{req: protocol.SendRequest{ReplyTo: m.ID, Text: x.turn.reply, IfPending: protocol.Append}, to: s.session(m.From.ID)}
	p.done = func(_ protocol.Receipt, err error) {
		if err != nil && m.Owed {
			s.writeOff(*m.Message, protocol.Unanswered)
		}
	}
	p.wait = wait{call: &Call{Conn: &Conn{}}, session: x, unlink: func() { s.unqueue(p) }, fail: func(err error) { p.done(protocol.Receipt{}, err) }}
	if p.to == nil {
		p.fail(protocol.Gone)
		return
	}
	s.attempt(p)
}

// writeOff tells an asker not to count on an answer, because the agent went idle or is Gone.
func (s *State) writeOff(row record.Message, code protocol.Code) {
	if row.Owed && row.State.Read() {
		row.Owed = false
		s.putMessage(row)
	}
	asker := s.session(row.From.ID)
	if asker == nil {
		return
	}
	if asker.far() {
		for _, o := range row.Origins {
			s.postStatus(asker.Machine, o, "", code)
		}
		return
	}
	name := s.nameOf(asker.Place, row.To)
	e := protocol.Errorf(code, "%s read %s and went idle without answering", name, row.ID)
	if code == protocol.Gone {
		e = protocol.Errorf(code, "%s exited without answering %s", name, row.ID)
	}
	e.ID, e.Hint = row.ID, "if it answers later, the answer arrives as an ordinary message"
	if !s.askerWaits(row.ID) && row.State.Read() {
		s.tell(asker, e.Message+".")
	}
	for _, f := range slices.Clone(s.followers[row.ID]) {
		if f.question != 0 {
			s.failWait(&f.wait, e)
		}
	}
}
