package worker

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/protocol"
)

// fixture is a worker's broker and its outputs.
type fixture struct {
	leaseLost, answered bool
	refusal             error

	// outcome is what the last call of Finish was to record.
	outcome  error
	answers  []string
	out      strings.Builder
	reported []*protocol.Error
}

func (f *fixture) Holds(context.Context, client.ID) bool { return !f.leaseLost }

func (f *fixture) Show(context.Context, client.ID) (m client.Message, _ error) {
	if f.answered {
		m.Answer = 8
	}
	return m, nil
}

func (f *fixture) Reply(_ context.Context, _ client.ID, text string, _ ...client.SendOption) (client.Receipt, error) {
	f.answers = append(f.answers, text)
	return client.Receipt{}, f.refusal
}

func (f *fixture) Finish(ctx context.Context, _ client.Message, _ bool, answer func(context.Context) error) error {
	if f.outcome = answer(ctx); errors.Is(f.outcome, client.ErrGiveUp) {
		return nil
	}
	return f.outcome
}

func (f *fixture) handle(t *testing.T, script string, m client.Message) error {
	w := Start(t.Context(), Config{
		Broker: f, Script: script, Session: "upper", Out: &f.out, Err: &strings.Builder{},
		Print: func(text string) error {
			_, err := f.out.WriteString(text)
			return err
		},
		Report: func(err error) { f.reported = append(f.reported, protocol.AsError(err)) },
	})
	return w.Handle(t.Context(), m)
}

var question = client.Message{ID: 7, Text: "hello", Question: true}

func TestTheScriptGetsTheMessageAsText(t *testing.T) {
	var f fixture
	err := f.handle(t, `cat; echo "$RELAY_ID $RELAY_FROM $RELAY_HOP $RELAY_SESSION"`, client.Message{ID: 7, From: "api", Hop: 2, Text: "$(echo x)"})
	if !errors.Is(err, client.ErrFinished) || f.out.String() != "$(echo x)\nm7 api 2 upper\n" || len(f.answers) > 0 {
		t.Fatalf("got %v, the output %q and the answers %q", err, f.out.String(), f.answers)
	}
}

func TestOutputAnswersAQuestion(t *testing.T) {
	for script, want := range map[string]string{"tr a-z A-Z": "HELLO\n", "echo": "(no output)"} {
		var f fixture
		if err := f.handle(t, script, question); !errors.Is(err, client.ErrFinished) || len(f.answers) != 1 || f.answers[0] != want || f.out.Len() > 0 {
			t.Errorf("%s: got %v, the answers %q and the output %q", script, err, f.answers, f.out.String())
		}
	}
}

func TestOutputThatIsNotSentIsPrinted(t *testing.T) {
	for name, f := range map[string]*fixture{
		"the script replied": {answered: true},
		"the asker is gone":  {refusal: protocol.Errorf(protocol.UnknownSession, "gone")},
	} {
		if err := f.handle(t, "cat", question); !errors.Is(err, client.ErrFinished) || f.out.String() != "hello\n" {
			t.Errorf("%s: got %v and the output %q", name, err, f.out.String())
		}
	}
}

func TestAFailedJobIsTriedAgainUntilTheLastTry(t *testing.T) {
	for tries, hint := range map[int]string{protocol.MaxTries - 2: "stays unread", protocol.MaxTries - 1: "ended as failed"} {
		var f fixture
		err := f.handle(t, "exit 1", client.Message{ID: 7, Tries: tries})
		if !errors.Is(err, client.ErrRetryLater) || len(f.reported) != 1 || !strings.Contains(f.reported[0].Hint, hint) {
			t.Errorf("after %d tries: got %v, and reported %+v", tries, err, f.reported)
		}
	}
}

func TestAJobWhoseOutputCannotBeTheAnswerIsNotRunAgain(t *testing.T) {
	for script, f := range map[string]*fixture{
		"head -c 3000000 /dev/zero": {},
		"cat":                       {refusal: protocol.Errorf(protocol.NotText, "not text")},
	} {
		if err := f.handle(t, script, question); !errors.Is(f.outcome, client.ErrGiveUp) || len(f.reported) != 1 {
			t.Errorf("%s: got %v", script, err)
		}
	}
}

func TestAJobEndsWhenItsLeaseIsLost(t *testing.T) {
	f := fixture{leaseLost: true}
	err := f.handle(t, "tail -f /dev/null", question)
	if !errors.Is(err, client.ErrRetryLater) || len(f.reported) != 1 || len(f.answers) > 0 {
		t.Fatalf("got %v, reported %v, and answered %q", err, f.reported, f.answers)
	}
}

func TestASignalStopsTheWorkerAndItsJob(t *testing.T) {
	var f fixture
	err := f.handle(t, "kill -TERM $PPID; exec tail -f /dev/null", question)
	if !errors.Is(err, Stopped{syscall.SIGTERM}) || len(f.reported) > 0 {
		t.Fatalf("got %v, and reported %v", err, f.reported)
	}
}

func TestAnAnswerThatReachesNoBrokerIsPrintedAndTheJobIsSaidToRunAgain(t *testing.T) {
	f := fixture{refusal: client.ErrStopped}
	err := f.handle(t, "cat", question)
	if !strings.HasPrefix(err.Error(), "m7 ran, and will run again: ") || f.out.String() != "hello\n" {
		t.Fatalf("got %v and the output %q", err, f.out.String())
	}
}

func TestAJobThatSucceededBeforeTheSignalIsRecorded(t *testing.T) {
	var f fixture
	// The child outlives the shell and keeps its output open, so the worker is still waiting.
	err := f.handle(t, `(while kill -0 $$; do sleep 0.01; done; sleep 0.1; kill -TERM $PPID) & echo done`, question)
	if !errors.Is(err, Stopped{syscall.SIGTERM}) || len(f.answers) != 1 {
		t.Fatalf("got %v, and answered %q", err, f.answers)
	}
}
