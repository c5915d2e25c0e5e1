package directory

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// MaxAddressBytes leaves room for a repository's name and a long branch.
const MaxAddressBytes = 512

// Address is a session's address, taken apart.
type Address struct {
	// Typed is the address as its user wrote it.
	Typed string
	// Machine is set if the address names another machine, and Local is what stands before that.
	Machine, Local string

	// folded is all of it in the form in which names are compared. This machine's own name is dropped.
	folded string
}

// SetMachine says what this machine is called in addresses, or with "" that it has no name.
func (d *Directory) SetMachine(name string) {
	d.machine = name
	d.step.Touch()
}

// Machine returns what SetMachine was given.
func (d *Directory) Machine() string { return d.machine }

// Parse takes an address apart.
func (d *Directory) Parse(typed string) Address {
	a := Address{Typed: typed}
	a.Local, a.Machine = protocol.SplitAddress(typed)
	if a.Machine == d.machine {
		a.Typed, a.Machine = a.Local, ""
	}
	a.folded = identity.Fold(a.Typed)
	return a
}

// Viewpoint is who reads an address, and from where. Session is nil for a shell that has none.
type Viewpoint struct {
	Session *Session
	Place   identity.Place
}

// Unsurveyed returns the surveys that look lacks to say what an address means.
func (d *Directory) Unsurveyed(look *Look, from identity.Place, a Address) []Wanted {
	if wanted := d.worktrees.Unsurveyed(look, from.Group()); wanted != nil || len(a.Typed) > MaxAddressBytes {
		return wanted
	}
	s := d.search(from, a.folded)
	return append(d.worktrees.Unsurveyed(look, s.groups...), d.worktrees.Unconfirmed(look, s.found...)...)
}

// Matches returns the sessions that an address could mean, and whether it names anything, if only an empty worktree.
func (d *Directory) Matches(from identity.Place, a Address) (found []*Session, named bool) {
	s := d.search(from, a.folded)
	return s.found, s.over()
}

// Resolve returns the one session that a send to an address goes to.
func (d *Directory) Resolve(from Viewpoint, a Address) (*Session, error) {
	if a.Typed == "" || len(a.Typed) > MaxAddressBytes {
		return nil, protocol.Errorf(protocol.BadName, "an address has 1 to %d bytes", MaxAddressBytes).Advise(advice.ListSessions)
	}
	if a.MeansPerson() && a.Machine == "" {
		return d.Person(), nil
	}
	s := d.search(from.Place, a.folded)
	switch {
	case len(s.found) == 1:
		return s.found[0], nil
	case len(s.found) > 1:
		list := d.addresses(from, s.found)
		e := protocol.Errorf(protocol.Ambiguous, "%q could mean %s", a.Typed, strings.Join(list[:min(len(list), 10)], " or "))
		e.Candidates = list
		return nil, e.Hintf("use one of those addresses")
	case d.seesVacancy(from, s):
		return nil, protocol.Errorf(protocol.UnknownSession, "the worktree %s has no session yet", s.vacant.Folder()).Advise(advice.JoinWorktree)
	}
	e := protocol.Errorf(protocol.UnknownSession, "there is no session %q", a.Typed)
	e.Candidates = identity.Near(a.Typed, d.addresses(from, d.All()))
	if len(e.Candidates) > 0 {
		return nil, e.Hintf("did you mean %s?", strings.Join(e.Candidates, " or "))
	}
	return nil, e.Advise(advice.ListSessions)
}

func (d *Directory) seesVacancy(from Viewpoint, s search) bool {
	return s.vacant.ID != 0 && (from.Session == nil || d.Reach(from.Session) == protocol.ReachAll || s.vacant.Group() == from.Place.Group())
}

// Mailbox is Resolve, except that a worktree which has no session yet is given an Unclaimed one.
func (d *Directory) Mailbox(look *Look, from Viewpoint, a Address) (*Session, error) {
	x, err := d.Resolve(from, a)
	if !errors.Is(err, protocol.UnknownSession) {
		return x, err
	}
	s := d.search(from.Place, a.folded)
	if !d.seesVacancy(from, s) {
		return nil, err
	}
	row := record.Session{Kind: envelope.Shell, Place: s.vacant, Unclaimed: true}
	row.Name = identity.FreeName(s.vacant.Folder(), "", func(name string) bool {
		return slices.ContainsFunc(d.Named(name), func(other *Session) bool { return other.Place.SharesNamesWith(s.vacant) })
	})
	return d.Create(look, row)
}

// Lookup is Resolve for a command that is about a session. An exact name means that session even when it is offline.
func (d *Directory) Lookup(from Viewpoint, a Address) (*Session, error) {
	x, err := d.Resolve(from, a)
	if err != nil || x.IsPerson() {
		return x, err
	}
	name := a.Typed[strings.LastIndexByte(a.Typed, '/')+1:]
	if exact := d.Holder(record.Session{Place: x.Place}, name); exact != nil && exact.Place.ID == x.Place.ID {
		return exact, nil
	}
	return x, nil
}

// LookupLocal is Lookup for a command that works only on this machine.
func (d *Directory) LookupLocal(from Viewpoint, a Address) (*Session, error) {
	x, err := d.Lookup(from, a)
	if err == nil && x.Remote() || errors.Is(err, protocol.UnknownSession) && a.Machine != "" {
		return nil, protocol.Errorf(protocol.Usage, "%s is on another machine, and this works only for a session here", a.Typed)
	}
	if x.IsPerson() {
		return nil, ErrPerson
	}
	return x, err
}

// ErrPerson refuses a command about a session that was given the person's address.
var ErrPerson = protocol.Errorf(protocol.Usage, "%s is the person, and this works only for a session", envelope.User)

func (d *Directory) addresses(from Viewpoint, sessions []*Session) (list []string) {
	for _, x := range sessions {
		if x.Listed() && d.Sees(from.Session, x) {
			list = append(list, d.AddressOf(from.Place, x))
		}
	}
	return list
}

// AddressOf returns the shortest address that means x from a place.
func (d *Directory) AddressOf(from identity.Place, x *Session) string {
	if x.Remote() {
		return strings.TrimPrefix(x.Name, from.RepoName()+"/")
	}
	means := func(address string) bool {
		if !x.Listed() || x.IsPerson() {
			return true
		}
		s := d.search(from, identity.Fold(address))
		return len(s.found) == 1 && s.found[0] == x
	}
	near := x.Chosen || x.Place.Repo == 0 || from.SharesNamesWith(x.Place)
	if near && means(x.Name) {
		return x.Name
	}
	if qualified := x.Place.RepoName() + "/" + x.Name; x.Place.Repo != 0 && means(qualified) {
		return qualified
	}
	return x.Name + "~" + strconv.FormatUint(uint64(x.ID), 10)
}

// NameOf returns a party's address from a place, or if it is forgotten the name that it had.
func (d *Directory) NameOf(from identity.Place, p record.Party) string {
	if x := d.Get(p.ID); x != nil {
		return d.AddressOf(from, x)
	}
	if p.Repo != "" && p.Repo != from.RepoName() {
		return p.Repo + "/" + p.Name
	}
	return p.Name
}
