package sim

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// The settings of every simulated broker. They are small, so that stories reach them.
const (
	maxHops, allowance, maxBytes = 3, 12, 20
	agentRate, shellRate, burst  = 0.5, 2.0, 6
)

var machineNames = []string{"laptop", "desk"}

func ownerOf(machine string) string { return machine + "-owner" }

// The model is the manual's rules, written a second time. It knows what clients did and what they
// were told, and uses nothing of the product but the protocol's types. A broken rule is a violation.
type model struct {
	now time.Time
	// cast are the sessions that send and read in this story.
	sessions, cast []*session
	owners         map[string]*session
	// commands are those that wait or may hold a lease, and resumable the senders whose wait a restart has cut.
	commands, resumable []*command
	// texts are in the order of their acceptance.
	texts    []*text
	lastID   map[string]envelope.ID
	tasks    []*task
	lastTask map[string]protocol.TaskID
	helpers  []*helper
	// tellings are the notices that this step owes, and newNotices those that it has brought.
	tellings   []telling
	newNotices []*text
	// lateClaims take the replies to claims that waited, which may come before the reply to the request that ended the wait.
	lateClaims []func()
	// verdict is how a gate ends in this step, if one does.
	verdict string
	// gatesRunning is by machine, as of the last step.
	gatesRunning map[string]int
	// lossy is set once the hub has lost a packet.
	lossy bool
	// deferred are the checks that need the queues as they are at the end of the step.
	deferred []func()
	seen     map[string]int
}

type violation string

type session struct {
	name, machine, repo     string
	agent, hooks, container bool
	inbound                 protocol.Inbound
	// confined is set while its reach is its repository.
	confined bool
	state    protocol.SessionState
	// readInTurn is set if it has been handed mail since it last went idle, and judged while its idle gate runs.
	readInTurn, judged bool
	// sentBack is set if its idle gate has refused the end of its latest turn.
	sentBack bool
	exits    int
	seeker
	guards
	bucket
}

// A command is one run of a client, and what it asked for.
type command struct {
	name       string
	by, target *session
	began      time.Time
	timeout    time.Duration
	// waiting is set until its last reply, waited if that came in a later step, and cut once its broker has restarted.
	waiting, waited, cut bool
	// retry is set if it repeats a request with the same key.
	retry bool
	// id is the message that it replies to, or cancels.
	id envelope.ID

	// These are of a send. depth is its sender's when it began.
	text     *text
	choice   protocol.IfPending
	until    protocol.Until
	ttl      time.Duration
	newChain bool
	depth    int

	// These are of a recv. lapses is when its leases do, if they ever do.
	blocks, peek, oneJob, renew bool
	lapses                      time.Time

	// rests is set for a wait, and claims for a claim that waits.
	rests, claims bool
	// excused is set if it closed a circle in which a session had a reader, or if its text went to a waiting asker.
	excused bool
	// neglected is set if the agent that it asked has gone idle with the question read.
	neglected bool
	// resumed is set if it takes up an earlier wait. An asker is given up on only once, so that may be past.
	resumed bool

	helper *helper
	taskRequest
}

func newModel() *model {
	return &model{owners: map[string]*session{}, lastID: map[string]envelope.ID{}, lastTask: map[string]protocol.TaskID{}, gatesRunning: map[string]int{}, seen: map[string]int{}}
}

func (m *model) require(ok bool, format string, args ...any) {
	if !ok {
		panic(violation(fmt.Sprintf(format, args...)))
	}
}

func (m *model) saw(event string) { m.seen[event]++ }

func (m *model) sawIf(happened bool, event string) {
	if happened {
		m.saw(event)
	}
}

// reasons says for each code whether the manual gives cause for it.
type reasons map[protocol.Code]bool

// judge requires a refusal to have its cause, and a success to have no cause for one. It reports a success.
func (m *model) judge(c *command, code protocol.Code, causes reasons) bool {
	m.require(code == "" || causes[code], "%s got %s without cause", c.name, code)
	for other, applies := range causes {
		m.require(code != "" || !applies, "%s passed, and should have got %s", c.name, other)
	}
	return code == ""
}

func result[T any](answer []byte) T { return *decodeJSON[protocol.Response[T]](answer).Result }

