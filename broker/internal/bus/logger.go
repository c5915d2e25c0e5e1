package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/rs/zerolog"
)

// logger takes the NATS server's log. JetStream tells of a failed write nowhere
// else: the publisher just gets no answer.
type logger struct {
	log zerolog.Logger
	// fail is set once JetStream has started.
	fail atomic.Pointer[context.CancelCauseFunc]
}

func newLogger(log zerolog.Logger) *logger {
	return &logger{log: log.With().Str("part", "nats").Logger()}
}

// watch returns a context that a failed write ends.
func (l *logger) watch() context.Context {
	ctx, fail := context.WithCancelCause(context.Background())
	l.fail.Store(&fail)
	return ctx
}

// writeFailures mark JetStream's lines about a failed write, which end in the cause.
var writeFailures = []string{"ritical write error: ", "failed to store a msg", "out of File resources", "permission denied"}

func (l *logger) trouble(format string, args []any) {
	line := fmt.Sprintf(format, args...)
	if strings.Contains(line, "cid:") {
		// A line about a client can quote what it sent, which may be a message's text.
		l.log.Debug().Msg("a client broke the protocol, or stopped reading")
		return
	}
	l.log.Warn().Msg(line)
	if fail := l.fail.Load(); fail != nil && slices.ContainsFunc(writeFailures, func(s string) bool { return strings.Contains(line, s) }) {
		(*fail)(errors.New(strings.TrimSpace(line[strings.LastIndex(line, ":")+1:])))
	}
}

func (l *logger) Warnf(format string, args ...any)  { l.trouble(format, args) }
func (l *logger) Errorf(format string, args ...any) { l.trouble(format, args) }
func (l *logger) Fatalf(format string, args ...any) { l.trouble(format, args) }
func (l *logger) Noticef(string, ...any)            {}
func (l *logger) Debugf(string, ...any)             {}
func (l *logger) Tracef(string, ...any)             {}
