package client

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/relay/relay/client/internal/connection"
	"github.com/relay/relay/protocol"
)

const (
	// lastChance is how long recording goes on after its context has ended.
	lastChance = 3 * time.Second
	// maxRecordTries bounds the tries of a reader that does not follow.
	maxRecordTries = 20
)

// ErrFinished, returned by the handler of [Client.Read], says that it has called [Client.Finish] itself.
var ErrFinished = errors.New("the message is finished")

// Finish records that the work on a leased message is done. It calls answer, which makes any reply
// with the context that it is given, and then acknowledges the message. If answer returns
// [ErrGiveUp], the message ends as failed instead. After an outage, answer is called again.
//
// If the broker was stopped, Finish starts one for as long as this takes. With persistent it
// waits out any other outage, as a following reader does. Once ctx ends, it has three more seconds.
func (c *Client) Finish(ctx context.Context, m Message, persistent bool, answer func(context.Context) error) error {
	defer c.leases.drop(m.ID) // Until then, no other reader may get the message.
	return recording{c, persistent, func(ctx context.Context) error {
		err := answer(ctx)
		if errors.Is(err, ErrGiveUp) {
			_, err = Do(ctx, c, protocol.OpRelease, protocol.ReleaseRequest{IDs: []ID{m.ID}, Failed: true, Final: true})
		} else if err == nil {
			_, err = Do(ctx, c, protocol.OpAck, protocol.AckRequest{Ack: []protocol.Mark{protocol.MarkOf(m)}})
		}
		return err
	}}.run(ctx)
}

// A recording tells the broker of work that has been done, and leaves a stopped broker stopped.
type recording struct {
	client     *Client
	persistent bool
	// record makes the requests, which must be safe to repeat.
	record func(context.Context) error
}

// recordingKey marks the context of a recording's requests. They never start a stopped
// broker themselves, because nothing would stop it again.
type recordingKey struct{}

func isRecording(ctx context.Context) bool { return ctx.Value(recordingKey{}) != nil }

func (r recording) run(ctx context.Context) error {
	extended, cancel := context.WithCancel(context.WithValue(context.WithoutCancel(ctx), recordingKey{}, true))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastChance, cancel) })()
	for tries, warned := 1, false; ; tries++ {
		restore, err := r.connect(ctx, extended)
		stoppedMeanwhile := false
		if err == nil {
			err = r.record(extended)
			restore()
			stoppedMeanwhile = errors.Is(err, connection.ErrStopped) || errors.Is(err, ErrNotRunning)
		}
		switch {
		case errors.Is(err, context.Canceled):
			return protocol.Errorf(protocol.Unreachable, "the broker did not answer in time").Hintf("run: relayctl doctor")
		case r.persistent && outage(err):
			if !warned && r.client.warn != nil {
				r.client.warn(err.Error() + "; waiting for the broker to recover")
			}
			warned = true
		case tries == maxRecordTries, !stoppedMeanwhile && !storeTrouble(err):
			return err
		}
		if !connection.Pause(extended, outagePause) {
			return err
		}
	}
}

// connect waits for a broker that may be coming back, unless ctx has ended, and then starts one.
// If it did, restore stops that broker in the way that the last one was stopped.
func (r recording) connect(ctx, extended context.Context) (restore func(), err error) {
	connector := r.client.connector
	waiting, cancel := context.WithTimeout(ctx, connection.ReturnWait)
	defer cancel()
	if _, err := connector.Get(waiting, true); err == nil {
		return func() {}, nil
	}
	undone, err := connector.StartStopped(extended)
	return func() {
		if undone != connection.NotStopped {
			r.stopAgain(extended, undone)
		}
	}, err
}

func (r recording) stopAgain(ctx context.Context, how connection.Stop) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), connection.ReturnWait)
	defer cancel()
	c := r.client
	info, err := c.Info(ctx)
	if err == nil {
		_, err = c.stop(ctx, protocol.StopRequest{HandOver: how == connection.HandedOver})
	}
	// Under an agent the request is refused, but the process is one that this client started.
	if errors.Is(err, protocol.Forbidden) && info.PID > 1 {
		err = syscall.Kill(info.PID, syscall.SIGTERM)
	}
	if err != nil && !errors.Is(err, protocol.Unreachable) && c.warn != nil {
		c.warn("the broker that was started to record finished work may still be running: " + err.Error())
	}
}
