package broker

import (
	"context"
	"errors"
	"sync"

	"github.com/rs/zerolog"

	"github.com/relay/relay/broker/internal/bus"
	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/dismiss"
	"github.com/relay/relay/broker/internal/facts"
	"github.com/relay/relay/broker/internal/gitenv"
	"github.com/relay/relay/broker/internal/handover"
	"github.com/relay/relay/broker/internal/hostwatch"
	"github.com/relay/relay/broker/internal/link"
	"github.com/relay/relay/broker/internal/listener"
	"github.com/relay/relay/broker/internal/loop"
	"github.com/relay/relay/broker/internal/merges"
	"github.com/relay/relay/broker/internal/owner"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/sockets"
	"github.com/relay/relay/broker/internal/startup"
	"github.com/relay/relay/broker/internal/store"
	"github.com/relay/relay/broker/internal/trash"
	"github.com/relay/relay/broker/internal/trials"
	"github.com/relay/relay/broker/internal/wire"
	"github.com/relay/relay/internal/spool"
	"github.com/relay/relay/protocol"
)

// An engine is the NATS server, the store and the core, with everything that works
// around them, from one opening of the store until it is closed or fails.
type engine struct {
	broker *broker
	log    zerolog.Logger
	bus    *bus.Bus
	// files and store are nil if they could not be opened, and the engine has then failed.
	files  *store.Files
	store  *store.Store
	damage string

	// failed ends when the store does. From then on every request is refused.
	failed context.Context
	fail   context.CancelCauseFunc
	// running ends at close. Requests then get no answer, and their clients try the next engine.
	running context.Context
	halt    context.CancelFunc
	workers sync.WaitGroup

	loop        *loop.Loop
	ops         *core.Ops
	facts       *facts.Finder
	router      *wire.Router
	connections *listener.Limit

	hosts     *hostwatch.Watcher
	courier   *handover.Courier
	gates     *owner.Gates
	notifier  *owner.Notifier
	starter   *startup.Starter
	dismisser *dismiss.Dismisser
	trials    *trials.Runner
	sockets   *sockets.Sockets
	link      *link.Link
	spool     spool.Reader
}

func startEngine(b *broker) (e *engine, err error) {
	e = &engine{broker: b, log: b.log, connections: listener.NewLimit()}
	if e.bus, err = bus.Start(b.log); err != nil {
		return nil, err
	}
	e.failed, e.fail = context.WithCancelCause(context.Background())
	e.running, e.halt = context.WithCancel(context.Background())
	c := core.New(b.settings, hostwatch.GateSetting)
	e.wire(c)
	if err := e.open(c); err != nil {
		e.fail(err)
	} else {
		e.start()
	}
	e.workers.Go(e.accept)
	return e, nil
}

// wire makes the parts around the core. None of them runs yet.
func (e *engine) wire(c *core.Core) {
	b := e.broker
	e.ops = c.Ops()
	e.loop = loop.New(loop.Options{
		Core: c, Store: func(events []record.Event) error { return e.store.Append(events) }, Perform: e.perform,
		Running: e.running, Failed: e.failed, Fail: e.fail, Refusal: func() error { return e.storageError() }, Log: e.log,
	})
	e.facts = &facts.Finder{
		Loop: e.loop, Places: &b.places, Recall: e.recall, RunGate: e.runGate,
		ReadWork:     func(path string) record.Work { return facts.ReadWork(e.running, path) },
		CheckHelper:  func(h *record.Helper) error { return e.starter.Check(h) },
		CheckMachine: func(name string) error { return e.link.CheckMachine(name) },
	}
	e.hosts = hostwatch.New(watchedDirectory{e.facts, e.ops}, b.home, e.log)
	e.courier = &handover.Courier{Facts: e.facts, Ops: e.ops}
	e.gates = owner.NewGates(&b.settings, &b.places, string(b.home), e.log)
	e.notifier = owner.NewNotifier(&b.settings, string(b.home), storedAlerts{e.loop}, e.log)
	e.dismisser = &dismiss.Dismisser{
		Running: e.running, Facts: e.facts, Ops: e.ops, Trash: trash.Trash{Index: b.home.Dismissed()}, Interrupt: e.interrupt, Log: e.log,
	}
	e.starter = &startup.Starter{
		Running: e.running, Facts: e.facts, Settings: &b.settings, Home: b.home, Socket: b.socket, Trash: e.dismisser.Trash,
	}
	e.trials = &trials.Runner{Running: e.running, Facts: e.facts, Ops: e.ops, Merges: merges.New(b.home.Scratch(), gitenv.From(nil))}
	e.sockets = sockets.New(e.running, sockets.Options{Facts: e.facts, Ops: e.ops, Home: b.home, MainSocket: b.socket, Serve: e.serveContainer})
	e.link = link.New(e.running, link.Options{
		Broker: linkedCore{e.loop, e.facts, e.ops}, File: link.File{Path: b.opened.Link(), Name: b.home.Link()}, Log: e.log,
	})
	e.router = e.newRouter()
}

// start takes up what the last broker left, and starts the work that no request brings.
func (e *engine) start() {
	started := make(chan struct{})
	e.workers.Go(func() { e.loop.Run(func() { close(started) }) })
	<-started
	for _, h := range e.loop.Processes().Helpers {
		if h.Stage == protocol.HelperLaunching || h.Stage == protocol.HelperStarted && h.Starting() {
			go e.starter.Start(h, true)
		}
	}
	e.hosts.EndDeadAgents() // Some may have died while no broker ran.
	e.endDeadReaders()
	e.link.Resume()
	for _, trouble := range e.sockets.Reopen() {
		e.log.Warn().Msg(trouble)
	}
	e.spool.Drain()
	e.workers.Go(e.poll)
	e.workers.Go(e.sockets.Keep)
	e.workers.Go(func() { e.notifier.Run(e.running) })
	go e.dismisser.Sweep() // A broker that stops does not wait for git.
	e.hosts.Follow(e.running, &e.workers)
}

func (e *engine) close() (err error) {
	e.halt()
	e.workers.Wait()
	e.trials.Merges.Close()
	e.sockets.Close()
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
