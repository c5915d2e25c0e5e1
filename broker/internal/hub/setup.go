package hub

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// JetStream's codes for the refusals that relay can do something about.
const (
	codeNoServers        jetstream.ErrorCode = 10005
	codeNoResources      jetstream.ErrorCode = 10023
	codeNoStorage        jetstream.ErrorCode = 10047
	codeMessageTooLarge  jetstream.ErrorCode = 10054
	codeWrongSequence    jetstream.ErrorCode = 10071
	codeNotClustered     jetstream.ErrorCode = 10074
	codeMaxBytesRequired jetstream.ErrorCode = 10113
	codeNoTier           jetstream.ErrorCode = 10120
	codeMaxBytesTooHigh  jetstream.ErrorCode = 10122
	codeSequenceInFlight jetstream.ErrorCode = 10164
)

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode)
}

// The sizes that streams are given in an account that requires one. They are halved until
// the account has room. They are no powers of two, so that the first stream leaves some for the second.
const (
	mailBytes, stateBytes = 768 << 20, 48 << 20
	leastBytes            = 1 << 20
)

// Setup makes the streams unless they are there.
func (c *Conn) Setup(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	if _, err := c.js.Stream(ctx, stateStream); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return c.explain(err)
	}
	mail := jetstream.StreamConfig{
		Name: mailStream, Subjects: []string{mailSubject + "*.*"}, Retention: jetstream.WorkQueuePolicy, MaxAge: keepFor,
		MaxMsgsPerSubject: 100_000, Discard: jetstream.DiscardNew, DiscardNewPerSubject: true,
	}
	if err := c.createStream(ctx, mail, mailBytes); err != nil {
		return err
	}
	// Direct reads stay off: they would let a machine aim its own bytes at any subject, as a reply.
	state := jetstream.StreamConfig{Name: stateStream, Subjects: []string{stateSubject + "*"}, MaxAge: keepFor, MaxMsgsPerSubject: 1}
	return c.createStream(ctx, state, stateBytes)
}

// createStream asks for three replicas and no size limit, and settles for what the hub says that it allows.
// A cluster that is short of servers is an error, since a stream with one replica would stay that way.
func (c *Conn) createStream(ctx context.Context, config jetstream.StreamConfig, size int64) error {
	config.Replicas = 3
	for {
		_, err := c.js.CreateStream(ctx, config)
		switch {
		case err == nil, errors.Is(err, jetstream.ErrStreamNameAlreadyInUse):
			return nil
		case config.Replicas > 1 && hasCode(err, codeNotClustered, codeNoTier):
			config.Replicas = 1
		case config.MaxBytes == 0 && hasCode(err, codeMaxBytesRequired):
			config.MaxBytes = size
		case config.MaxBytes/2 >= leastBytes && lacksRoom(err):
			config.MaxBytes /= 2
		default:
			return c.explain(err)
		}
	}
}

func lacksRoom(err error) bool {
	return hasCode(err, codeMaxBytesTooHigh, codeNoStorage, codeNoResources) ||
		hasCode(err, codeNoServers) && strings.Contains(err.Error(), "insufficient storage")
}
