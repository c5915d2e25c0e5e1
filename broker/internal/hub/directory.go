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

// Heartbeat is the longest that a running machine stays silent. After three, its word is stale.
const Heartbeat = 5 * time.Second

// Word is what a machine says of itself.
type Word struct {
	protocol.Machine `json:",embed"`
	Instance         string `json:"instance"`
	// Left is set once it has removed its link.
	Left bool `json:"left,omitzero"`
}

// Announce replaces this machine's word. A machine that is stopping says that it is stale.
func (c *Conn) Announce(ctx context.Context, w Word) error {
	w.Name, w.Instance = c.Machine, c.Instance
	data, err := json.Marshal(w, jsontext.AllowInvalidUTF8(true))
	for ; err == nil && int64(len(data)) > c.nats.MaxPayload() && len(w.Sessions) > 0; data, err = json.Marshal(w, jsontext.AllowInvalidUTF8(true)) {
		w.Sessions, w.Queues = w.Sessions[:len(w.Sessions)/2], w.Queues[:len(w.Queues)/2]
	}
	if err != nil {
		return err
	}
	return c.publish(ctx, stateSubject+c.Machine, data)
}

// Words returns the word of each machine that matches pattern, a name or "*", in order of name.
// They are fetched on demand: if all heard of every change, a message would cost more with each machine.
func (c *Conn) Words(ctx context.Context, pattern string) ([]Word, error) {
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
	words := make([]Word, len(subjects))
	var fetches errgroup.Group
	fetches.SetLimit(32)
	for i, subject := range subjects {
		fetches.Go(func() error {
			m, err := stream.GetLastMsgForSubject(ctx, subject)
			if err != nil {
				return err
			}
			w, name := &words[i], strings.TrimPrefix(subject, stateSubject)
			if json.Unmarshal(m.Data, w) != nil || w.Name != name {
				*w = Word{Machine: protocol.Machine{Name: name, Stale: true}}
			}
			// Both times are the hub's, so no machine's clock matters.
			w.SeenAt, w.Stale = m.Time, w.Stale || info.TimeStamp.Sub(m.Time) > 3*Heartbeat
			return nil
		})
	}
	err = fetches.Wait()
	return slices.DeleteFunc(words, func(w Word) bool { return w.Left || !protocol.ValidMachine(w.Name) }), c.explain(err)
}
