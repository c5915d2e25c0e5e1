package hub

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/relay/relay/protocol"
)

// Heartbeat is the longest that a running machine stays silent. After three, its listing is stale.
const Heartbeat = 5 * time.Second

// Listing is what a machine says of itself.
type Listing struct {
	protocol.Machine `json:",embed"`
	Instance         string `json:"instance"`
	// Left is set once it has removed its link.
	Left bool `json:"left,omitzero"`
}

// Announce replaces this machine's listing. A machine that is stopping says that it is stale.
func (c *Conn) Announce(ctx context.Context, l Listing) error {
	l.Name, l.Instance = c.Machine, c.Instance
	data, err := json.Marshal(l, jsontext.AllowInvalidUTF8(true))
	for ; err == nil && int64(len(data)) > c.nats.MaxPayload() && len(l.Sessions) > 0; data, err = json.Marshal(l, jsontext.AllowInvalidUTF8(true)) {
		l.Sessions, l.Queues = l.Sessions[:len(l.Sessions)/2], l.Queues[:len(l.Queues)/2]
	}
	if err != nil {
		return err
	}
	return c.publish(ctx, stateSubject+c.Machine, data)
}

// Listings returns the listing of each machine that matches pattern, a name or "*", in order of name.
// They are fetched on demand: if all heard of every change, a message would cost more with each machine.
func (c *Conn) Listings(ctx context.Context, pattern string) ([]Listing, error) {
	if !c.Connected() {
		return nil, c.explain(errors.New("not connected"))
	}
	stream, err := c.js.Stream(ctx, stateStream)
	if err != nil {
		return nil, c.explain(err)
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(stateSubject+pattern))
	if err != nil {
		return nil, c.explain(err)
	}
	subjects := slices.Sorted(maps.Keys(info.State.Subjects))
	listings := make([]Listing, len(subjects))
	var fetches errgroup.Group
	fetches.SetLimit(32)
	for i, subject := range subjects {
		fetches.Go(func() error {
			m, err := stream.GetLastMsgForSubject(ctx, subject)
			if err != nil {
				return err
			}
			l, name := &listings[i], strings.TrimPrefix(subject, stateSubject)
			if json.Unmarshal(m.Data, l) != nil || l.Name != name {
				*l = Listing{Machine: protocol.Machine{Name: name, Stale: true}}
			}
			// Both times are the hub's, so no machine's clock matters.
			l.SeenAt, l.Stale = m.Time, l.Stale || info.TimeStamp.Sub(m.Time) > 3*Heartbeat
			return nil
		})
	}
	err = fetches.Wait()
	return slices.DeleteFunc(listings, func(l Listing) bool { return l.Left || !protocol.ValidMachine(l.Name) }), c.explain(err)
}
