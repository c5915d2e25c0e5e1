package remote

import (
	"strings"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/linking"
)

// MaxPublished bounds each list that other machines are shown.
const MaxPublished = 500

// ValidName reports whether another machine could have given a session this address: NAME, REPO/NAME or NAME~N.
func ValidName(address string) bool {
	repo, name, qualified := strings.Cut(address, "/")
	if !qualified {
		name = repo
	} else if repo == "" || identity.Derive(repo, "", 1) != repo {
		return false
	}
	name, number, _ := strings.Cut(name, "~")
	return identity.CheckName(name) == nil && len(number) <= 20 && strings.Trim(number, "0123456789") == ""
}

// Published returns what other machines are shown of this one: no text of a message, and no path.
func (ms *Machines) Published() (list linking.Machine) {
	shown := index.Filter(ms.dir.All(), func(x *directory.Session) bool { return x.Listed() && !x.Remote() })
	liveFirst := append(index.Filter(shown, (*directory.Session).Live), index.Filter(shown, func(x *directory.Session) bool { return !x.Live() })...)
	for _, x := range liveFirst[:min(len(liveFirst), MaxPublished)] {
		v := ms.deps.Views.Session(directory.Viewpoint{}, x)
		list.Sessions = append(list.Sessions, protocol.Session{
			Name: v.Name, Address: v.Address, Kind: v.Kind, State: v.State, Repo: v.Repo, Worktree: x.Place.Folder(), Branch: v.Branch,
			Unread: v.Unread, Status: v.Status, Host: v.Host, Inbound: v.Inbound, Reach: v.Reach,
		})
		inbox := ms.mail.Inbox(x)
		for _, m := range inbox[:min(len(inbox), MaxPublished-len(list.Queues))] {
			v := ms.deps.Views.Header(identity.Place{}, m.Parts, m.Parts.Pending())
			list.Queues = append(list.Queues, envelope.Message{
				ID: v.ID, From: v.From, FromKind: v.FromKind, To: v.To, Hop: v.Hop, State: v.State, SentAt: v.SentAt, Bytes: v.Bytes,
				Waiting: ms.deps.Views.Waiting.Ask(m),
			})
		}
	}
	return list
}

// Scope is how a caller may see other machines.
type Scope struct {
	// Sessions is set if it may list them, and Queues if it may also see their mail.
	Sessions, Queues bool
	// Repo is the name of its repository.
	Repo string
}

// Scope identifies a caller that asks about other machines.
func (ms *Machines) Scope(c *call.Call, _ protocol.None) (Scope, error) {
	who, err := ms.deps.Callers.Inspector(c)
	owner := !who.Session.IsAgent()
	return Scope{Sessions: owner || ms.dir.Reach(who.Session) == protocol.ReachAll, Queues: owner, Repo: who.Place.RepoName()}, err
}
