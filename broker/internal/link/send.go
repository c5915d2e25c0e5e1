package link

import (
	"errors"

	"github.com/relay/relay/broker/internal/hub"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/protocol"
)

// wake starts a sender for each of these machines that has none, and has the others look again.
func (w *worker) wake(machines []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, machine := range machines {
		if _, running := w.senders[machine]; !running && w.ctx.Err() == nil {
			w.running.Go(func() { w.send(machine) })
		}
		w.senders[machine] = true
	}
}

// woken reports whether wake has named a machine since its sender last asked. If not, the sender must end.
func (w *worker) woken(machine string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.senders[machine] {
		delete(w.senders, machine)
		return false
	}
	w.senders[machine] = false
	return true
}

func (w *worker) send(machine string) {
	select {
	case <-w.ready:
	case <-w.ctx.Done():
		return
	}
	for w.woken(machine) {
		if !w.sendWaiting(machine) {
			return
		}
	}
}

// sendWaiting sends a machine's items in order until none is left, and reports whether the link
// still runs. Each try starts from the oldest item, so a copy that arrives late is only ever a repeat.
func (w *worker) sendWaiting(machine string) bool {
	var done []*record.Item
	for {
		for w.holdName() != nil {
			if !hub.Pause(w.ctx) {
				return false
			}
		}
		items, err := w.options.Broker.NextPacket(machine, done)
		if err != nil || len(items) == 0 {
			return err == nil
		}
		done, err = w.sendOldest(machine, items)
		w.note("send to "+machine, err)
		if err != nil && !hub.Pause(w.ctx) {
			return false
		}
	}
}

// sendOldest sends as many of the oldest items as the hub takes in one packet, and returns
// those that are done. Mail that is too large by itself is refused, so that it holds up nothing.
func (w *worker) sendOldest(machine string, items []*record.Item) (done []*record.Item, err error) {
	err = w.conn.Send(w.ctx, machine, items)
	for errors.Is(err, hub.ErrTooLarge) && len(items) > 1 {
		items = items[:len(items)/2]
		err = w.conn.Send(w.ctx, machine, items)
	}
	if mail := items[0].Mail; errors.Is(err, hub.ErrTooLarge) && mail != nil {
		w.options.Log.Warn().Err(err).Stringer("id", mail.Origin.ID).Str("machine", machine).Msg("refused a message")
		err = w.options.Broker.Refuse(machine, items[0], protocol.TooLarge)
	}
	if err != nil {
		return nil, err
	}
	return items, nil
}
