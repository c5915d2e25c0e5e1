package cli

import (
	"errors"
	"time"

	"github.com/relay/relay/envelope"
)

// duration is a flag for a length of time. A bare number is seconds.
type duration struct {
	value time.Duration
}

func (d *duration) Type() string { return "DURATION" }

func (d *duration) String() string {
	if d.value == 0 {
		return ""
	}
	return envelope.Age(d.value)
}

func (d *duration) Set(text string) error {
	var ok bool
	if d.value, ok = envelope.ParseSpan(text); !ok {
		d.value, ok = envelope.ParseSpan(text + "s")
	}
	if !ok {
		return errors.New("give a length of time above zero, such as 500ms, 30s, 5m or 2d")
	}
	return nil
}
