package identity

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/relay/relay/protocol"
)

func TestWhichNamesMayBeChosen(t *testing.T) {
	for _, name := range []string{"api", "A.b_c-9", "日本語", "cafe\u0301", "users", strings.Repeat("é", MaxName)} {
		if err := CheckName(name); err != nil {
			t.Errorf("%q: %v", name, err)
		}
	}
	for _, name := range []string{"", "a b", "a/b", "a@b", "a~1", "a\n", "\xff", "relay", "USER", strings.Repeat("a", MaxName+1)} {
		if err := CheckName(name); !errors.Is(err, protocol.BadName) {
			t.Errorf("%q: %v, want bad_name", name, err)
		}
	}
}

func TestNamesAreComparedWithoutCaseOrTheSpellingOfAccents(t *testing.T) {
	for a, b := range map[string]string{"API": "api", "Cafe\u0301": "café", "ΟΔΟΣ": "οδος"} {
		if Fold(a) != Fold(b) {
			t.Errorf("%q and %q are different names", a, b)
		}
	}
	if Fold("cafe") == Fold("café") {
		t.Error("an accent is ignored")
	}
}

func TestADerivedNameIsValidAndFree(t *testing.T) {
	long := strings.Repeat("é", MaxName)
	taken := []string{"web", "web-2", "web-shell", long}
	for _, c := range []struct{ folder, suffix, want string }{
		{"api", "", "api"},
		{"my app (old)", "", "my-app--old-"},
		{"web", "", "web-3"},
		{"web", "-shell", "web-shell-2"},
		{"relay", "", "relay-2"},
		{long + "x", "", strings.Repeat("é", MaxName-2) + "-2"},
	} {
		got := FreeName(c.folder, c.suffix, func(name string) bool { return slices.Contains(taken, name) })
		if got != c.want || CheckName(got) != nil {
			t.Errorf("%q with %q: %q, want %q", c.folder, c.suffix, got, c.want)
		}
	}
}

func TestAWorktreeGoesByItsFolderAndItsBranch(t *testing.T) {
	app, detached := Place{ID: 1, Path: "/src/My App", Branch: "web"}, Place{ID: 2, Path: "/src/web"}
	labels := (&Survey{Worktrees: []Place{app, detached}}).Labels()
	for label, want := range map[string][]Place{"my app": {app}, "my-app": {app}, "web": {app, detached}, "": nil} {
		if !slices.Equal(labels[label], want) {
			t.Errorf("%q means %v, want %v", label, labels[label], want)
		}
	}
}

func TestTheNamesThatASlipMayHaveMeant(t *testing.T) {
	names := []string{"backend-tests", "shop/api", "web-shell", "job10", "job2", "job3", "job1"}
	for typed, want := range map[string][]string{
		"APO":      {"shop/api"},
		"shop/apo": {"shop/api"},
		"wep":      {"web-shell"},
		"bac":      {"backend-tests"},
		"ba":       nil,
		"job1":     {"job1", "job10", "job2"},
		"database": nil,
	} {
		if got := Near(typed, names); !slices.Equal(got, want) {
			t.Errorf("%q: %q, want %q", typed, got, want)
		}
	}
}