// replied takes a reply to one of a command's requests.
func (m *model) replied(name, op string, answer []byte) {
	var code protocol.Code
	if e := decodeJSON[reply](answer).Error; e != nil {
		code = e.Code
	}
	i := slices.IndexFunc(m.commands, func(c *command) bool { return c.name == name })
	if i < 0 { // It is a hook, or a policy of the owner's.
		m.require(code == "", "%s's %s got %s", name, op, answer)
		return
	}
	c := m.commands[i]
	c.waiting = false
	m.saw(op + " " + cmp.Or(string(code), "ok"))
	m.sawIf(c.waited && code == "", op+" waited")
	m.sawIf(c.retry, op+" retried")
	m.lapseLeases()
	switch {
	case code == protocol.Timeout:
		m.require(c.timeout > 0 && m.now.Sub(c.began) >= c.timeout, "%s timed out early", name)
	case code == protocol.Deadlock:
		m.confirmDeadlock(c)
		if op == "send" && decodeJSON[reply](answer).Error.Sent != 0 {
			c.until, c.text.noReceipt = "", true
			m.sendReplied(c, "", answer)
		}
	case c.helper != nil:
		m.helperReplied(c, op, code, answer)
	case c.claims && c.waited:
		m.lateClaims = append(m.lateClaims, func() { m.taskReplied(c, op, code, answer) })
	case strings.HasPrefix(op, "task_"):
		m.taskReplied(c, op, code, answer)
	case op == "send":
		m.sendReplied(c, code, answer)
	case op == "await":
		m.awaitReplied(c, code, answer)
	case op == "wait":
		m.waitReplied(c, code, answer)
	case op == "cancel":
		m.cancelReplied(c, code)
	default:
		m.require(code == "", "%s got %s", name, answer)
		m.mailReplied(c, op, answer)
	}
}

// outOfSight reports whether the broker has no way to tell that a lease is c's.
func (c *command) outOfSight() bool { return c.cut && c.by.container }

// active reports whether a command waits or holds a lease that its end would free.
func (m *model) active(c *command) bool {
	return c.waiting || m.leasedTo(c) != nil && !c.outOfSight()
}

// ended notes the end of a command's process. A broker cannot see that of a container's, once it has no connection to it.
func (m *model) ended(c *command) {
	if m.active(c) {
		m.release(c)
	}
	c.waiting = false
}

func (m *model) restarted(machine string) {
	for _, c := range filter(m.commands, func(c *command) bool { return c.by.machine == machine }) {
		if c.waiting && c.until != "" && c.text.senderID != 0 {
			m.resumable = append(m.resumable, c)
		}
		if c.renew || c.by.container {
			c.lapses = m.now.Add(protocol.LeaseLife)
		}
		c.waiting, c.cut = false, true
	}
	m.sawIf(slices.ContainsFunc(m.tasks, func(t *task) bool { return t.state == protocol.TaskInReview && t.author.machine == machine }), "restart during a review")
	for _, t := range m.texts {
		t.outlivedBroker = t.outlivedBroker || t.to.machine == machine
	}
	for _, x := range m.sessions {
		if x.machine == machine {
			x.bucket = bucket{}
		}
	}
}

func (x *session) reaches(other *session) bool {
	return !x.confined || x.machine == other.machine && x.repo == other.repo
}

func (x *session) holdsOrRefuses() bool {
	return x.inbound == protocol.InboundHold || x.inbound == protocol.InboundRefuse
}

// localAddress returns x's address on its own machine. Only an agent's name belongs to a repository.
func (x *session) localAddress(repo string) string {
	if x.agent && !x.container && x.repo != repo {
		return x.repo + "/" + x.name
	}
	return x.name
}

func (x *session) addressFor(viewer *session) string {
	if x.machine != viewer.machine {
		return x.localAddress(viewer.repo) + "@" + x.machine
	}
	return x.localAddress(viewer.repo)
}

// isAt reports whether an address that was printed on a machine names x.
func (x *session) isAt(address, machine string) bool {
	_, far, _ := strings.Cut(address, "@")
	return baseName(address) == x.name && cmp.Or(far, machine) == x.machine
}

func baseName(address string) string {
	name, _, _ := strings.Cut(path.Base(address), "@")
	return name
}
