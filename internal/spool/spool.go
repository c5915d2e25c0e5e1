// Package spool keeps the reports of hooks that could not wait for their broker, until it takes them.
//
// A hook must not hold up its agent, and a broker can be slow to start. Each report is a file in the broker's home.
package spool

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

// Report is a hook's request, with what the broker would have learned from its connection.
type Report struct {
	Request hostevent.Request `json:"request"`
	Caller  protocol.Caller   `json:"caller"`
	// Hook is the hook's own process, and Agent the one that it ran under.
	Hook  identity.Process `json:"hook"`
	Agent identity.Process `json:"agent"`
}

// complete ends the name of a file that is written in full.
const complete = ".json"

// Write adds a report to the folder dir. The folder above it must exist.
func Write(dir string, r Report) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	// It is not synced: whatever loses the file also ends the agent.
	path := filepath.Join(dir, fmt.Sprintf("%020d-%d", time.Now().UnixNano(), os.Getpid()))
	if err := os.WriteFile(path, text, 0o600); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return os.Rename(path, path+complete)
}

// Reader takes the reports out of a folder. It is safe for concurrent use.
type Reader struct {
	Dir string
	// Apply reports whether it is done with a report. If not, that and the later ones stay.
	Apply func(Report) (done bool)

	mu sync.Mutex
}

// Drain applies the reports, oldest first. It drops those that cannot be read, or whose agent has ended.
func (r *Reader) Drain() {
	r.mu.Lock()
	defer r.mu.Unlock()
	files, _ := os.ReadDir(r.Dir) // Most homes never have the folder.
	for _, file := range files {
		path := filepath.Join(r.Dir, file.Name())
		if !strings.HasSuffix(path, complete) {
			continue
		}
		var report Report
		text, _ := os.ReadFile(path)
		if json.Unmarshal(text, &report) == nil && report.Agent.Alive() && !r.Apply(report) {
			return
		}
		_ = os.Remove(path)
	}
}
