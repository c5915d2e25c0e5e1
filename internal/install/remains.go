package install

import (
	"context"
	"fmt"
	"os"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/known"
)

// Remains returns what is left of relay once it is out of some hosts, each with the way to remove it.
// It names the broker only when no other host uses that, and starts none.
func Remains(ctx context.Context, options client.Options, left []*hosts.Host) (remains []string) {
	inUse := slices.ContainsFunc(known.All(), func(h *hosts.Host) bool { return !slices.Contains(left, h) && Installed(h) })
	options.NoStart = true
	if broker, err := client.New(options); err == nil {
		defer func() { _ = broker.Close() }()
		sessions, _ := broker.Sessions(ctx) // A broker that does not run has none to tell of.
		for _, s := range sessions {
			ofLeftHost := slices.ContainsFunc(left, func(h *hosts.Host) bool { return h.Name == s.Host })
			if s.Parent != "" && s.Machine == "" && (ofLeftHost || !inUse) {
				remains = append(remains, fmt.Sprintf("the helper %s, with its worktree: relayctl dismiss %s", s.Address, shellescape.Quote(s.Address)))
			}
		}
		if info, err := broker.Info(ctx); err == nil && !inUse && !info.Boxed {
			remains = append(remains, fmt.Sprintf("the broker, pid %d: relayctl stop, and turn off its service if you made one", info.PID))
		}
	}
	if inUse {
		return remains
	}
	if dir, err := home.Find(options.Home); err == nil && exists(string(dir)) {
		remains = append(remains, "relay's messages and settings: rm -r "+shellescape.Quote(string(dir)))
	}
	if found, err := findPrograms(); err == nil {
		remains = append(remains, "the programs "+found.relay+" and "+found.relayctl+": remove them as you installed them")
	}
	return remains
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
