package link

import (
	"reflect"
	"time"

	"github.com/relay/relay/broker/internal/hub"
	"github.com/relay/relay/protocol/linking"
)

// announceEvery is how often this machine's listing is looked at for changes.
const announceEvery = 500 * time.Millisecond

// announcement is an attempt to write this machine's listing.
type announcement struct {
	machine linking.Machine
	at      time.Time
	err     error
}

// announce tells the hub what this machine has, and so renews its name.
func (w *worker) announce(machine linking.Machine) error {
	err := w.name.announce(w.ctx, w.conn, hub.Listing{Machine: machine})
	w.announced.Store(&announcement{machine: machine, at: time.Now(), err: err})
	w.note("announce this machine", err)
	return err
}

// holdName returns nil if this broker may send and receive. It asks the hub only if it must.
func (w *worker) holdName() error {
	if w.name.held() {
		return nil
	}
	if last := w.announced.Load(); lacksName(last.err) && time.Since(last.at) < time.Second {
		return last.err
	}
	machine, err := w.options.Broker.Published()
	if err != nil {
		return err
	}
	return w.announce(machine)
}

// keepAnnouncing writes the listing when it changes, and at each heartbeat.
func (w *worker) keepAnnouncing() {
	for tick, seen := time.Tick(announceEvery), uint64(0); ; {
		select {
		case <-tick:
		case <-w.ctx.Done():
			return
		}
		if w.holdName() != nil {
			continue
		}
		last, version := w.announced.Load(), w.options.Broker.Version()
		due := last.err != nil || time.Since(last.at) >= hub.Heartbeat
		if version == seen && !due {
			continue
		}
		machine, err := w.options.Broker.Published()
		if err == nil && (due || !reflect.DeepEqual(machine, last.machine)) {
			err = w.announce(machine)
		}
		if err == nil {
			seen = version
		}
	}
}
