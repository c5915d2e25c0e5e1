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
}

func newWarnings(d Deps) *warnings {
	ws := &warnings{d, map[record.SessionID]*record.Warnings{}}
	d.Step.Applied.On(func(e record.Event) {
		if e.Warnings != nil {
			ws.rows[e.Warnings.Session] = e.Warnings
		}
		delete(ws.rows, e.Forget)
	})
	return ws
}

// told returns what x's present agent has been told of.
func (ws *warnings) told(x *directory.Session) []record.Warning {
	if row := ws.rows[x.ID]; row != nil && row.Starts == x.Agent.Starts {
		return row.Told
	}
	return nil
}

// anyOpen reports whether x has been told of a conflict that is not known to be resolved.
func (ws *warnings) anyOpen(x *directory.Session) bool {
	return slices.ContainsFunc(ws.told(x), func(w record.Warning) bool { return !w.Gone })
}

// anyUnread reports whether a notice of conflicts waits for x.
func (ws *warnings) anyUnread(x *directory.Session) bool {
	row := ws.rows[x.ID]
	return row != nil && slices.ContainsFunc(row.Told, func(w record.Warning) bool { return ws.deps.Mail.Notices.Unseen(noticeOf(w)) })
}

func noticeOf(w record.Warning) mail.Notice { return mail.Notice{ID: w.Notice, Index: w.Part} }

// update tells x of those of its worktree's clashes that are news to it.
func (ws *warnings) update(x *directory.Session, clashes []clash) {
	open := map[uint64]bool{}
	for _, c := range clashes {
		for _, f := range c.files {
			open[f.key] = true
		}
	}
	withdrawn := ws.withdrawStale(x, open)
	before, prompts, known := ws.told(x), ws.deps.Guards.Prompts(x), map[uint64]bool{}
	var told []record.Warning
	for _, warning := range before {
		if withdrawn[noticeOf(warning)] || warning.Gone && warning.Prompts != prompts {
			continue // It is news again, should it come back.
		}
		known[warning.Key] = true
		if warning.Gone, warning.Prompts = !open[warning.Key], 0; warning.Gone {
			warning.Prompts = prompts
		}
		told = append(told, warning)
	}
	if ws.hears(x) {
		told = append(told, ws.tell(x, clashes, known)...)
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

// withdrawStale takes back, and returns, x's unread notices whose conflicts are all resolved.
// Those for an earlier agent go too, since the present one is told afresh.
func (ws *warnings) withdrawStale(x *directory.Session, open map[uint64]bool) map[mail.Notice]bool {
	row := ws.rows[x.ID]
	if row == nil {
		return nil
	}
	needed, withdrawn := map[mail.Notice]bool{}, map[mail.Notice]bool{}
	for _, warning := range ws.told(x) {
		if open[warning.Key] {
			needed[noticeOf(warning)] = true
		}
	}
	for _, warning := range row.Told {
		if n := noticeOf(warning); !needed[n] && ws.deps.Mail.Notices.Unseen(n) {
			ws.deps.Mail.Notices.Withdraw(n)
			withdrawn[n] = true
		}
	}
	return withdrawn
}

// tell sends x one quiet notice of the conflicts that are not known to it, and returns those.
func (ws *warnings) tell(x *directory.Session, clashes []clash, known map[uint64]bool) (told []record.Warning) {
	var lines []string
	others := "Any agent there is told too. "
	for _, c := range clashes {
		news := index.Filter(c.files, func(f file) bool { return !known[f.key] })
		if len(news) == 0 {
			continue
		}
		if slices.ContainsFunc(ws.agentsIn(c.other), func(other *directory.Session) bool { return !ws.hears(other) }) {
			others = ""
		}
		lines = append(lines, "Your worktree would conflict in a merge with "+ws.name(x, c.other)+", in:")
		for i, f := range news {
			if told = append(told, record.Warning{Key: f.key}); i < maxNamed {
				lines = append(lines, "  "+f.String())
			}
		}
		if more := len(news) - maxNamed; more > 0 {
			lines = append(lines, fmt.Sprintf("  and %d more, which relayctl conflicts lists", more))
		}
	}
	if told == nil {
		return nil
	}
	lines = append(lines, "Uncommitted edits count. "+others+"Settle it before you build on those lines, or tell your user.")
	sent := ws.deps.Mail.Notices.TellQuietly(x, strings.Join(lines, "\n"))
	for i := range told {
		told[i].Notice, told[i].Part = sent.ID, sent.Index
	}
	ws.deps.Doorbells.Mention(x)
	return told
}

func (ws *warnings) agentsIn(worktree identity.Place) []*directory.Session {
	return index.Filter(ws.deps.Directory.InWorktree(worktree.ID), func(x *directory.Session) bool { return x.LiveAgent() && x.Resident() })
}

// name returns the agents of another worktree as x would address them, or else its folder, with its branch.
func (ws *warnings) name(x *directory.Session, worktree identity.Place) string {
	var agents []string
	for _, other := range ws.agentsIn(worktree) {
		agents = append(agents, ws.deps.Directory.AddressOf(x.Place, other))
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
