package connection

import (
	"context"
	"errors"
	"os"

	"github.com/relay/relay/internal/home"
)

// Stop says why a socket's broker is gone, by the mark that it left.
type Stop int

const (
	// NotStopped means that there is no mark: the broker runs, is restarting, or crashed.
	NotStopped Stop = iota
	// Stopped means relayctl stop. Release 0.1.0 leaves the same mark beside a socket that it revokes.
	Stopped
	// HandedOver means a signal or stop --hand-over, after which a service manager may start the next broker.
	HandedOver
	// Revoked means that the owner removed this container's socket.
	Revoked
)

func (c *Connector) readStopMark() Stop {
	switch mark, err := os.ReadFile(home.StopMark(c.socket)); {
	case err != nil:
		return NotStopped
	case string(mark) == home.StoppedBySignal:
		return HandedOver
	case string(mark) == home.Revoked:
		return Revoked
	}
	return Stopped
}

// noteLoss is called when a connection is lost. It reads the mark at once, because the next broker removes it.
func (c *Connector) noteLoss() {
	if c.readStopMark() == Stopped {
		c.stops.Add(1)
	}
}

// WatchStops returns a function that gives an error if the owner has stopped the broker
// since this call, even if another has been started.
func (c *Connector) WatchStops() func() error {
	before := c.stops.Load()
	return func() error {
		if c.stops.Load() == before {
			return nil
		}
		return c.stopped(Stopped)
	}
}

// StartStopped makes sure that a broker runs, without waiting for one, and even if the last was
// stopped on purpose. If this call started it, it returns the stop that it has undone.
func (c *Connector) StartStopped(ctx context.Context) (undone Stop, err error) {
	stop := c.readStopMark()
	conn, err := c.dial(ctx)
	launched := false
	switch {
	case !errors.Is(err, ErrNotRunning):
	case c.canStart() && !c.Closed():
		conn, launched, err = c.start(ctx)
	case stop == Stopped || stop == Revoked:
		err = c.stopped(stop)
	default:
		err = c.notRunning()
	}
	if err == nil {
		conn.Close()
	}
	if !launched {
		return NotStopped, err
	}
	return stop, err
}
