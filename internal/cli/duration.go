package cli

import (
	"errors"
	"strings"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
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

func (d *duration) Set(text string) (err error) {
	scale := time.Duration(1)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		text, scale = days+"h", 24
	}
	if d.value, err = time.ParseDuration(text); err != nil {
		d.value, err = time.ParseDuration(text + "s")
	}
	if err != nil || d.value <= 0 || d.value > protocol.MaxMillis.Duration()/scale {
		return errors.New("give a length of time above zero, such as 500ms, 30s, 5m or 2d")
	}
	d.value *= scale
	return nil
}
