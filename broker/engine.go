package broker

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/relay/relay/broker/internal/bus"
	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/broker/internal/hostwatch"
	"github.com/relay/relay/broker/internal/link"
	"github.com/relay/relay/broker/internal/state"
	"github.com/relay/relay/broker/internal/store"
	"github.com/relay/relay/internal/inherit"
	"github.com/relay/relay/protocol"
)

// An engine is the NATS server, the store and the state, from one opening of
// the store until it is closed or fails.
type engine struct {
	*broker
	bus *bus.Bus
	// store is nil if it could not be opened, and the engine has then failed.
	store *store.Store
	// files is nil if the store's folder could not be opened.
	files  *store.Files
	damage string
	loop   *loop

	// failed ends when the store does. From then on every request is refused.
	failed context.Context
	fail   context.CancelCauseFunc
	// running ends at close. Requests then get no answer, and their clients try the next engine.
	running context.Context
	halt    context.CancelFunc
	workers sync.WaitGroup

	// changing is held while a socket changes. It guards boxes.
	changing sync.Mutex
	boxes    map[record.SessionID]*box
	hasBoxes atomic.Bool

	link *link.Link

	crowd     *crowd
	crew      crew
	calls     atomic.Uint64
	hostwatch *hostwatch.Watcher
	// gates has a token for each gate that is running.
	gates chan struct{}
	notes chan state.Notice
	// notifyFailure is the last error of notify_command, or nil.
	notifyFailure atomic.Pointer[string]
}

func startEngine(b *broker) (e *engine, err error) {
	e = &engine{broker: b, crowd: newCrowd(), boxes: map[record.SessionID]*box{}, gates: make(chan struct{}, maxGates), notes: make(chan state.Notice, maxNotices)}
	if e.bus, err = bus.Start(b.Log); err != nil {
		return nil, err
	}
	e.failed, e.fail = context.WithCancelCause(context.Background())
	e.running, e.halt = context.WithCancel(context.Background())
	e.loop, e.crew = newLoop(e), crew{jobs: make(chan func()), dismissed: e.running.Done()}
	e.link = newLink(e)
	e.hostwatch = hostwatch.New(watchedDirectory{e}, e.home, e.Log)
	if err := e.open(); err != nil {
		e.fail(err)
	} else {
		e.loop.publishAgents()
		for _, row := range e.loop.state.Helpers() {
			if row.Helper.Stage == protocol.HelperLaunching {
				go e.launch(row, true)
			}
		}
		e.workers.Go(e.loop.run)
		e.hostwatch.EndDeadAgents() // Some may have died while no broker ran.
		e.lookAtReaders()
		e.workers.Go(e.watchAgents)
		e.workers.Go(e.notify)
		e.link.Resume()
		for _, trouble := range e.openBoxes() {
			e.Log.Warn().Msg(trouble)
		}
		e.workers.Go(e.keepBoxes)
		go e.sweepTrash() // A broker that stops does not wait for git.
		e.hostwatch.Follow(e.running, &e.workers)
	}
	e.workers.Go(func() { e.admit(b.door) })
	return e, nil
}

func (e *engine) open() (err error) {
	if e.files, err = store.Lock(e.opened.Store(), e.home.Store()); err != nil {
		return err
	}
	opened, err := store.Open(store.Options{
		Files:  e.files,
		Limits: store.Limits{Bytes: int64(e.Settings.HistoryBytes), Age: e.Settings.HistoryAge},
		Fail:   e.fail,
		StartStream: func(dir string) (s store.Stream, err error) {
			s.JetStream, s.Alive, err = e.bus.JetStream(dir)
			return s, err
		},
	})
	if err != nil {
		return err
	}
	if e.store, e.damage = opened.Store, opened.Damage; e.damage != "" {
		e.Log.Error().Msg(e.damage)
	}
	for _, event := range opened.Events {
		e.loop.state.Apply(event)
	}
	return nil
}

// admit serves the connections that come through a door.
func (e *engine) admit(d *door) {
	for {
		select {
		case <-e.running.Done():
			return
		case <-d.closed:
			return
		case conn := <-d.arrivals:
			if p := e.meet(conn); p != nil {
				e.bus.Serve(conn, p)
			}
		}
	}
}

func (e *engine) close() (err error) {
	e.halt()
	e.workers.Wait()
	e.changing.Lock()
	for id := range e.boxes {
		e.dropBox(id)
	}
	e.changing.Unlock()
	e.link.Close()
	clean := e.failed.Err() == nil || errors.Is(context.Cause(e.failed), store.ErrReplaced)
	if e.store != nil {
		err = e.store.Close(clean)
	}
	e.bus.Close()
	if e.files != nil {
		err = errors.Join(err, e.files.Close())
	}
	if err != nil {
		return errors.New(e.explain(err))
	}
	return nil
}

// explain returns an error's text, with paths as the user knows them.
func (e *engine) explain(err error) string {
	text := err.Error()
	if e.files != nil {
		text = e.files.Explain(text)
	}
	return e.folder.Explain(text)
}

// storageError is the answer to any request once the store has failed.
func (e *engine) storageError() *protocol.Error {
	cause := context.Cause(e.failed)
	if known, ok := errors.AsType[*protocol.Error](cause); ok {
		return &protocol.Error{Code: known.Code, Message: e.explain(errors.New(known.Message)), Hint: known.Hint}
	}
	if errors.Is(cause, store.ErrReplaced) {
		return protocol.Errorf(protocol.Storage, "%v", cause).Hintf("the broker is starting again from what is now in %s: try again in a moment", e.home.Store())
	}
	if errors.Is(cause, store.ErrDamaged) {
		return protocol.Errorf(protocol.Storage, "the store is %s", e.explain(cause)).Hintf("the broker is saving what it can: try again in a moment, then run relayctl doctor")
	}
	return e.unwritable(cause)
}

func (e *engine) unwritable(cause error) *protocol.Error {
	if limit := inherit.Cause(cause); limit != "" {
		return protocol.Errorf(protocol.Storage, "the store cannot be written: %s; the broker inherited a limit from whatever started it: %s", e.explain(cause), limit).
			Hintf("in a shell without that limit, run: relayctl restart")
	}
	return protocol.Errorf(protocol.Storage, "the store cannot be written: %s", e.explain(cause)).
		Hintf("make room for %s and check its permissions; the broker recovers by itself", e.home.Store())
}
