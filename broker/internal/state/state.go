// Package state is relay's state machine. A request becomes a refusal or
// events, and events are the only way that stored state changes, live and at
// replay alike. It does no I/O and has no clock, and one goroutine owns it.
//
// Waits, token buckets and doorbells are not stored. They end with
// their connection or with the broker, and clients take them up again.
package state

import (
	"time"

	"github.com/tidwall/btree"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/ratelimit"
)

// State is everything that the rules depend on.
type State struct {
	settings config.Settings
	now      time.Time
	marks    record.Marks

	sessions btree.Map[record.SessionID, *session]
	// names holds the sessions that have an address, by folded name.
	names     map[string][]*session
	groups    map[uint64]*group
	repos     map[string][]*group
	worktrees map[uint64][]*session
	// processes holds the live agents.
	processes     map[identity.Process][]*session
	conversations map[conversation]*session

	// messages holds those that are live. The rest is history, on disk.
	messages     btree.Map[envelope.ID, *message]
	pairs        map[pairKey]*pair
	pendingBytes int64
	followers    map[envelope.ID][]*follower
	// detached holds the leases from before a restart whose readers have not come back.
	detached map[envelope.ID]*message

	tasks taskLists
	// claimers wait for a task, by group.
	claimers map[uint64][]*claimer
	// helpers holds those that have not ended.
	helpers []*session

	// machine is this one's name while it is linked. proxies and machines are by the others' names.
	machine  string
	proxies  map[string][]*session
	machines map[string]*record.Machine
	outbox   outbox

	changes  changes
	watchers []*watcher
	timers   timers
	bells    uint64
	blocked  int
	agenda   agenda
	out      Output
}

// Output is what steps have produced. The effects may be carried out, and
// answers given, only once the events are on disk.
type Output struct {
	Events  []record.Event
	Rings   []*Ring
	Notices []Notice
	// Gates are idle gates, for Judged, and Launches helpers to start, for Launched.
	Gates    []*Gate
	Launches []*record.Session
	// Machines are those for which there are new items.
	Machines []string
	// Agents is set when the live agents have changed.
	Agents bool
	// Bytes is roughly the size of the events.
	Bytes int
}

type session struct {
	*record.Session
	guard record.Guard
	// inbox holds the pending messages, oldest first.
	inbox    []*message
	keys     keyring
	refusals map[refusalKey]*record.Message

	bucket  ratelimit.Bucket
	readers []*reader
	leased  int
	waits   []*wait
	// awaited counts the waits that are blocked on this session.
	awaited int
	bell    bell
	turn    turn
	// owed holds the questions that the agent has yet to answer.
	owed           []*message
	watchers       []*restWatcher
	launchWatchers []*wait
	box            box
	// sentAt is when the latest mail of a proxy was sent, by its own machine's clock.
	sentAt int64
	// recent holds an agent's latest deliveries.
	recent []*record.Message
	// cutShort is set when the last delivery left mail behind for lack of room.
	cutShort bool
	activeAt int64
	// seen is the Serial of the last call that showed the worktree to exist.
	seen uint64
}

type message struct {
	*record.Message
	// text is dropped once the message is not pending.
	text  string
	lease *lease
	timer *timer
	// neglected is set when its reader has ended a turn without answering it.
	neglected bool
}

type pairKey struct{ from, to record.SessionID }

// A pair exists while any of its fields is set.
type pair struct {
	key pairKey
	// unread is in order of id. It has several only if text went past a message that was being read.
	unread []*message
	open   *message
	parked []*sending
}

// slot returns the message that a new send meets, or nil.
func (p *pair) slot() *message {
	if p == nil || len(p.unread) == 0 {
		return nil
	}
	return p.unread[len(p.unread)-1]
}

type conversation struct {
	host protocol.Host
	id   string
}

// agenda is the work that a step has caused and not yet done.
type agenda struct {
	followed []*record.Message
	inboxes  []*session
	pairs    []pairKey
	lists    []uint64
}

// New returns an empty state. Apply the stored events to it, then call Start.
func New(settings config.Settings) *State {
	return &State{
		settings:      settings,
		now:           time.Unix(0, 0),
		names:         map[string][]*session{},
		groups:        map[uint64]*group{},
		repos:         map[string][]*group{},
		worktrees:     map[uint64][]*session{},
		processes:     map[identity.Process][]*session{},
		conversations: map[conversation]*session{},
		pairs:         map[pairKey]*pair{},
		followers:     map[envelope.ID][]*follower{},
		detached:      map[envelope.ID]*message{},
		tasks:         newTaskLists(),
		claimers:      map[uint64][]*claimer{},
		proxies:       map[string][]*session{},
		machines:      map[string]*record.Machine{},
		outbox:        outbox{items: map[string]*btree.Map[uint64, *record.Item]{}},
	}
}

