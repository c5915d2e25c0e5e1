package wait

import (
	"slices"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/index"
)

// Queue holds waits by what they wait for, a K. Each has a request of type R and an answer of type A.
type Queue[K comparable, R, A any] struct {
	// Left, if set, hears of each waiter that has ended, however it did.
	Left func(*Waiter[K, R, A])

	table   *Table
	waiters index.Lists[K, *Waiter[K, R, A]]
}

// Waiter is a wait in a queue.
type Waiter[K comparable, R, A any] struct {
	Wait
	Key     K
	Request R
	done    func(A, error)
}

// NewQueue returns an empty queue whose waits are in t.
func NewQueue[K comparable, R, A any](t *Table) *Queue[K, R, A] {
	return &Queue[K, R, A]{table: t, waiters: index.Lists[K, *Waiter[K, R, A]]{}}
}

// Add makes a caller wait under a key. Whatever ends the wait, done is called once.
func (q *Queue[K, R, A]) Add(key K, who call.Caller, request R, done func(A, error)) *Waiter[K, R, A] {
	w := &Waiter[K, R, A]{Wait: Wait{Caller: who, table: q.table}, Key: key, Request: request, done: done}
	w.leave = func() {
		q.waiters.Remove(w.Key, w)
		if q.Left != nil {
			q.Left(w)
		}
	}
	w.fail = func(err error) {
		var none A
		done(none, err)
	}
	q.waiters.Add(key, w)
	q.table.byConn.Add(who.Call.Conn, &w.Wait)
	if who.Session != nil {
		q.table.bySession.Add(who.Session, &w.Wait)
	}
	return w
}

// Has reports whether anyone waits under a key.
func (q *Queue[K, R, A]) Has(key K) bool { return len(q.waiters[key]) > 0 }

// At returns the waiters under a key, longest waiting first. Ending one leaves the list as it is.
func (q *Queue[K, R, A]) At(key K) []*Waiter[K, R, A] { return slices.Clone(q.waiters[key]) }

// First returns the waiter under a key that has waited longest among those wanted, or nil.
func (q *Queue[K, R, A]) First(key K, wanted func(*Waiter[K, R, A]) bool) *Waiter[K, R, A] {
	return index.First(q.waiters[key], wanted)
}

// Move has w wait under another key.
func (q *Queue[K, R, A]) Move(w *Waiter[K, R, A], key K) {
	q.waiters.Remove(w.Key, w)
	w.Key = key
	q.waiters.Add(key, w)
}

// Answer ends the wait with a result.
func (w *Waiter[K, R, A]) Answer(answer A, err error) {
	w.End()
	w.done(answer, err)
}
