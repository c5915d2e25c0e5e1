// Package loop is the one goroutine that owns the core. It decides whatever arrived
// during the last sync, writes the events as one batch, and only then answers.
package loop

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/spawn"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

const (
	// A batch takes whatever has arrived, up to these bounds.
	batchBytes = 1 << 20
	batchJobs  = 1024
	// longestSleep bounds the error of a deadline across a suspend, which stops timers.
	longestSleep = time.Minute
)

// ErrHalted ends a request that the next run of the loop, or the next broker, is to get.
var ErrHalted = errors.New("the broker is stopping")

// Options say what a loop works with.
type Options struct {
	Core *core.Core
	// Store returns once a batch is on disk, and Perform then starts its effects. Perform must not block.
	Store   func([]record.Event) error
	Perform func(core.Output)
	// Running ends when the loop is to stop, and Failed when the store has failed.
	Running, Failed context.Context
	// Fail ends Failed, and Refusal is the answer to every request after that.
	Fail    func(error)
	Refusal func() error
	Log     zerolog.Logger
}

// Loop runs jobs on the core. It is safe for concurrent use.
type Loop struct {
	options Options
	jobs    chan func(*core.Core)
	// answers wait for the batch to be on disk.
	answers []func()
	// ended closes after the last answer.
	ended chan struct{}

	changes, version atomic.Uint64
	blocked          atomic.Bool
	processes        atomic.Pointer[Processes]
}

// Processes are those whose end the broker has to notice.
type Processes struct {
	Agents  []*record.Session
	Helpers []spawn.Helper
	// Readers had leases before a restart, and have not come back.
	Readers []identity.Process
}

// New returns a loop that does not run yet.
func New(options Options) *Loop {
	l := &Loop{options: options, jobs: make(chan func(*core.Core), batchJobs), ended: make(chan struct{})}
	l.processes.Store(&Processes{})
	return l
}

// Processes returns those of the last batch.
func (l *Loop) Processes() *Processes { return l.processes.Load() }

// Changes returns how many parts of messages had been stored by the last batch.
func (l *Loop) Changes() uint64 { return l.changes.Load() }

// Version rises with each batch that changed anything.
func (l *Loop) Version() uint64 { return l.version.Load() }

// Blocked reports whether any caller waited on another session after the last batch.
func (l *Loop) Blocked() bool { return l.blocked.Load() }

// Run starts the core, calls started, and runs jobs until it is stopped or the store fails.
func (l *Loop) Run(started func()) {
	defer close(l.ended)
	defer l.failOnPanic()
	started = sync.OnceFunc(started)
	defer started()
	timer := time.NewTimer(longestSleep)
	for job := (*core.Core).Start; l.batch(job); {
		started()
		sleep := longestSleep
		if at, ok := l.options.Core.Deadline(); ok {
			sleep = min(sleep, time.Until(at))
		}
		timer.Reset(sleep)
		select {
		case job = <-l.jobs:
		case <-timer.C:
			job = func(*core.Core) {}
		case <-l.options.Failed.Done():
			return
		case <-l.options.Running.Done():
			l.batch((*core.Core).Sweep)
			return
		}
	}
}

func (l *Loop) failOnPanic() {
	if r := recover(); r != nil {
		l.options.Log.Error().Bytes("stack", debug.Stack()).Msgf("panic: %v", r)
		l.options.Fail(protocol.Errorf(protocol.Internal, "the broker hit a bug, and is starting again from its store").
			Hintf("try again; relay.log in its home has the details"))
	}
}

// batch runs first and the jobs behind it, and reports whether their events were stored.
func (l *Loop) batch(first func(*core.Core)) bool {
	c := l.options.Core
	c.Step(time.Now(), first)
	for n := 1; n < batchJobs && len(l.jobs) > 0 && c.EventBytes() < batchBytes; n++ {
		c.Step(time.Now(), <-l.jobs)
	}
	out := c.TakeOutput()
	if len(out.Events) > 0 {
		if err := l.options.Store(out.Events); err != nil {
			l.options.Fail(err)
			return false
		}
	}
	l.publish(out)
	l.options.Perform(out)
	for _, answer := range l.answers {
		answer()
	}
	clear(l.answers)
	l.answers = l.answers[:0]
	return true
}

func (l *Loop) publish(out core.Output) {
	c := l.options.Core
	version := c.Version()
	l.changes.Store(version.Messages)
	l.version.Store(version.Sessions + version.Messages)
	l.blocked.Store(c.Waits.AnyBlocked())
	if out.ProcessesChanged || len(l.Processes().Readers) > 0 {
		l.processes.Store(&Processes{c.Directory.LiveAgents(), c.Helpers.Active(), c.Leases.AbsentReaders()})
	}
}

// Post has job run on the loop, and reports whether the loop was there to take it.
func (l *Loop) Post(job func(*core.Core)) bool {
	if l.options.Failed.Err() != nil {
		return false
	}
	select {
	case l.jobs <- job:
		return true
	case <-l.ended:
		return false
	}
}

// Submit runs job on the loop, and returns what it passes to done, then or
// later, once everything decided up to that point is on disk.
func Submit[T any](l *Loop, job func(c *core.Core, done func(T))) (result T, err error) {
	ready := make(chan T, 1)
	done := func(r T) { l.answers = append(l.answers, func() { ready <- r }) }
	if l.Post(func(c *core.Core) { job(c, done) }) {
		select {
		case result = <-ready:
			return result, nil
		case <-l.ended:
		}
	}
	switch {
	case len(ready) > 0:
		return <-ready, nil
	case l.options.Failed.Err() != nil:
		return result, l.options.Refusal()
	}
	return result, ErrHalted
}

// Query is Submit for a job that answers at once.
func Query[T any](l *Loop, job func(*core.Core) T) (T, error) {
	return Submit(l, func(c *core.Core, done func(T)) { done(job(c)) })
}

// Do is Query for a job that has no result.
func (l *Loop) Do(job func(*core.Core)) error {
	_, err := Query(l, func(c *core.Core) struct{} {
		job(c)
		return struct{}{}
	})
	return err
}
