package remote

import (
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
)

// Outbox holds the items that the hub does not have yet.
type Outbox struct {
	step *step.Runner
	// queues has each machine's items by serial.
	queues map[string]*btree.Map[uint64, *record.Item]
	count  int
	bytes  int64
	// news has the machines for which there are new items.
	news []string
}

func newOutbox(s *step.Runner) *Outbox {
	o := &Outbox{step: s, queues: map[string]*btree.Map[uint64, *record.Item]{}}
	s.Applied.On(func(e record.Event) {
		if e.Item != nil {
			o.apply(e.Item)
		}
	})
	return o
}

// apply stores an item, or drops it if it is empty.
func (o *Outbox) apply(item *record.Item) {
	queue := o.queues[item.Machine]
	if queue == nil {
		queue = &btree.Map[uint64, *record.Item]{}
		o.queues[item.Machine] = queue
	}
	if old, ok := queue.Delete(item.Serial); ok {
		o.count, o.bytes = o.count-1, o.bytes-int64(old.Size())
	}
	if !item.Empty() {
		queue.Set(item.Serial, item)
		o.count, o.bytes = o.count+1, o.bytes+int64(item.Size())
	}
	if queue.Len() == 0 {
		delete(o.queues, item.Machine)
	}
}

func (o *Outbox) add(item record.Item) {
	item.Serial = max(o.step.Marks().Serial+1, uint64(max(o.step.Nanos(), 0)))
	o.step.Emit(record.Event{Item: &item})
	if !slices.Contains(o.news, item.Machine) {
		o.news = append(o.news, item.Machine)
	}
}

// TakeNews returns the machines for which items were added since the last call.
func (o *Outbox) TakeNews() []string { return step.Take(&o.news) }

// Machines returns the machines for which there are items.
func (o *Outbox) Machines() []string { return slices.Sorted(maps.Keys(o.queues)) }

// Len counts the items.
func (o *Outbox) Len() int { return o.count }

// Drop drops items for a machine that the hub has taken.
func (o *Outbox) Drop(machine string, items ...*record.Item) {
	for _, item := range items {
		o.step.Emit(record.Event{Item: &record.Item{Serial: item.Serial, Machine: machine}})
	}
}

// Packet returns the oldest items for a machine, up to about MaxBytes.
func (o *Outbox) Packet(machine string) (items []*record.Item) {
	size := 0
	if queue := o.queues[machine]; queue != nil {
		queue.Scan(func(_ uint64, item *record.Item) bool {
			items, size = append(items, item), size+item.Size()
			return size < MaxBytes
		})
	}
	return items
}
