package directory

import (
	"testing"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

func TestARenamedRepositoryIsKnownByItsLatestNameAlone(t *testing.T) {
	d := withShells(t, shop)
	for _, path := range []string{"/src/store", "/src/market"} {
		d.Worktrees().Update(surveyed(6, true, identity.Place{ID: shop.ID, Repo: shop.Repo, Path: path, Common: path + "/.git"}))
	}
	for repo, want := range map[string]int{"shop": 0, "store": 0, "market": 1} {
		if found, _ := d.Matches(identity.Place{}, d.Parse(repo+"/shop-shell")); len(found) != want {
			t.Errorf("%s/shop-shell means %d sessions", repo, len(found))
		}
	}
}

func TestAContainersAgentHasNoProcessToWatch(t *testing.T) {
	d := withShells(t)
	d.Put(record.Session{ID: 1, Name: "dev", Kind: envelope.Agent, Isolated: true, Agent: record.Agent{State: protocol.Idle}})
	if watched := d.LiveAgents(); len(watched) != 0 {
		t.Errorf("these are watched: %+v", watched)
	}
}
