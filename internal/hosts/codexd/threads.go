package codexd

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// Thread is a conversation that a person has opened in Codex.
type Thread struct {
	Daemon  identity.Process
	ID, Dir string
	State   protocol.SessionState
	// Abandoned is set while the daemon keeps the thread and no terminal shows it.
	Abandoned bool
}

// Open reports whether a person has the thread open.
func (t Thread) Open() bool { return !t.Abandoned && t.State != protocol.Offline }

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

// loadedThread is a thread in the daemon.
type loadedThread struct {
	Thread
	// hidden is set for a thread that is not a person's, such as a subagent's.
	hidden bool
	// terminal is nil if it is not known.
	terminal *codexTerminal
	// resumed is set once another terminal than its first may be showing it.
	resumed bool
}

type follower struct {
	*Daemon
	process     identity.Process
	report      func(Thread)
	terminalsIn func(dir string) []identity.Process

	// mu orders the daemon's news and the ends of terminals.
	mu        sync.Mutex
	threads   map[string]*loadedThread
	terminals map[string]*codexTerminal
	watchers  sync.WaitGroup
}

// Follow gives caughtUp the conversations of the daemon, which runs as process, and then reports each
// change until the connection ends. terminalsIn returns the terminals that run in a folder.
func (d *Daemon) Follow(ctx context.Context, process identity.Process, terminalsIn func(dir string) []identity.Process,
	caughtUp func(daemon identity.Process, loaded []Thread), report func(Thread),
) (err error) {
	f := &follower{Daemon: d, process: process, terminalsIn: terminalsIn, report: report, threads: map[string]*loadedThread{}, terminals: map[string]*codexTerminal{}}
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

func (f *follower) catchUp(ctx context.Context, caughtUp func(identity.Process, []Thread)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	loaded, err := Call[struct {
		IDs []string `json:"data"`
	}](ctx, f.Daemon, "thread/loaded/list", struct{}{})
	if err != nil {
		return err
	}
	slices.Sort(loaded.IDs) // Oldest first, since an id begins with its time.
	for _, id := range loaded.IDs {
		t, err := f.fetch(ctx, id)
		if err != nil {
			return err
		}
		f.supersede(t)
	}
	var threads []Thread
	for _, id := range slices.Backward(loaded.IDs) { // The newest is the likeliest to have been resumed.
		t := f.threads[id]
		if !t.Abandoned && t.terminal != nil && t.terminal.ended {
			t.Abandoned = !f.findTerminal(ctx, t)
		}
		if !t.hidden {
			threads = append(threads, t.Thread)
		}
	}
	slices.Reverse(threads)
	caughtUp(f.process, threads)
	return nil
}

// fetch is meet for a thread of which only the id is known.
func (f *follower) fetch(ctx context.Context, id string) (*loadedThread, error) {
	type named struct {
		ID string `json:"threadId"`
	}
	read, err := Call[struct {
		Thread codexThread `json:"thread"`
	}](ctx, f.Daemon, "thread/read", named{id})
	if errors.Is(err, errRefused) {
		return f.meet(ctx, codexThread{ID: id, Ephemeral: true})
	} else if err != nil {
		return nil, err
	}
	read.Thread.ID = id
	return f.meet(ctx, read.Thread)
}

func (f *follower) meet(ctx context.Context, wire codexThread) (t *loadedThread, err error) {
	t = &loadedThread{Thread: Thread{Daemon: f.process, ID: wire.ID, Dir: wire.Dir, State: wire.Status.state()}, hidden: wire.Ephemeral || wire.Parent != ""}
	if f.threads[t.ID] = t; !t.hidden {
		t.terminal, err = f.terminalOf(ctx, t.ID)
	}
	return t, err
}

func (f *follower) hear(ctx context.Context, frame codexFrame) error {
	var news struct {
		Thread codexThread `json:"thread"`
		ID     string      `json:"threadId"`
		Turn   string      `json:"turnId"`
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
	case changed && t == nil && state != protocol.Offline: // Nothing else tells of a thread that is loaded again.
		return f.announce(f.fetch(ctx, news.ID))
	case t == nil:
		return nil
	case frame.Method == "thread/closed", changed && state == protocol.Offline:
		delete(f.threads, news.ID)
		t.State, t.Abandoned = protocol.Offline, false
	case changed:
		if t.Abandoned && t.State == protocol.Idle && state != protocol.Idle {
			f.reconsider(ctx, t)
		}
		t.State = state
	// The daemon's only word of a resume of a loaded thread is that it tells everybody the thread's goal.
	case frame.Method == "thread/goal/cleared":
		f.resume(ctx, t)
	case frame.Method == "thread/goal/updated" && t.Abandoned && news.Turn == "":
		f.reconsider(ctx, t)
	default:
		return nil
	}
	if !t.hidden {
		f.report(t.Thread)
	}
	return nil
}

// announce reports a thread that was just met, after the one whose name it is to inherit.
func (f *follower) announce(t *loadedThread, err error) error {
	if err != nil || t.hidden {
		return err
	}
	for _, old := range f.supersede(t) {
		f.report(old)
	}
	f.report(t.Thread)
	return nil
}
