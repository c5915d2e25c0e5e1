package link

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/relay/relay/broker/internal/hub"
	"github.com/relay/relay/broker/internal/record"
)

// A worker runs the link with one set of settings: one goroutine receives, one
// announces this machine, and one sends to each machine for which items wait.
type worker struct {
	options  Options
	settings hub.Settings
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup
	// conn is set once ready has closed, unless the worker has stopped.
	conn  *hub.Conn
	ready chan struct{}
	name  *claim
	// announced is the latest attempt to write the listing. It is never nil.
	announced atomic.Pointer[announcement]

	mu sync.Mutex
	// senders has the machines that a goroutine is sending to, and whether new items have come since it looked.
	senders map[string]bool
	// troubles has the latest error of each kind of work that has not succeeded since.
	troubles map[string]error
	// others is what the hub last said of the other machines, at othersAt.
	others   []hub.Listing
	othersAt time.Time
}

// startWorker starts the work. It calls lost if the hub ends the connection for good.
func startWorker(ctx context.Context, options Options, name *claim, lost func(*worker)) *worker {
	w := &worker{options: options, settings: name.settings.Settings, name: name, ready: make(chan struct{}), senders: map[string]bool{}, troubles: map[string]error{}}
	w.ctx, w.cancel = context.WithCancel(ctx)
	w.announced.Store(&announcement{})
	w.running.Go(w.run)
	go func() {
		if w.waitUntilLost() {
			lost(w)
		}
	}()
	return w
}

// waitUntilLost reports false if the worker stops first.
func (w *worker) waitUntilLost() bool {
	select {
	case <-w.ready:
	case <-w.ctx.Done():
		return false
	}
	select {
	case <-w.conn.Closed():
		return hub.Pause(w.ctx)
	case <-w.ctx.Done():
		return false
	}
}

// stop ends the work, and tells the other machines that this one is away, or has left.
func (w *worker) stop(left bool) {
	w.mu.Lock()
	w.cancel()
	w.mu.Unlock()
	w.running.Wait()
	if w.conn == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if w.conn.Connected() && !lacksName(w.announced.Load().err) {
		last := w.announced.Load().machine
		last.Stale = true
		_ = w.name.announce(ctx, w.conn, hub.Listing{Machine: last, Left: left}) // It goes stale anyway.
	}
	w.conn.Close()
}

// note keeps the outcome of a kind of work for doctor, and logs a change.
func (w *worker) note(work string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil || w.ctx.Err() != nil {
		delete(w.troubles, work)
		return
	}
	if w.troubles[work] == nil {
		w.options.Log.Warn().Err(err).Msg("the link cannot " + work)
	}
	w.troubles[work] = err
}

// trouble returns the error that best explains the link's state, given that of a request just made.
func (w *worker) trouble(latest error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	trouble := cmp.Or(w.troubles["connect"], latest)
	for _, work := range slices.Sorted(maps.Keys(w.troubles)) {
		trouble = cmp.Or(trouble, w.troubles[work])
	}
	return trouble
}

func (w *worker) run() {
	for w.conn == nil {
		conn, err := hub.Connect(w.ctx, w.settings)
		w.note("connect", err)
		if err == nil {
			w.conn = conn
		} else if !hub.Pause(w.ctx) {
			return
		}
	}
	close(w.ready)
	w.running.Go(w.keepAnnouncing)
	for ok := true; ok; ok = hub.Pause(w.ctx) {
		inbox, err := w.openInbox()
		w.note("receive", err)
		if err == nil {
			w.note("receive", inbox.Receive(w.ctx, w.receive))
		}
	}
}

// openInbox returns this machine's inbox if this broker holds the name.
func (w *worker) openInbox() (*hub.Inbox, error) {
	if err := w.holdName(); lacksName(err) {
		return nil, err
	}
	inbox, err := w.conn.Inbox(w.ctx) // It makes the streams if the hub has lost them, which holdName needs.
	if err != nil {
		return nil, err
	}
	return inbox, w.holdName()
}

// receive returns once a packet's items are on disk.
func (w *worker) receive(from string, items []*record.Item) error {
	if err := w.holdName(); err != nil {
		return err
	}
	if items == nil {
		w.options.Log.Warn().Str("machine", from).Msg("dropped something from the hub that is no packet")
		return nil
	}
	return w.options.Broker.Receive(from, items)
}
