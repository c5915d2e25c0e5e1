package hosts

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// Thread is a conversation that a person has open in Codex.
type Thread struct {
	Daemon  identity.Process
	ID, Dir string
	State   protocol.SessionState
}

type codexStatus struct {
	Type  string   `json:"type"`
	Flags []string `json:"activeFlags"`
}

func (s codexStatus) state() protocol.SessionState {
	switch {
	case s.Type == "notLoaded":
		return protocol.Offline
	case s.Type != "active":
		return protocol.Idle
	case len(s.Flags) > 0:
		return protocol.NeedsInput
	}
	return protocol.Busy
}

type codexThread struct {
	ID        string      `json:"id"`
	Dir       string      `json:"cwd"`
	Ephemeral bool        `json:"ephemeral"`
	Parent    string      `json:"parentThreadId"`
	Status    codexStatus `json:"status"`
}

// loadedThread is a thread in the daemon. The daemon keeps one for a minute
// after /quit or /clear, and a ring would then run a turn that nobody watches.
// So an idle thread is Offline once its terminal has ended or has begun another
// in the same folder. If it takes a turn after all, it is back.
type loadedThread struct {
	Thread
	// hidden is set for a thread that is not a person's, such as a subagent's.
	hidden bool
	// terminal is nil if it is not known.
	terminal *codexTerminal
}

type codexFollower struct {
	*codexDaemon
	process identity.Process
	report  func(Thread)

	// mu orders the daemon's news and the ends of terminals.
	mu        sync.Mutex
	threads   map[string]*loadedThread
	terminals map[string]*codexTerminal
	watchers  sync.WaitGroup
}

// FollowCodex gives caughtUp the daemon's conversations, and then reports each
// change until the connection ends. Codex runs no hook before its first prompt,
// so without this a fresh or resumed terminal would have no address.
func FollowCodex(ctx context.Context, inbox string, caughtUp func(daemon identity.Process, open []Thread), report func(Thread)) error {
	d, process, err := dialCodex(ctx, inbox)
	if err != nil {
		return err
	}
	defer d.close()
	f := &codexFollower{codexDaemon: d, process: process, report: report, threads: map[string]*loadedThread{}, terminals: map[string]*codexTerminal{}}
	defer f.watchers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for err = f.catchUp(ctx, caughtUp); err == nil; {
		var frame codexFrame
		if frame, err = d.next(ctx); err == nil {
			err = f.hear(ctx, frame)
		}
	}
	return err
}

func (f *codexFollower) catchUp(ctx context.Context, caughtUp func(identity.Process, []Thread)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	loaded, err := callCodex[struct {
		IDs []string `json:"data"`
	}](ctx, f.codexDaemon, "thread/loaded/list", struct{}{})
	if err != nil {
		return err
	}
	slices.Sort(loaded.IDs) // Oldest first, since an id begins with its time.
	for _, id := range loaded.IDs {
		t, err := f.fetch(ctx, id)
		if err != nil {
			return err
		}
		if t.terminal != nil && t.terminal.ended {
			t.leave()
		}
		f.supersede(t)
	}
	var open []Thread
	for _, id := range loaded.IDs {
		if t := f.threads[id]; !t.hidden && t.State != protocol.Offline {
			open = append(open, t.Thread)
		}
	}
	caughtUp(f.process, open)
	return nil
}

// fetch is meet for a thread of which only the id is known.
func (f *codexFollower) fetch(ctx context.Context, id string) (*loadedThread, error) {
	type named struct {
		ID string `json:"threadId"`
	}
	read, err := callCodex[struct {
		Thread codexThread `json:"thread"`
	}](ctx, f.codexDaemon, "thread/read", named{id})
	if errors.Is(err, errCodexRefused) {
		return f.meet(ctx, codexThread{ID: id, Ephemeral: true})
	} else if err != nil {
		return nil, err
	}
	read.Thread.ID = id
	return f.meet(ctx, read.Thread)
}

func (f *codexFollower) meet(ctx context.Context, wire codexThread) (t *loadedThread, err error) {
	t = &loadedThread{Thread: Thread{f.process, wire.ID, wire.Dir, wire.Status.state()}, hidden: wire.Ephemeral || wire.Parent != ""}
	if f.threads[t.ID] = t; !t.hidden {
		t.terminal, err = f.terminalOf(ctx, t.ID)
	}
	return t, err
}

// leave takes t from its terminal, and reports whether that took it offline.
// A thread at work goes on, since another terminal may attach to it unseen.
func (t *loadedThread) leave() bool {
	if t.terminal = nil; t.State != protocol.Idle {
		return false
	}
	t.State = protocol.Offline
	return true
}

// supersede returns the threads that went offline because t took their place.
func (f *codexFollower) supersede(t *loadedThread) (left []Thread) {
	for _, old := range f.threads {
		if old != t && t.terminal != nil && old.terminal == t.terminal && old.Dir == t.Dir && old.State == protocol.Idle && old.leave() {
			left = append(left, old.Thread)
		}
	}
	return left
}

func (f *codexFollower) hear(ctx context.Context, frame codexFrame) error {
	var news struct {
		Thread codexThread `json:"thread"`
		ID     string      `json:"threadId"`
		Status codexStatus `json:"status"`
	}
	if json.Unmarshal(frame.Params, &news) != nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	t, state := f.threads[news.ID], news.Status.state()
	switch changed := frame.Method == "thread/status/changed"; {
	case frame.Method == "thread/started":
		return f.announce(f.meet(ctx, news.Thread))
	case frame.Method == "thread/closed", changed && state == protocol.Offline:
		delete(f.threads, news.ID)
		state = protocol.Offline
	case !changed:
		return nil
	case t == nil: // Nothing else tells of a resumed thread.
		return f.announce(f.fetch(ctx, news.ID))
	}
	if t != nil && !t.hidden {
		t.State = state
		f.report(t.Thread)
	}
	return nil
}

// announce reports a thread that was just met, after the one whose name it is to inherit.
func (f *codexFollower) announce(t *loadedThread, err error) error {
	if err != nil || t.hidden {
		return err
	}
	for _, old := range f.supersede(t) {
		f.report(old)
	}
	f.report(t.Thread)
	return nil
}
