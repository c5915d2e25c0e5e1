package hub

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/linking"
)

const (
	// Heartbeat is the longest that a running machine stays silent.
	Heartbeat = 5 * time.Second
	// StaleAfter is the age at which a listing is stale.
	StaleAfter = 3 * Heartbeat
)

// Listing is what a machine says of itself.
type Listing struct {
	linking.Machine `json:",embed"`
	Instance        string `json:"instance"`
	// Left is set once it has removed its link.
	Left bool `json:"left,omitzero"`
	// Sequence is the number under which the hub has stored it.
	Sequence uint64 `json:"-"`
}

// ErrChanged means that the listing to be replaced is no longer the latest.
var ErrChanged = errors.New("this machine's listing at the hub has changed")

// Announce puts l in place of this machine's listing, which must have the sequence number
// replaces, or with 0 not exist. It returns the new number. Lists too long for the hub are cut short.
func (c *Conn) Announce(ctx context.Context, l Listing, replaces uint64) (uint64, error) {
	l.Name, l.Instance = c.Machine, c.Instance
	for {
		data, err := json.Marshal(l, jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return 0, err
		}
		sequence, err := c.publish(ctx, stateSubject+c.Machine, data, jetstream.WithExpectLastSequencePerSubject(replaces))
		if !errors.Is(err, ErrTooLarge) || len(l.Sessions)+len(l.Queues) == 0 {
			return sequence, err
		}
		l.Sessions, l.Queues = l.Sessions[:len(l.Sessions)/2], l.Queues[:len(l.Queues)/2]
	}
}

// OwnListing returns the listing under this machine's name, whoever wrote it, or the zero one.
func (c *Conn) OwnListing(ctx context.Context) (Listing, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	listings, err := c.read(ctx, c.Machine)
	if err != nil || len(listings) == 0 {
		return Listing{}, err
	}
	return listings[0], nil
}

// Listings returns the listing of each machine that matches pattern, a name or "*", in order of name.
// They are fetched on demand: if all heard of every change, a message would cost more with each machine.
func (c *Conn) Listings(ctx context.Context, pattern string) ([]Listing, error) {
	listings, err := c.read(ctx, pattern)
	return slices.DeleteFunc(listings, func(l Listing) bool { return l.Left || !protocol.ValidMachine(l.Name) }), err
}

func (c *Conn) read(ctx context.Context, pattern string) ([]Listing, error) {
	if !c.Connected() {
		return nil, c.explain(errors.New("not connected"))
	}
	if err := c.checkVersion(); err != nil { // It may have reconnected to another server.
		return nil, err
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
				*l = Listing{Machine: linking.Machine{Name: name, Stale: true}}
			}
			// Both times are the hub's, so no machine's clock matters.
			l.SeenAt, l.Stale = m.Time, l.Stale || info.TimeStamp.Sub(m.Time) > StaleAfter
			l.Sequence = m.Sequence
			return nil
		})
	}
	err = fetches.Wait()
	return listings, c.explain(err)
}
