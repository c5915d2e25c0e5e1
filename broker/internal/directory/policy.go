package directory

import (
	"cmp"

	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// Inbound returns what happens to mail for x.
func (d *Directory) Inbound(x *Session) protocol.Inbound {
	return cmp.Or(x.Inbound, d.settings.Inbound)
}

// Reach returns whom x may list and message.
func (d *Directory) Reach(x *Session) protocol.Reach {
	if x.Reach == "" && x.ReachOf != 0 {
		if source := cmp.Or(d.Get(x.ReachOf), d.Get(x.Payer)); source != nil {
			return d.Reach(source)
		}
	}
	return cmp.Or(x.Reach, d.settings.Reach)
}

// Reaches reports whether from's policy lets it list and message to.
func (d *Directory) Reaches(from, to *Session) bool {
	switch reach := d.Reach(from); {
	case reach == protocol.ReachAll, to == d.person && reach != protocol.ReachOff:
		return true
	case reach == protocol.ReachRepo:
		return from.Place.Group() == to.Place.Group()
	default:
		return from == to
	}
}

// Sees reports whether a viewer may know of x. The owner, for whom viewer may be nil, sees all.
func (d *Directory) Sees(viewer, x *Session) bool { return !viewer.IsAgent() || d.Reaches(viewer, x) }

// OutOfReach returns the refusal of something that x's reach does not allow.
func (d *Directory) OutOfReach(x *Session) *protocol.Error {
	return protocol.Errorf(protocol.Forbidden, "the reach of %s is set to %s, which does not allow this", x.Name, d.Reach(x)).
		AdviseFor(advice.WidenReach, x.Name)
}
