package worker

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/job"
	"github.com/relay/relay/protocol"
)

// finish records a job that succeeded, so that it does not run again.
func (w *Worker) finish(ctx context.Context, m client.Message, output *job.Tail, releaseSignals func()) error {
	var (
		sent bool
		// refusal says why the output did not become the answer.
		refusal error
	)
	err := w.Broker.Finish(ctx, m, w.Persistent, func(ctx context.Context) error {
		if !m.Question || sent {
			return nil
		}
		sent, refusal = w.answer(ctx, m, output)
		switch {
		case errors.Is(refusal, errNoAnswer):
			return client.ErrGiveUp
		case brokerTrouble(refusal):
			return refusal
		}
		return nil
	})
	releaseSignals()
	if !sent && !errors.Is(refusal, errNoAnswer) {
		if err := w.Print(output.String()); err != nil {
			w.Report(err)
		}
	}
	switch {
	case err != nil:
		return describeUnrecorded(m, err)
	case errors.Is(refusal, errNoAnswer):
		w.fail(m, refusal)
	case refusal != nil:
		w.Report(refusal)
	}
	return client.ErrFinished
}

// answer sends a job's output as the answer to its question, unless the script has replied by itself.
func (w *Worker) answer(ctx context.Context, m client.Message, output *job.Tail) (sent bool, err error) {
	now, err := w.Broker.Show(ctx, m.ID)
	if brokerTrouble(err) || now.Answer != 0 {
		return false, err
	}
	if output.Cut() {
		return false, fmt.Errorf("%w: it is too long", errNoAnswer)
	}
	answer := output.String()
	if strings.TrimSpace(envelope.Normalize(answer)) == "" {
		answer = "(no output)"
	}
	_, err = w.Broker.Reply(ctx, m.ID, answer)
	if errors.Is(err, protocol.TooLarge) || errors.Is(err, protocol.NotText) {
		err = fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	return err == nil, err
}

// brokerTrouble reports whether a request failed for want of a working broker, and was not refused.
func brokerTrouble(err error) bool {
	return errors.Is(err, protocol.Unreachable) || errors.Is(err, protocol.Storage) || errors.Is(err, protocol.Internal) || errors.Is(err, context.Canceled)
}

// describeUnrecorded says what becomes of a message whose job succeeded, when the broker could not be told.
func describeUnrecorded(m client.Message, err error) *protocol.Error {
	e := *protocol.AsError(err)
	outcome := "will run again unless the broker still records it"
	if errors.Is(err, client.ErrNotRunning) || errors.Is(err, client.ErrStopped) {
		outcome = "will run again"
	}
	e.Message = fmt.Sprintf("%s ran, and %s: %s", m.ID, outcome, e.Message)
	return e.About(m.ID)
}
