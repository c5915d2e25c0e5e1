package hosts

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestAProgramThatNeverAnswersIsEndedAndCountsAsUnclear(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	pipe := filepath.Join(t.TempDir(), "started")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	go func() {
		_, _ = os.ReadFile(pipe) // It returns once the program runs.
		cancel()
	}()
	output, err := (&Host{Name: "sh"}).Runner(ctx)("-c", `echo "$`+CheckVariable+`"; : >"$0"; sleep 600`, pipe)
	if answer := Failed("it", output, err); answer.Outcome != Unclear || strings.TrimSpace(output) != "1" {
		t.Errorf("it printed %q, and the answer is %+v", output, answer)
	}
}
