package hub

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/protocol"
)

// packet repeats the names in its subject, so that nothing else which lands there is taken for one.
type packet struct {
	From  string         `cbor:"1,keyasint"`
	To    string         `cbor:"2,keyasint"`
	Items []*record.Item `cbor:"3,keyasint"`
}

// Text that is not UTF-8 gets its own refusal, and does not spoil the packet.
var decoder, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()

// Send returns once the hub has stored items for a machine. After an error it may or may not have.
func (c *Conn) Send(ctx context.Context, to string, items []*record.Item) error {
	data, err := cbor.Marshal(packet{From: c.Machine, To: to, Items: items})
	if err != nil {
		return err
	}
	_, err = c.publish(ctx, mailSubject+to+"."+c.Machine, data)
	return err
}

// ErrTooLarge means that the hub does not take so many bytes at once, and has stored none of them.
var ErrTooLarge = errors.New("it is larger than the hub's max_payload, or its stream's max_msg_size")

// publish returns the sequence number under which the hub has stored data.
func (c *Conn) publish(ctx context.Context, subject string, data []byte, options ...jetstream.PublishOpt) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ack, err := c.js.Publish(ctx, subject, data, options...)
	switch {
	case err == nil:
		return ack.Sequence, nil
	case errors.Is(err, nats.ErrMaxPayload) && c.Connected(), hasCode(err, codeMessageTooLarge):
		return 0, ErrTooLarge
	case hasCode(err, codeWrongSequence, codeSequenceInFlight):
		return 0, ErrChanged
	}
	return 0, c.explain(err)
}

// Inbox is this machine's place in the hub's queue.
type Inbox struct {
	conn     *Conn
	consumer jetstream.Consumer
}

// Inbox makes this machine's consumer unless it is there. It has one packet out at
// a time, which keeps them in order, so one number tells a repeat from news.
func (c *Conn) Inbox(ctx context.Context) (*Inbox, error) {
	if err := c.Setup(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	consumer, err := c.js.CreateOrUpdateConsumer(ctx, mailStream, jetstream.ConsumerConfig{
		Durable: c.Machine, FilterSubject: mailSubject + c.Machine + ".*", AckPolicy: jetstream.AckExplicitPolicy, AckWait: 2 * time.Second, MaxAckPending: 1,
	})
	return &Inbox{c, consumer}, c.explain(err)
}

// Receive passes each packet to take, which stores it, until either fails or ctx ends.
// What is no packet has no items.
func (in *Inbox) Receive(ctx context.Context, take func(from string, items []*record.Item) error) error {
	messages, err := in.consumer.Messages(jetstream.PullMaxMessages(256), jetstream.PullExpiry(10*time.Second), jetstream.PullHeartbeat(time.Second))
	if err != nil {
		return in.conn.explain(err)
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for {
		m, err := messages.Next()
		if err != nil {
			return in.conn.explain(err)
		}
		from, p := strings.TrimPrefix(m.Subject(), mailSubject+in.conn.Machine+"."), packet{}
		if decoder.Unmarshal(m.Data(), &p) != nil || p.From != from || p.To != in.conn.Machine || p.From == p.To || !protocol.ValidMachine(from) {
			p.Items = nil
		}
		if err := take(from, p.Items); err != nil {
			return err
		}
		_ = m.Ack() // Unacknowledged, it comes again and is known for a repeat.
	}
}
