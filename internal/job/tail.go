package job

import (
	"strings"
	"sync"

	"github.com/relay/relay/envelope"
)

// Tail keeps the last Limit bytes of a command's output. It is safe for concurrent use.
type Tail struct {
	Limit int

	mu   sync.Mutex
	data []byte
	cut  bool
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	if len(t.data) > t.Limit {
		t.data, t.cut = append(t.data[:0], t.data[len(t.data)-t.Limit:]...), true
	}
	return len(p), nil
}

func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data)
}

// Cut reports whether the start of the output was dropped.
func (t *Tail) Cut() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.cut
}

// Lines returns the last n whole lines, made fit for a message.
func (t *Tail) Lines(n int) string {
	lines := strings.Split(envelope.Mend(t.String()), "\n")
	if t.Cut() && len(lines) > 1 {
		lines = lines[1:] // It lacks its start.
	}
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
