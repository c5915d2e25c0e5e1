package link

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/relay/relay/broker/internal/hub"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/protocol"
)

// announceEvery is the shortest time between two listings of this machine.
const announceEvery = 500 * time.Millisecond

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
	// hasName is set while the hub is known to have no other broker under this name.
	hasName atomic.Bool
	// published is what announce last told the hub.
	published protocol.Machine

	mu sync.Mutex
	// senders has the machines that a goroutine is sending to, and whether new items have come since it looked.
	senders map[string]bool
	// troubles has the latest error of each kind of work that has not succeeded since.
	troubles map[string]error
	// others is what the hub last said of the other machines, at othersAt.
	others   []hub.Listing
	othersAt time.Time
}

func startWorker(ctx context.Context, options Options, settings hub.Settings, hasName bool) *worker {
	w := &worker{options: options, settings: settings, ready: make(chan struct{}), senders: map[string]bool{}, troubles: map[string]error{}}
	w.ctx, w.cancel = context.WithCancel(ctx)
	w.hasName.Store(hasName)
	w.running.Go(w.run)
	return w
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
	if w.conn.Connected() && w.hasName.Load() {
		last := protocol.Machine{Stale: true, Sessions: w.published.Sessions, Queues: w.published.Queues}
		_ = w.conn.Announce(ctx, hub.Listing{Machine: last, Left: left}) // It goes stale anyway.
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
		conn, err := hub.Connect(w.settings, true) // A file of credentials may be on a disk that is not mounted yet.
		w.note("connect", err)
		if err == nil {
			w.conn = conn
		} else if !hub.Pause(w.ctx) {
			return
		}
	}
	close(w.ready)
	w.running.Go(w.announce)
	for ok := true; ok; ok = hub.Pause(w.ctx) {
		inbox, err := w.conn.Inbox(w.ctx)
		if err == nil {
			err = w.checkName()
		}
		w.note("receive", err)
		if err == nil {
			w.note("receive", inbox.Receive(w.ctx, w.receive))
		}
	}
}

var errNameTaken = errors.New("another broker has linked under this name meanwhile, so this one neither sends nor receives until it is linked again")

// checkName finds out whether another broker took this one's name while it was away. They would share its mail.
func (w *worker) checkName() error {
	listings, err := w.fetch(w.settings.Machine)
	if err != nil {
		return err
	}
	free := len(listings) == 0 || listings[0].Instance == "" || listings[0].Instance == w.settings.Instance
	w.hasName.Store(free)
	if !free {
		return errNameTaken
	}
	return nil
}

// receive returns once a packet's items are on disk.
func (w *worker) receive(from string, items []*record.Item) error {
	if !w.hasName.Load() {
		return errNameTaken
	}
	if items == nil {
		w.options.Log.Warn().Str("machine", from).Msg("dropped something from the hub that is no packet")
		return nil
	}
	return w.options.Broker.Receive(from, items)
}

// announce keeps this machine's listing at the hub fresh.
func (w *worker) announce() {
	var at time.Time
	for tick, seen := time.Tick(announceEvery), uint64(0); ; {
		if version := w.options.Broker.Version(); version != seen || time.Since(at) >= hub.Heartbeat {
			now, err := w.options.Broker.Published()
			if err == nil && time.Since(at) > 2*hub.Heartbeat {
				err = w.checkName()
			}
			if err == nil && (!reflect.DeepEqual(now, w.published) || time.Since(at) >= hub.Heartbeat) {
				err = w.conn.Announce(w.ctx, hub.Listing{Machine: now})
				if err == nil {
					w.published, at = now, time.Now()
				}
				w.note("announce this machine", err)
			}
			if err == nil {
				seen = version
			}
		}
		select {
		case <-tick:
		case <-w.ctx.Done():
			return
		}
	}
}
