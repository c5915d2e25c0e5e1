// Package idle does what follows when a session stops working: it runs the idle
// gate, tells askers of questions left unanswered, and answers those who wait on the session.
//
// It stores Turn rows.
package idle

import (
	"reflect"

	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/mail/deliver"
	"github.com/relay/relay/broker/internal/mail/send"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/wait"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

// MaxSendbacks is how many times running an idle gate may send an agent back to work.
const MaxSendbacks = 3

// Deps are what Turns works with.
type Deps struct {
	Step      *step.Runner
	Settings  *config.Settings
	Directory *directory.Directory
	Callers   *call.Callers
	Guards    *guard.Guards
	Waits     *wait.Table
	Mail      *mail.Mail
	Readers   *deliver.Readers
	Followers *deliver.Followers
	Sender    *send.Sender
	Agents    *agents.Agents
	Alerts    *alert.Alerts
}

// Turns follows each agent's latest turn.
type Turns struct {
	// Passed is raised when an idle gate has let an agent rest.
	Passed step.Signal[*directory.Session]
	// Parent may name the session whose questions an agent's last words answer, if it ends its turn without a reply.
	Parent step.Query[*directory.Session, record.SessionID]
	// Starting may give the outcome for an offline session whose agent is on its way.
	Starting step.Query[*directory.Session, protocol.RestOutcome]

	deps    Deps
	rows    map[record.SessionID]*record.Turn
	turns   map[*directory.Session]*turn
	gates   []*Gate
	waiting *wait.Queue[*directory.Session, struct{}, protocol.Rest]
}

// turn is what is known of an agent's latest turn, and is not stored.
type turn struct {
	// reading is set from a delivery until the turn's end, which its host may report late.
	reading bool
	// gate is the idle gate that is judging the turn.
	gate *Gate
	// reply is its last words, if it has a Parent.
	reply string
	// neglected are the questions that it had and did not answer, until their askers are told.
	neglected []question
}

// Gate is an idle gate to run. Report its verdict to Judged.
type Gate struct {
	*call.Gate
	session *directory.Session
}

// New returns the turns of the agents.
func New(d Deps) *Turns {
	t := &Turns{
		deps: d, rows: map[record.SessionID]*record.Turn{}, turns: map[*directory.Session]*turn{},
		waiting: wait.NewQueue[*directory.Session, struct{}, protocol.Rest](d.Waits),
	}
	d.Step.Applied.On(func(e record.Event) {
		if e.Turn != nil {
			t.rows[e.Turn.Session] = e.Turn
		}
		delete(t.rows, e.Forget)
	})
	d.Step.Started.On(func(struct{}) { t.resumeGates() })
	d.Readers.Took.On(func(x *directory.Session) {
		if x.Agent.Hooks {
			t.turn(x).reading = true
		}
	})
	d.Agents.Moved.On(t.moved)
	d.Agents.TurnEnded.On(t.ended)
	d.Agents.Exited.On(t.exited)
	d.Guards.Refreshed.On(func(x *directory.Session) { t.edit(x, func(row *record.Turn) { row.Sendbacks = 0 }) })
	d.Mail.Rechecked.On(func(x *directory.Session) {
		t.endUnanswered(x)
		t.tellWaiters(x)
	})
	d.Directory.Forgetting.On(func(x *directory.Session) {
		t.notify(x, protocol.RestExited)
		delete(t.turns, x)
	})
	return t
}

func (t *Turns) turn(x *directory.Session) *turn {
	if t.turns[x] == nil {
		t.turns[x] = &turn{}
	}
	return t.turns[x]
}

func (t *Turns) row(x *directory.Session) record.Turn {
	if row := t.rows[x.ID]; row != nil {
		return *row
	}
	return record.Turn{Session: x.ID}
}

// edit stores a change to x's row, if it is one.
func (t *Turns) edit(x *directory.Session, change func(*record.Turn)) {
	row := t.row(x)
	change(&row)
	if !reflect.DeepEqual(row, t.row(x)) {
		t.deps.Step.Emit(record.Event{Turn: &row})
	}
}

func (t *Turns) moved(x *directory.Session) {
	switch x.Agent.State {
	case protocol.Idle:
		t.ended(agents.TurnEnd{Session: x})
	case protocol.Busy:
		t.reset(x)
	default:
	}
}

func (t *Turns) reset(x *directory.Session) {
	delete(t.turns, x)
	t.storeJudging(x)
}

// ended notes that an agent has stopped working, and has had its chance to answer what it read.
func (t *Turns) ended(end agents.TurnEnd) {
	x := end.Session
	turn := t.turn(x)
	turn.reading = false
	t.markNeglected(x)
	if end.Finished {
		if t.Parent.Ask(x) != 0 {
			turn.reply = end.Reply
		}
		t.startGate(x)
	}
	t.deps.Mail.Recheck(x)
}
