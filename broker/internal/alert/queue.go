package alert

import (
	"cmp"
	"slices"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
)

// maxQueued bounds the alerts that are stored.
const maxQueued = 10000

// Queue stores alerts until the person has been notified, so that they outlive the broker.
type Queue struct {
	step *step.Runner
	// rows are in the order of their serials, and last is the highest serial seen.
	rows []*record.Alert
	last uint64
}

func newQueue(s *step.Runner) *Queue {
	q := &Queue{step: s}
	s.Applied.On(q.apply)
	return q
}

func (q *Queue) apply(e record.Event) {
	switch {
	case e.Alert != nil:
		if i, found := q.find(e.Alert.Serial); !found {
			q.rows = slices.Insert(q.rows, i, e.Alert)
		}
		q.last = max(q.last, e.Alert.Serial)
	case e.DropAlert != 0:
		if i, found := q.find(e.DropAlert); found {
			q.rows = slices.Delete(q.rows, i, i+1)
		}
	}
}

func (q *Queue) find(serial uint64) (int, bool) {
	return slices.BinarySearchFunc(q.rows, serial, func(row *record.Alert, serial uint64) int { return cmp.Compare(row.Serial, serial) })
}

// add stores an alert and returns its serial, or 0 if the queue is full.
func (q *Queue) add(a Alert) uint64 {
	if len(q.rows) >= maxQueued {
		return 0
	}
	q.step.Emit(record.Event{Alert: &record.Alert{
		Serial: q.last + 1, Event: string(a.Event), Session: a.Session, At: a.At.UnixNano(),
		Message: a.ID, From: a.From, To: a.To, Question: a.Question, Reserved: a.Reserved,
	}})
	return q.last
}

// Pending returns the stored alerts, oldest first.
func (q *Queue) Pending() (alerts []Alert) {
	for _, row := range q.rows {
		alerts = append(alerts, Alert{
			Serial: row.Serial, Event: Kind(row.Event), Session: row.Session, At: record.Time(row.At),
			ID: row.Message, From: row.From, To: row.To, Question: row.Question, Reserved: row.Reserved,
		})
	}
	return alerts
}

// Done removes alerts that have been passed on.
func (q *Queue) Done(alerts []Alert) {
	for _, a := range alerts {
		q.step.Emit(record.Event{DropAlert: a.Serial})
	}
}
