package conflicts

import (
	"fmt"
	"slices"
	"strings"

	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/conflict"
)

// maxNamed bounds the paths that a notice names for one other worktree.
const maxNamed = 20

// warnings tells each agent of each conflict once.
type warnings struct {
	deps Deps
	rows map[record.SessionID]*record.Warnings
	// sent has each agent's notices that may still be unread.
	sent map[record.SessionID][]notice
}

type notice struct {
	mail.Notice
	keys []uint64
}

func newWarnings(d Deps) *warnings {
	ws := &warnings{d, map[record.SessionID]*record.Warnings{}, map[record.SessionID][]notice{}}
	d.Step.Applied.On(func(e record.Event) {
		if e.Warnings != nil {
			ws.rows[e.Warnings.Session] = e.Warnings
		}
		delete(ws.rows, e.Forget)
		delete(ws.sent, e.Forget)
	})
	return ws
}

// update tells x of those of its worktree's clashes that are news to it.
func (ws *warnings) update(x *directory.Session, clashes []clash) {
	open := map[uint64]bool{}
	for _, c := range clashes {
		for _, f := range c.files {
			open[f.key] = true
		}
	}
	withdrawn := ws.withdrawStale(x, open)
	var before, told []record.Warning
	if row := ws.rows[x.ID]; row != nil && row.Starts == x.Agent.Starts {
		before = row.Told
	}
	prompts, known := ws.deps.Guards.Prompts(x), map[uint64]bool{}
	for _, warning := range before {
		if withdrawn[warning.Key] || warning.Gone && warning.Prompts != prompts {
			continue // It is news again, should it come back.
		}
		known[warning.Key] = true
		if open[warning.Key] {
			told = append(told, record.Warning{Key: warning.Key})
		} else {
			told = append(told, record.Warning{Key: warning.Key, Gone: true, Prompts: prompts})
		}
	}
	if ws.hears(x) {
		for _, key := range ws.tell(x, clashes, known) {
			told = append(told, record.Warning{Key: key})
		}
	}
	if !slices.Equal(told, before) {
		ws.deps.Step.Emit(record.Event{Warnings: &record.Warnings{Session: x.ID, Starts: x.Agent.Starts, Told: told}})
	}
}

func (ws *warnings) hears(x *directory.Session) bool {
	dir := ws.deps.Directory
	reach := dir.Reach(x)
	return x.LiveAgent() && x.Resident() && dir.Inbound(x) == protocol.InboundAccept && (reach == protocol.ReachRepo || reach == protocol.ReachAll)
}

// withdrawStale takes back x's unread notices whose conflicts are all resolved, and returns those conflicts.
func (ws *warnings) withdrawStale(x *directory.Session, open map[uint64]bool) map[uint64]bool {
	withdrawn := map[uint64]bool{}
	ws.sent[x.ID] = index.Filter(ws.sent[x.ID], func(n notice) bool {
		unseen := ws.deps.Mail.Notices.Unseen(n.Notice)
		if !unseen || slices.ContainsFunc(n.keys, func(key uint64) bool { return open[key] }) {
			return unseen
		}
		ws.deps.Mail.Notices.Withdraw(n.Notice)
		for _, key := range n.keys {
			withdrawn[key] = true
		}
		return false
	})
	return withdrawn
}

// tell sends x one quiet notice of the conflicts that are not known to it, and returns those.
func (ws *warnings) tell(x *directory.Session, clashes []clash, known map[uint64]bool) (keys []uint64) {
	var lines []string
	for _, c := range clashes {
		news := index.Filter(c.files, func(f file) bool { return !known[f.key] })
		if len(news) == 0 {
			continue
		}
		lines = append(lines, "Your worktree would conflict in a merge with "+ws.name(x, c.other)+", in:")
		for i, f := range news {
			if keys = append(keys, f.key); i < maxNamed {
				lines = append(lines, "  "+f.String())
			}
		}
		if more := len(news) - maxNamed; more > 0 {
			lines = append(lines, fmt.Sprintf("  and %d more, which relayctl conflicts lists", more))
		}
	}
	if keys == nil {
		return nil
	}
	lines = append(lines, "Uncommitted edits count. Any agent there is told too. Settle it before you build on those lines, or tell your user.")
	ws.sent[x.ID] = append(ws.sent[x.ID], notice{ws.deps.Mail.Notices.TellQuietly(x, strings.Join(lines, "\n")), keys})
	ws.deps.Doorbells.Mention(x)
	return keys
}

// name returns the agents of another worktree as x would address them, or else its folder, with its branch.
func (ws *warnings) name(x *directory.Session, worktree identity.Place) string {
	var agents []string
	for _, other := range ws.deps.Directory.InWorktree(worktree.ID) {
		if other.LiveAgent() && other.Resident() {
			agents = append(agents, ws.deps.Directory.AddressOf(x.Place, other))
		}
	}
	name := fmt.Sprintf("the worktree %q", worktree.Folder())
	if agents != nil {
		name = "that of " + strings.Join(agents, " and ")
	}
	if worktree.Branch != "" {
		name += fmt.Sprintf(" (branch %q)", worktree.Branch)
	}
	return name
}

// String quotes the path, since anyone can name a file.
func (f file) String() string {
	how := map[conflict.Kind]string{
		conflict.AddAdd: ", which both have added", conflict.ModifyDelete: ", which one has changed and the other deleted",
		conflict.Rename: ", because of a rename", conflict.FileDirectory: ", which is a different kind of file in each",
	}[f.kind]
	if f.kind == conflict.Content && len(f.lines) > 0 {
		how = ", at your lines " + conflict.Spell(f.lines)
	}
	return fmt.Sprintf("%.300q%s", f.path, how)
}
