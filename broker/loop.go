package broker

import (
	"errors"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/broker/internal/state"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

const (
	// A batch takes whatever has arrived, up to these bounds.
	batchBytes = 1 << 20
	batchJobs  = 1024
)

// loop is the one goroutine that owns the state. It decides whatever arrived
// during the last sync, writes the events as one batch, and only then answers.
type loop struct {
	*engine
	state *state.State
	jobs  chan func()
	// answers wait for the batch to be on disk.
	answers []func()
	// stored is the state's count of changes as of the last batch.
	stored atomic.Uint64
	// version is the state's as of the last batch.
	version atomic.Uint64
	// agents and helpers are those that were live as of the last batch.
	agents, helpers atomic.Pointer[[]*record.Session]
	// readers had leases before a restart, and have not come back.
	readers atomic.Pointer[[]identity.Process]
	// blocked is whether any caller then waited on another session.
	blocked atomic.Bool
	// ended closes after the last answer.
	ended chan struct{}
}

func newLoop(e *engine) *loop {
	return &loop{engine: e, state: state.New(e.Settings), jobs: make(chan func(), batchJobs), ended: make(chan struct{})}
}

// longestSleep bounds the error of a deadline across a suspend, which stops timers.
const longestSleep = time.Minute

func (l *loop) run() {
	defer close(l.ended)
	defer func() {
		if r := recover(); r != nil {
			l.Log.Error().Bytes("stack", debug.Stack()).Msgf("panic: %v", r)
			l.fail(protocol.Errorf(protocol.Internal, "the broker hit a bug, and is starting again from its store").Hintf("try again; %s has the details", l.home.Log()))
		}
	}()
	timer := time.NewTimer(longestSleep)
	memory := newHeap()
	defer memory.rest.Stop()
	for job := l.state.Start; l.batch(job); {
		sleep := longestSleep
		if at, ok := l.state.Deadline(); ok {
			sleep = min(sleep, time.Until(at))
		}
		timer.Reset(sleep)
		select {
		case job = <-l.jobs:
			memory.worked(1 + len(l.jobs))
		case <-timer.C:
			job = func() {}
		case <-l.failed.Done():
			return
		case <-l.running.Done():
			l.batch(l.state.Tidy)
			return
		}
	}
}

// batch runs first and the jobs behind it, and reports whether their events were stored.
func (l *loop) batch(first func()) bool {
	l.state.Step(time.Now(), first)
	for n := 1; n < batchJobs && len(l.jobs) > 0 && l.state.OutputBytes() < batchBytes; n++ {
		l.state.Step(time.Now(), <-l.jobs)
	}
	out := l.state.TakeOutput()
	if len(out.Events) > 0 {
		if err := l.store.Append(out.Events); err != nil {
			l.fail(err)
			return false
		}
		l.stored.Store(l.state.Changes())
	}
	l.version.Store(l.state.Version())
	l.blocked.Store(l.state.Blocked())
	if out.Agents {
		l.publishAgents()
	} else if len(*l.readers.Load()) > 0 {
		l.readers.Store(new(l.state.DetachedReaders()))
	}
	l.perform(out)
	for _, answer := range l.answers {
		answer()
	}
	clear(l.answers)
	l.answers = l.answers[:0]
	return true
}

func (l *loop) publishAgents() {
	l.agents.Store(new(l.state.LiveAgents()))
	l.readers.Store(new(l.state.DetachedReaders()))
	l.helpers.Store(new(l.state.Helpers()))
}

// perform starts the effects of a stored batch, none of which runs on the loop.
func (l *loop) perform(out state.Output) {
	for _, r := range out.Rings {
		l.workers.Go(func() { l.ring(r) })
	}
	l.link.Wake(out.Machines)
	for _, g := range out.Gates {
		l.workers.Go(func() {
			if verdict := l.judge(g); l.running.Err() == nil {
				l.post(func(s *state.State) { s.Judged(g, verdict) })
			}
		})
	}
	for _, row := range out.Launches {
		go l.launch(row, false) // A broker that stops does not wait for git.
	}
	for _, n := range out.Notices {
		select {
		case l.notes <- n:
		default:
			l.Log.Warn().Str("event", string(n.Event)).Msg("notify_command is behind; a notice was dropped")
		}
	}
}

// errHalted ends a request that the next engine, or the next broker, is to get.
var errHalted = errors.New("the broker is stopping")

// post has job run on the loop, and reports whether the loop was there to take it.
func (l *loop) post(job func(*state.State)) bool {
	if l.failed.Err() != nil {
		return false
	}
	select {
	case l.jobs <- func() { job(l.state) }:
		return true
	case <-l.ended:
		return false
	}
}

// submit runs job on the loop, and returns what it passes to done, then or
// later, once everything decided up to that point is on disk.
func submit[T any](l *loop, job func(s *state.State, done func(T, error))) (T, error) {
	var (
		result T
		err    error
		ready  = make(chan struct{})
	)
	done := func(r T, e error) {
		l.answers = append(l.answers, func() {
			result, err = r, e
			close(ready)
		})
	}
	if l.post(func(s *state.State) { job(s, done) }) {
		select {
		case <-ready:
		case <-l.ended:
		}
	}
	select {
	case <-ready:
		return result, err
	default:
	}
	var none T
	if l.failed.Err() != nil {
		return none, l.storageError()
	}
	return none, errHalted
}

// query is submit for a job that answers at once.
func query[T any](l *loop, job func(*state.State) T) (T, error) {
	return submit(l, func(s *state.State, done func(T, error)) { done(job(s), nil) })
}
