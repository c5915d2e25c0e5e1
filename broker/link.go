package broker

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/relay/relay/broker/internal/hub"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/state"
	"github.com/relay/relay/protocol"
)

// A link carries items between the state and a hub. None of its work is on the
// loop, so local messages never wait for the hub.
type link struct {
	engine   *engine
	settings hub.Settings
	ctx      context.Context
	cancel   context.CancelFunc
	work     sync.WaitGroup
	// conn is set once ready has closed, unless the link has ended.
	conn  *hub.Conn
	ready chan struct{}
	// named is set while the hub is known to have no other broker under this name.
	named atomic.Bool
	// published is what announce last told the hub.
	published protocol.Machine

	mu sync.Mutex
	// couriers has the machines that a goroutine is sending to, and whether it has more to look at.
	couriers map[string]bool
	// troubles has the latest error of each kind of work that has not succeeded since.
	troubles map[string]error
	// words is what the hub last said of the machines, at wordsAt.
	words   []hub.Word
	wordsAt time.Time
}

// startLink makes settings the engine's link.
func (e *engine) startLink(settings hub.Settings, named bool) {
	l := &link{engine: e, settings: settings, ready: make(chan struct{}), couriers: map[string]bool{}, troubles: map[string]error{}}
	l.ctx, l.cancel = context.WithCancel(e.running)
	l.named.Store(named)
	l.work.Go(l.run)
	e.link.Store(l)
	machines, _ := query(e.loop, func(s *state.State) []string {
		s.SetMachine(settings.Machine)
		machines, _ := s.Unsent()
		return machines
	})
	l.wake(machines)
}

// stop ends the link, and tells the other machines that this one is away, or has left.
func (l *link) stop(left bool) {
	l.mu.Lock()
	l.cancel()
	l.mu.Unlock()
	if l.work.Wait(); l.conn == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if l.conn.Connected() && l.named.Load() {
		_ = l.conn.Announce(ctx, hub.Word{Machine: protocol.Machine{Stale: true, Sessions: l.published.Sessions, Queues: l.published.Queues}, Left: left}) // It goes stale anyway.
	}
	l.conn.Close()
}

// note keeps the outcome of a kind of work for doctor, and logs a change.
func (l *link) note(work string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil || l.ctx.Err() != nil {
		delete(l.troubles, work)
		return
	}
	if l.troubles[work] == nil {
		l.engine.Log.Warn().Err(err).Msg("the link cannot " + work)
	}
	l.troubles[work] = err
}

func (l *link) run() {
	for l.conn == nil {
		conn, err := hub.Connect(l.settings, true) // A file of credentials may be on a disk that is not mounted yet.
		if l.note("connect", err); err == nil {
			l.conn = conn
		} else if !hub.Pause(l.ctx) {
			return
		}
	}
	close(l.ready)
	l.work.Go(l.announce)
	for ok := true; ok; ok = hub.Pause(l.ctx) {
		inbox, err := l.conn.Inbox(l.ctx)
		if err == nil {
			err = l.checkName()
		}
		if l.note("receive", err); err == nil {
			l.note("receive", inbox.Receive(l.ctx, l.take))
		}
	}
}

// checkName finds out whether another broker took this one's name while it was away. They would share its mail.
func (l *link) checkName() error {
	words, err := l.fetch(l.settings.Machine)
	if err != nil {
		return err
	}
	if l.named.Store(len(words) == 0 || words[0].Instance == "" || words[0].Instance == l.settings.Instance); !l.named.Load() {
		return errNameTaken
	}
	return nil
}

var errNameTaken = errors.New("another broker has linked under this name meanwhile, so this one neither sends nor receives until it is linked again")

// take returns once a packet's items are on disk.
func (l *link) take(from string, items []*record.Item) error {
	if !l.named.Load() {
		return errNameTaken
	}
	if items == nil {
		l.engine.Log.Warn().Str("machine", from).Msg("dropped something from the hub that is no packet")
		return nil
	}
	c := &state.Call{Conn: &state.Conn{}, Serial: l.engine.calls.Add(1)}
	_, err := decide(l.engine, c, func(s *state.State, done func(protocol.None, error)) {
		done(protocol.None{}, s.Receive(c, from, items))
	})
	return err
}

// wake has the items for these machines sent.
func (l *link) wake(machines []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, machine := range machines {
		if _, running := l.couriers[machine]; !running && l.ctx.Err() == nil {
			l.work.Go(func() { l.carry(machine) })
		}
		l.couriers[machine] = true
	}
}

// more reports whether there is news for a machine since it last asked. If not, its courier is done.
func (l *link) more(machine string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	more := l.couriers[machine]
	if l.couriers[machine] = false; !more {
		delete(l.couriers, machine)
	}
	return more
}

// carry sends a machine's items in order. Each try starts from the oldest, so a late copy is only ever a repeat.
func (l *link) carry(machine string) {
	select {
	case <-l.ready:
	case <-l.ctx.Done():
		return
	}
	for l.more(machine) {
		for taken := []*record.Item(nil); ; {
			for !l.named.Load() {
				if !hub.Pause(l.ctx) {
					return
				}
			}
			items, err := query(l.engine.loop, func(s *state.State) []*record.Item { return s.Packet(machine, taken) })
			if err != nil {
				return
			} else if len(items) == 0 {
				break
			}
			err = l.conn.Send(l.ctx, machine, items)
			if l.note("send to "+machine, err); err == nil {
				taken = items
			} else if taken = nil; !hub.Pause(l.ctx) {
				return
			}
		}
	}
}

// announce keeps this machine's word at the hub fresh, at most twice a second.
func (l *link) announce() {
	var at time.Time
	for tick, seen := time.Tick(lookEvery), uint64(0); ; {
		if version := l.engine.loop.version.Load(); version != seen || time.Since(at) >= hub.Heartbeat {
			now, err := query(l.engine.loop, (*state.State).Published)
			if err == nil && time.Since(at) > 2*hub.Heartbeat {
				err = l.checkName()
			}
			if err == nil && (!reflect.DeepEqual(now, l.published) || time.Since(at) >= hub.Heartbeat) {
				if err = l.conn.Announce(l.ctx, hub.Word{Machine: now}); err == nil {
					l.published, at = now, time.Now()
				}
				l.note("announce this machine", err)
			}
			if err == nil {
				seen = version
			}
		}
		select {
		case <-tick:
		case <-l.ctx.Done():
			return
		}
	}
}

// fetch asks the hub for the machines that match, and gives up soon enough for a command that only lists.
func (l *link) fetch(pattern string) ([]hub.Word, error) {
	ctx, cancel := context.WithTimeout(l.ctx, time.Second)
	defer cancel()
	select {
	case <-l.ready:
		return l.conn.Words(ctx, pattern)
	case <-ctx.Done():
		return nil, errors.New("the hub is not connected")
	}
}
