package client

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/relay/relay/protocol"
)

const (
	// renewEvery leaves room for several renewals to fail within protocol.LeaseLife.
	renewEvery = 2 * time.Second
	// trustFor is how long after the broker last confirmed it a lease is certain to hold.
	trustFor = protocol.LeaseLife / 2
)

// leases are the messages that one caller is reading. While there are any, it renews them.
type leases struct {
	mu   sync.Mutex
	held map[ID]*lease
	// renewing is set while a goroutine renews them.
	renewing bool
}

func newLeases() *leases { return &leases{held: map[ID]*lease{}} }

type lease struct {
	mark protocol.Mark
	// confirmed is the start of the request that last got or renewed the lease.
	confirmed time.Time
}

// keep starts renewing the leases on messages. The request that took them began at asked.
func (c *Client) keep(asked time.Time, messages ...Message) {
	l := c.leases
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range messages {
		l.held[m.ID] = &lease{protocol.MarkOf(m), asked}
	}
	if len(l.held) > 0 && !l.renewing {
		l.renewing = true
		go c.renewWhileHeld()
	}
}

func (l *leases) drop(id ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.held, id)
}

// wanted reports whether there is anything to renew. If not, the renewing goroutine ends.
func (l *leases) wanted() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewing = len(l.held) > 0
	return l.renewing
}

func (c *Client) renewWhileHeld() {
	for time.Sleep(renewEvery); c.leases.wanted() && !c.connector.Closed(); time.Sleep(renewEvery) {
		c.renew(context.Background())
	}
}

// renew renews every lease, and drops those that are lost. Without an answer,
// they stay: a broker that is down gives them to nobody else.
func (c *Client) renew(ctx context.Context) {
	l, asked := c.leases, time.Now()
	var req protocol.RenewRequest
	var renewed []*lease
	l.mu.Lock()
	for _, held := range l.held {
		req.Marks, renewed = append(req.Marks, held.mark), append(renewed, held)
	}
	l.mu.Unlock()
	renewal, err := exchange[protocol.RenewRequest, protocol.Renewal]{op: protocol.OpRenew, continues: true, request: fixed(req)}.run(ctx, c)
	if err != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, held := range renewed {
		held.confirmed = asked
		if id := held.mark.ID; l.held[id] == held && slices.Contains(renewal.Lost, id) {
			delete(l.held, id)
		}
	}
}

// Holds reports whether the caller still has the lease on a message. The client
// renews its leases by itself, so it loses one only if the program is suspended
// for [protocol.LeaseLife], and the message goes elsewhere meanwhile.
func (c *Client) Holds(ctx context.Context, id ID) bool {
	held, certain := c.leases.find(id)
	if held && !certain {
		c.renew(ctx)
		held, _ = c.leases.find(id)
	}
	return held
}

// find reports whether the caller has a lease on id, and whether it was confirmed lately.
func (l *leases) find(id ID) (held, certain bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := l.held[id]
	return found != nil, found != nil && time.Since(found.confirmed) < trustFor
}
