package state

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// MaxFarBytes bounds a text for another machine, and a packet, within what a NATS server takes by default.
const MaxFarBytes = 384 << 10

// outbox holds the items that the hub does not have yet, by machine and serial.
type outbox struct {
	items map[string]*btree.Map[uint64, *record.Item]
	count int
	bytes int64
}

func weigh(item *record.Item) int64 {
	const overhead = 256
	if m := item.Mail; m != nil {
		return overhead + int64(len(m.Text)+len(m.From)+len(m.To)+len(m.Folder)+len(m.Repo)+len(m.Via))
	}
	return overhead
}

// apply stores an item, or drops it if it is empty.
func (o *outbox) apply(item *record.Item) {
	queue := o.items[item.Machine]
	if queue == nil {
		queue = &btree.Map[uint64, *record.Item]{}
		o.items[item.Machine] = queue
	}
	if old, ok := queue.Delete(item.Serial); ok {
		o.count, o.bytes = o.count-1, o.bytes-weigh(old)
	}
	if !item.Empty() {
		queue.Set(item.Serial, item)
		o.count, o.bytes = o.count+1, o.bytes+weigh(item)
	} else if queue.Len() == 0 {
		delete(o.items, item.Machine)
	}
}

func (s *State) post(item record.Item) {
	item.Serial = max(s.marks.Serial+1, uint64(max(s.now.UnixNano(), 0)))
	s.emit(record.Event{Item: &item})
	if !slices.Contains(s.out.Machines, item.Machine) {
		s.out.Machines = append(s.out.Machines, item.Machine)
	}
}

// Unsent returns the machines for which there are items, and how many there are in all.
func (s *State) Unsent() (machines []string, items int) {
	for machine := range s.outbox.items {
		machines = append(machines, machine)
	}
	return machines, s.outbox.count
}

// Packet drops the items that the hub has taken, and returns the oldest of the rest for a machine.
func (s *State) Packet(machine string, taken []*record.Item) (items []*record.Item) {
	for _, item := range taken {
		s.emit(record.Event{Item: &record.Item{Serial: item.Serial, Machine: machine}})
	}
	if queue, size := s.outbox.items[machine], int64(0); queue != nil {
		queue.Scan(func(_ uint64, item *record.Item) bool {
			items, size = append(items, item), size+weigh(item)
			return size < MaxFarBytes
		})
	}
	return items
}

// checkFar refuses a send to another machine that cannot be passed on.
func (s *State) checkFar(p *sending) error {
	switch {
	case !p.to.far():
	case s.machine == "":
		return errUnlinked(p.to.Name)
	case len(p.req.Text) > MaxFarBytes:
		return protocol.TextTooLarge(MaxFarBytes)
	case s.outbox.bytes > int64(s.settings.MaxPendingBytes):
		return protocol.Errorf(protocol.Limit, "%d bytes already wait for the hub (max_pending_bytes)", s.outbox.bytes).Hintf("run: relayctl doctor")
	}
	return nil
}

func originOf(m *record.Message) record.Origin {
	return record.Origin{ID: m.ID, SentAt: m.SentAt, Bytes: m.Bytes}
}

// forward passes on a send that has been stored here as m.
func (s *State) forward(p *sending, t terms, m *record.Message, key record.Key) {
	draft := s.draft(p, t)
	mail := &record.Mail{
		Origin: originOf(m), From: s.addressOf(identity.Place{}, p.session), FromKind: m.FromKind, Folder: m.FromFolder, Via: draft.Via,
		Repo: where(p.call, p.session).RepoName(), Text: p.req.Text, Hop: t.hop, IfPending: p.req.IfPending,
		Progress: t.weightless, At: s.now.UnixNano(), ExpiresAt: m.ExpiresAt,
	}
	mail.To, _ = protocol.SplitAddress(p.to.Name)
	mail.Origin.Question = p.req.Ask
	if key.Appended {
		mail.Origin.From = m.Bytes - len(p.req.Text) - len("\n")
	}
	if key.Appended || mail.IfPending == protocol.Wait {
		mail.IfPending = protocol.Append
	}
	if parent := t.parent; parent != nil && len(parent.Origins) > 0 {
		mail.ReplyTo = parent.Origins[max(0, slices.IndexFunc(parent.Origins, func(o record.Origin) bool { return o.Question }))]
	}
	s.post(record.Item{Machine: p.to.Machine, Mail: mail})
}

// askToCancel asks the far machine to withdraw m, which stays queued until that says that it has.
func (s *State) askToCancel(m *message) *record.Message {
	row := *m.Message
	if !row.Cancelling {
		s.post(record.Item{Machine: machineOf(row.To), Cancel: new(originOf(&row))})
	}
	row.Cancelling = true
	return s.putMessage(row)
}

// report tells the machine that sent m of its new state.
func (s *State) report(m *record.Message) {
	for _, o := range m.Origins {
		s.postStatus(machineOf(m.From), o, m.State, m.Reason)
	}
}

func (s *State) postStatus(machine string, o record.Origin, state envelope.State, reason protocol.Code) {
	s.post(record.Item{Machine: machine, Status: &record.Status{Origin: o, State: state, Reason: reason, At: s.now.UnixNano()}})
}

// mergeOrigins returns the origins of a message that another has joined.
func mergeOrigins(old, next []record.Origin) []record.Origin {
	merged := slices.Clone(old)
	for _, o := range next {
		if at := slices.IndexFunc(merged, func(m record.Origin) bool { return m.Same(o) && m.Bytes == o.From }); at >= 0 {
			merged[at].Bytes, merged[at].Question = o.Bytes, merged[at].Question || o.Question
		} else {
			merged = append(merged, o)
		}
	}
	return merged
}

// farWaiting says why a message for another machine has not been read.
func (s *State) farWaiting(m *record.Message) string {
	switch machine := machineOf(m.To); {
	case s.machine == "":
		return "this broker is not linked"
	case m.Cancelling:
		return machine + " is being asked to withdraw it"
	case m.FarHeld:
		return "held for approval on " + machine
	case s.outbox.items[machine] != nil:
		return "not yet at the hub"
	default:
		return "unread on " + machine + ", or on its way there"
	}
}
