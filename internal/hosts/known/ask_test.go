package known

import (
	"context"
	"strings"
	"testing"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/protocol"
)

func TestAHostThatRunsOutOfTimeIsSaidToHaveDoneSo(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	for _, host := range All() {
		t.Setenv(host.Folder.Variable, t.TempDir())
		asked, late := 0, 0
		answers := host.Ask(ctx, func(...string) (string, error) {
			asked++
			return "", ctx.Err()
		})
		for _, answer := range answers {
			if strings.Contains(answer.Detail, "did not answer within 30s") {
				late++
			}
			if answer.Outcome != hosts.Unclear || strings.Contains(answer.Fix, "mend") {
				t.Errorf("%s answers %+v", host.Name, answer)
			}
		}
		if late < asked {
			t.Errorf("%s was asked %d times, and answers %+v", host.Name, asked, answers)
		}
		downloads := host.Name == protocol.OpenCode || host.Name == protocol.Kilo
		if strings.Contains(answers[0].Fix, "downloads") != downloads {
			t.Errorf("%s has the fix %q", host.Name, answers[0].Fix)
		}
	}
}
