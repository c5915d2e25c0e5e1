package hostwatch

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

// catchUpWait is the longest that a starting broker waits for the hosts' conversations.
const catchUpWait = time.Second

// Follow keeps a session for each open conversation of the hosts that can list theirs, until ctx
// ends. Its goroutines belong to workers. It returns once those that are open now have their
// sessions, so that the command which started the broker can reach them.
func (w *Watcher) Follow(ctx context.Context, workers *sync.WaitGroup) {
	waiting, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	var pending []context.Context
	for _, host := range known.All() {
		if host.Follow != nil {
			caughtUp, ready := context.WithCancel(waiting)
			pending = append(pending, caughtUp)
			workers.Go(func() { follower{w, ctx, host, ready}.run() })
		}
	}
	for _, caughtUp := range pending {
		<-caughtUp.Done()
	}
}

// conversationKey identifies a conversation in one run of its host.
type conversationKey struct {
	process identity.Process
	id      string
}

// RefuseAbandoned returns an error for a call from a conversation that no terminal shows.
// Its hooks would register it again, and its commands would pass for a person's.
func (w *Watcher) RefuseAbandoned(ancestry []identity.Process, conversation string) error {
	if conversation == "" {
		return nil
	}
	for _, p := range ancestry {
		if _, abandoned := w.abandoned.Load(conversationKey{p, conversation}); abandoned {
			return protocol.Errorf(protocol.Forbidden, "this conversation's terminal has left it, so it has no session, and its mail waits for the worktree's next agent").
				Hintf("carry on without relay; the conversation has a session again when your user resumes it")
		}
	}
	return nil
}

// follower is the [hosts.ConversationListener] for one host.
type follower struct {
	watcher *Watcher
	ctx     context.Context
	host    *hosts.Host
	// ready says that the conversations which are open now are known. It may be called again.
	ready func()
}

// settingsDir returns the host's folder as install recorded it, and whether relay is installed there.
func (f follower) settingsDir() (dir string, installed bool) {
	line, err := os.ReadFile(f.watcher.home.HostDir(string(f.host.Name)))
	return strings.TrimSuffix(string(line), "\n"), err == nil
}

func (f follower) run() {
	for tick := time.Tick(PollInterval); ; {
		if dir, installed := f.settingsDir(); installed {
			_ = f.host.Follow(f.ctx, dir, f) // It fails whenever the host is not running, which is most of the time.
		}
		f.ready()
		select {
		case <-f.ctx.Done():
			return
		case <-tick:
		}
	}
}

// Listed implements [hosts.ConversationListener].
func (f follower) Listed(process identity.Process, all []hosts.Conversation) {
	for key, host := range f.watcher.abandoned.Range {
		if host == f.host.Name {
			f.watcher.abandoned.Delete(key)
		}
	}
	// Those that ended while nobody followed the host go first, so that their successors inherit their names.
	for session := range f.watcher.directory.LiveAgents() {
		agent := session.Agent()
		isOpen := func(c hosts.Conversation) bool { return c.Open() && c.ID == agent.Conversation }
		if agent.Process == process && !slices.ContainsFunc(all, isOpen) {
			session.Observe(protocol.Offline)
		}
	}
	for _, c := range all {
		f.Changed(c)
	}
	f.ready()
}

// Changed implements [hosts.ConversationListener].
func (f follower) Changed(c hosts.Conversation) {
	w, key := f.watcher, conversationKey{c.Process, c.ID}
	if c.Abandoned {
		w.abandoned.Store(key, f.host.Name)
		c.State = protocol.Offline
	} else {
		w.abandoned.Delete(key)
	}
	if _, installed := f.settingsDir(); !installed && c.State != protocol.Offline {
		return
	}
	w.EndDeadAgents()
	report := newReport(f.host, hostevent.Request{Host: f.host.Name, Event: hostevent.Leading(c.State), Inbox: c.Inbox})
	report.Process = c.Process
	if err := w.directory.Report(c.Dir, c.ID, report); err != nil && f.ctx.Err() == nil {
		w.log.Warn().Err(err).Msgf("a %s conversation got no session", f.host.Title)
	}
}