// Start takes up the work that no request brings. It runs within a Step.
func (s *State) Start() {
	s.changes.run = s.now.UnixNano()
	s.bells = uint64(s.now.UnixMilli()) % 1_000_000_000
	s.tidyLater(0)
	for _, m := range s.detachedLeases() {
		s.watchLease(m)
	}
	for _, x := range s.sessions.Values() {
		x.bell.news = true
		s.doubtBox(x)
		if x.guard.Judging {
			s.endTurn(x)
			s.finishTurn(x, x.guard.Reply)
		}
		s.agenda.inboxes = append(s.agenda.inboxes, x)
	}
}

// Step moves time to now, runs do, and then everything that follows from it.
// Every method but Apply, Deadline, Changes and the output's is called from do.
func (s *State) Step(now time.Time, do func()) {
	s.now = now
	s.fireTimers()
	do()
	s.settle()
	s.wakeWatchers()
}

// settle works off the agenda. Askers come before readers, so that an answer
// goes to the caller that waits for it.
func (s *State) settle() {
	for a := &s.agenda; ; {
		switch {
		case len(a.followed) > 0:
			s.tellFollowers(shift(&a.followed))
		case len(a.inboxes) > 0:
			x := shift(&a.inboxes)
			s.serveReaders(x)
			s.considerRinging(x)
			s.settleDebts(x)
			s.checkRest(x)
		case len(a.lists) > 0:
			s.serveClaimers(shift(&a.lists))
		case len(a.pairs) > 0:
			s.retryParked(shift(&a.pairs))
		default:
			return
		}
	}
}

// OutputBytes returns the rough size of the events not yet taken.
func (s *State) OutputBytes() int { return s.out.Bytes }

// TakeOutput returns what the steps since the last call have produced.
func (s *State) TakeOutput() Output {
	out := s.out
	s.out = Output{}
	return out
}

func (s *State) emit(e record.Event) {
	const rowBytes = 128
	s.out.Events = append(s.out.Events, e)
	s.out.Bytes += rowBytes
	switch {
	case e.Text != nil:
		s.out.Bytes += len(e.Text.Text)
	case e.Task != nil:
		s.out.Bytes += len(e.Task.Title) + len(e.Task.Result)
	case e.Item != nil:
		s.out.Bytes += int(weigh(e.Item))
	}
	s.Apply(e)
}

func (s *State) putSession(row record.Session) *session {
	s.emit(record.Event{Session: &row})
	s.out.Agents = s.out.Agents || row.Kind == envelope.Agent
	return s.session(row.ID)
}

func (s *State) putGuard(row record.Guard) {
	row.ActiveAt = s.session(row.Session).activeAt
	s.emit(record.Event{Guard: &row})
}

// putMessage stores row, and puts on the agenda whoever may be waiting for it.
func (s *State) putMessage(row record.Message) *record.Message {
	was := s.message(row.ID)
	if !row.State.Pending() {
		row.Lease = nil
	}
	// That it has arrived is no news to its sender, and neither is its answer, which travels as mail.
	news := was == nil && row.State == envelope.Held || was != nil && was.State.Pending() && was.State != row.State
	s.changes.note(change{&row, was != nil && was.Appends < row.Appends})
	s.emit(record.Event{Message: &row})
	if len(s.followers[row.ID]) > 0 {
		s.agenda.followed = append(s.agenda.followed, &row)
	}
	if s.stir(&row); news {
		s.report(&row)
	}
	return &row
}

// stir has m's recipient and pair looked at again.
func (s *State) stir(m *record.Message) {
	if to := s.session(m.To.ID); to != nil {
		s.agenda.inboxes = append(s.agenda.inboxes, to)
	}
	if p := s.pairs[pairOf(m)]; p != nil && len(p.parked) > 0 {
		s.agenda.pairs = append(s.agenda.pairs, p.key)
	}
}

func (s *State) putText(id envelope.ID, text string) {
	s.emit(record.Event{Text: &record.Text{ID: id, Text: text}})
}

func (s *State) session(id record.SessionID) *session {
	x, _ := s.sessions.Get(id)
	return x
}

func (s *State) message(id envelope.ID) *message {
	m, _ := s.messages.Get(id)
	return m
}

func pairOf(m *record.Message) pairKey { return pairKey{m.From.ID, m.To.ID} }

func (x *session) agent() bool { return x.Kind == envelope.Agent }

func (x *session) liveAgent() bool { return x.agent() && x.Agent.State != protocol.Offline }

func (x *session) state() protocol.SessionState {
	switch {
	case x.Boxed && x.Agent.State == protocol.Offline && len(x.readers) > 0:
		return protocol.Idle // A script in a box, which has no hooks.
	case x.agent():
		return x.Agent.State
	case len(x.readers) > 0 || x.leased > 0: // A steady reader holds a lease between two waits.
		return protocol.Listening
	}
	return protocol.Away
}

func shift[T any](queue *[]T) T {
	first := (*queue)[0]
	clear((*queue)[:1])
	if len(*queue) == 1 {
		*queue = (*queue)[:0]
	} else {
		*queue = (*queue)[1:]
	}
	return first
}
