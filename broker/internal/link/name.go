package link

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/relay/relay/broker/internal/hub"
	"github.com/relay/relay/protocol"
)

// Two brokers under one name would split its mail, so only one may hold it:
//
//   - The holder is the broker whose instance is in the name's listing at the hub.
//   - A listing is replaced only if it has not changed since it was read, so of two brokers that try at once, one wins.
//   - A broker sends and receives only while the listing that it wrote is too young to be stale.
//   - A home that may be a copy gets a new instance (see file.load). It takes the name from
//     its former instance once that one's listing is stale, which puts the original off the hub.
//   - If the former instance writes a listing meanwhile, the original is running. The copy then stays off for good.
var (
	errNameTaken = errors.New("another broker has linked under this name, or runs from a copy of this home or from its original, " +
		"so this one neither sends nor receives until it is linked again")
	errNameInUse = errors.New("a broker with a copy of this home, or with its original, was on the hub a moment ago, " +
		"so this one neither sends nor receives unless that one stays silent for " + hub.StaleAfter.String())
)

func lacksName(err error) bool { return errors.Is(err, errNameTaken) || errors.Is(err, errNameInUse) }

// A claim is one broker's attempt to hold its machine's name.
type claim struct {
	file *file
	// force takes the name from any broker whose listing is stale, as the link command does.
	force bool
	// renewed is when the last listing that the hub took was sent, or nil if the name is not held.
	renewed atomic.Pointer[time.Time]

	// mu is held while a listing is written.
	mu       sync.Mutex
	settings settings
	// stored is set once the file has this broker's instance.
	stored bool
	// written is the sequence number of this broker's listing, or 0 if the hub must be asked.
	written uint64
	// watched is that of the former instance's listing, when it was first seen and not stale.
	watched uint64
}

// held reports whether no other broker can have taken the name.
func (c *claim) held() bool {
	const safe = hub.StaleAfter - hub.Heartbeat/2
	at := c.renewed.Load()
	// The monotonic clock stops while the machine sleeps, and the wall clock can be set back.
	return at != nil && time.Since(*at) < safe && time.Since(at.Round(0)) < safe
}

// announce writes this machine's listing, and so takes or keeps the name, unless another broker has it.
func (c *claim) announce(ctx context.Context, conn *hub.Conn, listing hub.Listing) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The instance is on disk before the hub has it, or a crash would lock this home out.
	if !c.stored && !c.force {
		if err := c.file.replaceFormer(c.settings); err != nil {
			return err
		}
		c.stored = true
	}
	for {
		replaces := c.written
		if replaces == 0 {
			current, err := conn.OwnListing(ctx)
			if err != nil {
				return err
			}
			if err := c.mayReplace(current); err != nil {
				c.renewed.Store(nil)
				return err
			}
			replaces = current.Sequence
		}
		sentAt := time.Now()
		var err error
		c.written, err = conn.Announce(ctx, listing, replaces)
		if err == nil {
			c.renewed.Store(&sentAt)
			return c.forgetFormer()
		}
		if !errors.Is(err, hub.ErrChanged) {
			return err
		}
	}
}

// mayReplace returns nil if this broker may put its listing in place of the current one.
func (c *claim) mayReplace(current hub.Listing) error {
	switch {
	case current.Instance == "", current.Instance == c.settings.Instance, current.Left, c.force && current.Stale:
		return nil
	case c.force:
		return protocol.Errorf(protocol.BadName, "another broker is linked as %s", c.settings.Machine).Hintf("choose another name, or run relayctl link --remove there")
	case !slices.Contains(c.settings.Former, current.Instance):
		return errNameTaken
	case c.watched != 0 && c.watched != current.Sequence:
		return cmp.Or(c.forgetFormer(), errNameTaken)
	case current.Stale:
		return nil
	}
	c.watched = current.Sequence
	return errNameInUse
}

// forgetFormer gives up the right to take the name from this home's former instances.
func (c *claim) forgetFormer() error {
	if len(c.settings.Former) == 0 {
		return nil
	}
	if err := c.file.forgetFormer(c.settings.Instance); err != nil {
		return err
	}
	c.settings.Former = nil
	return nil
}
