package directory

import (
	"slices"
	"testing"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
)

var (
	shop = identity.Place{ID: 1, Repo: 1, Path: "/src/shop", Common: "/src/shop/.git"}
	api  = identity.Place{ID: 2, Repo: 1, Path: "/src/api", Common: "/src/shop/.git"}
)

// withShells returns a directory that has a shell in each place, seen by the look with serial 5.
func withShells(t *testing.T, places ...identity.Place) *Directory {
	d := New(step.New(), &config.Settings{MaxSessions: 10})
	for _, p := range places {
		if _, err := d.Create(&Look{Place: p, Serial: 5}, record.Session{Name: p.Folder() + "-shell", Place: p}); err != nil {
			t.Fatal(err)
		}
	}
	return d
}

func surveyed(serial uint64, thorough bool, worktrees ...identity.Place) *Look {
	return &Look{Serial: serial, Surveys: []Survey{{&identity.Survey{Group: shop.Group(), Worktrees: worktrees}, thorough}}}
}

func TestOnlyAThoroughSurveyShowsThatAWorktreeIsGone(t *testing.T) {
	d := withShells(t, shop, api)
	x, lost := d.InWorktree(api.ID)[0], 0
	d.Lost.On(func(*Session) { lost++ })
	wanted := d.Worktrees().Update(surveyed(6, false, shop))
	if x.Gone || len(wanted) != 1 || !slices.Equal(wanted[0], Wanted{shop, api}) {
		t.Fatalf("after a quick survey, gone is %t and %v is wanted", x.Gone, wanted)
	}
	for range 2 {
		if wanted := d.Worktrees().Update(surveyed(7, true, shop)); !x.Gone || lost != 1 || wanted != nil {
			t.Fatalf("after a thorough survey, gone is %t, said %d times, and %v is wanted", x.Gone, lost, wanted)
		}
	}
	if at := d.Worktrees().LastSeen(api.ID); at != api || d.Worktrees().LastSeen(99).ID != 0 {
		t.Fatalf("it was last seen at %v", at)
	}
}

func TestASurveyThatIsOlderThanAWorktreeDoesNotEndIt(t *testing.T) {
	for name, see := range map[string]func(*Directory, *Look){
		"its session is new": func(d *Directory, look *Look) {
			d.Forget(d.InWorktree(api.ID)[0])
			if _, err := d.Create(look, record.Session{Name: "new", Place: api}); err != nil {
				t.Fatal(err)
			}
		},
		"a session moved there": func(d *Directory, look *Look) { d.Move(look, d.InWorktree(api.ID)[0].Row()) },
		"a request came":        func(d *Directory, look *Look) { d.Worktrees().Update(look) },
	} {
		d := withShells(t, shop, api)
		see(d, &Look{Place: api, Serial: 9})
		x, look := d.InWorktree(api.ID)[0], surveyed(8, true, shop)
		if d.Worktrees().Update(look); x.Gone {
			t.Errorf("%s: an earlier survey ended it", name)
		}
		look.Serial = 9
		if d.Worktrees().Update(look); !x.Gone {
			t.Errorf("%s: the same survey, made again later, did not end it", name)
		}
	}
}

func TestARepositoryThatIsRenamedGoesByItsNewName(t *testing.T) {
	d, store := withShells(t, shop), shop
	store.Path, store.Common = "/src/store", "/src/store/.git"
	d.Worktrees().Update(surveyed(6, false, store))
	for address, want := range map[string]bool{"store/shop-shell": true, "shop/shop-shell": false} {
		if _, named := d.Matches(identity.Place{}, d.Parse(address)); named != want {
			t.Errorf("%s names a session: %t", address, named)
		}
	}
}

func TestARepositoryIsNoLongerSurveyedOnceItsLastSessionHasLeft(t *testing.T) {
	blog := identity.Place{ID: 3, Repo: 3, Path: "/src/blog", Common: "/src/blog/.git"}
	d := withShells(t, shop)
	x := d.Move(&Look{Place: blog}, d.All()[0].Row())
	if wanted := d.Worktrees().AllUnsurveyed(&Look{}); len(wanted) != 1 || !slices.Equal(wanted[0], Wanted{blog}) || len(d.InWorktree(shop.ID)) != 0 {
		t.Fatalf("after a move, %v is wanted", wanted)
	}
	d.Forget(x)
	if wanted := d.Worktrees().AllUnsurveyed(&Look{}); wanted != nil {
		t.Fatalf("with no session, %v is wanted", wanted)
	}
}

func TestASessionThatIsStoredAtAnOldPlaceIsCorrectedByTheSameSurvey(t *testing.T) {
	d, look, old := withShells(t, shop), surveyed(6, false, shop), shop
	old.Branch = "earlier"
	d.Worktrees().Update(look)
	x := d.Move(&Look{Place: old}, d.All()[0].Row())
	if d.Worktrees().Update(look); x.Place != shop {
		t.Fatalf("it is at %+v", x.Place)
	}
}
