package broker

import (
	"context"
	"errors"

	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/loop"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/store"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/inherit"
	"github.com/relay/relay/protocol"
)

// open opens the store, and replays what it has into c.
func (e *engine) open(c *core.Core) (err error) {
	if e.files, err = store.Lock(e.broker.opened.Store(), e.broker.home.Store()); err != nil {
		return err
	}
	opened, err := store.Open(store.Options{
		Files:  e.files,
		Limits: store.Limits{Bytes: int64(e.broker.settings.HistoryBytes), Age: e.broker.settings.HistoryAge},
		Fail:   e.fail,
		StartStream: func(dir string) (s store.Stream, err error) {
			s.JetStream, s.Alive, err = e.bus.JetStream(dir)
			return s, err
		},
	})
	if err != nil {
		return err
	}
	e.store, e.damage = opened.Store, opened.Damage
	if e.damage != "" {
		e.log.Error().Msg(e.damage)
	}
	for _, event := range opened.Events {
		c.Replay(event)
	}
	return nil
}

func (e *engine) recall(id envelope.ID) (record.Message, error) {
	m, err := e.store.Message(id)
	return m, e.readError(err)
}

func (e *engine) readHistory(q store.Query) ([]record.Message, envelope.ID, error) {
	page, next, err := e.store.History(q)
	return page, next, e.readError(err)
}

// readError gives an error from reading the store its code.
func (e *engine) readError(err error) error {
	switch {
	case err == nil:
		return nil
	case e.running.Err() != nil:
		return loop.ErrHalted
	case e.failed.Err() != nil:
		return e.storageError()
	}
	return protocol.Errorf(protocol.Storage, "the store cannot be read: %v", err).Hintf("run: relayctl doctor")
}

// explain returns an error's text, with paths as the user knows them.
func (e *engine) explain(err error) string {
	text := err.Error()
	if e.files != nil {
		text = e.files.Explain(text)
	}
	return e.broker.folder.Explain(text)
}

// storageError is the answer to any request once the store has failed.
func (e *engine) storageError() *protocol.Error {
	cause := context.Cause(e.failed)
	if known, ok := errors.AsType[*protocol.Error](cause); ok {
		return &protocol.Error{Code: known.Code, Message: e.explain(errors.New(known.Message)), Hint: known.Hint}
	}
	if errors.Is(cause, store.ErrReplaced) {
		return protocol.Errorf(protocol.Storage, "%v", cause).Hintf("the broker is starting again from what is now in %s: try again in a moment", e.broker.home.Store())
	}
	if errors.Is(cause, store.ErrDamaged) {
		return protocol.Errorf(protocol.Storage, "the store is %s", e.explain(cause)).Hintf("the broker is saving what it can: try again in a moment, then run relayctl doctor")
	}
	return e.unwritable(cause)
}

func (e *engine) unwritable(cause error) *protocol.Error {
	if limit := inherit.Cause(cause); limit != "" {
		return protocol.Errorf(protocol.Storage, "the store cannot be written: %s; the broker inherited a limit from whatever started it: %s", e.explain(cause), limit).
			Hintf("in a shell without that limit, run: relayctl restart")
	}
	return protocol.Errorf(protocol.Storage, "the store cannot be written: %s", e.explain(cause)).
		Hintf("make room for %s and check its permissions; the broker recovers by itself", e.broker.home.Store())
}
