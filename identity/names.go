// Package identity finds out who is calling and from where: a socket's peer,
// its ancestors, the worktree of a folder, and the rules for session names.
// It reads git's files and never runs git.
package identity

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// MaxName is the length of the longest name, in characters.
const MaxName = 64

// Fold returns the form in which names are compared: without case, and with
// accents composed, since macOS spells folder names both ways.
func Fold(name string) string { return norm.NFC.String(strings.ToLower(strings.ToUpper(name))) }

// Reserved reports whether name could be mistaken for relay or for the user.
func Reserved(name string) bool {
	folded := Fold(name)
	return folded == "relay" || folded == envelope.User
}

func nameRune(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || r == '.' || r == '_' || r == '-'
}

// CheckName refuses a name that a caller may not choose.
func CheckName(name string) error {
	switch {
	case utf8.RuneCountInString(name) > MaxName:
		return protocol.Errorf(protocol.BadName, "a name has at most %d characters", MaxName).Hintf("choose a shorter one")
	case name == "" || strings.ContainsFunc(name, func(r rune) bool { return !nameRune(r) }):
		return protocol.Errorf(protocol.BadName, "%q is not a valid name", name).Hintf(`use letters, digits, ".", "_" and "-"`)
	case Reserved(name):
		return protocol.Errorf(protocol.BadName, "the name %q is reserved", name).Hintf("choose another")
	}
	return nil
}

// Derive returns the nth name, counting from 1, for a folder and a suffix:
// "api-shell", then "api-shell-2".
func Derive(folder, suffix string, n int) string {
	if n > 1 {
		suffix += "-" + strconv.Itoa(n)
	}
	base := []rune(norm.NFC.String(folder))
	for i, r := range base {
		if !nameRune(r) {
			base[i] = '-'
		}
	}
	return string(base[:min(len(base), MaxName-len(suffix))]) + suffix
}

// FreeName returns the first name that Derive makes which is neither reserved nor taken.
func FreeName(folder, suffix string, taken func(name string) bool) string {
	for n := 1; ; n++ {
		if name := Derive(folder, suffix, n); !taken(name) && !Reserved(name) {
			return name
		}
	}
}

// SharesNamesWith reports whether derived names in the two places can clash.
// Each repository has its own names, and all folders outside git share theirs.
func (p Place) SharesNamesWith(other Place) bool { return p.Repo == other.Repo }

// Labels returns the worktrees by what people call them, folded: their folder and their branch.
func (s *Survey) Labels() map[string][]Place {
	labels := map[string][]Place{}
	for _, p := range s.Worktrees {
		for _, label := range []string{p.Folder(), Derive(p.Folder(), "", 1), p.Branch} {
			if key := Fold(label); key != "" && !slices.Contains(labels[key], p) {
				labels[key] = append(labels[key], p)
			}
		}
	}
	return labels
}

// Near returns up to three of names that typed may be a slip for, nearest first.
func Near(typed string, names []string) []string {
	type scored struct {
		name     string
		distance int
	}
	typed = Fold(typed)
	limit := min(3, 1+utf8.RuneCountInString(typed)/3)
	var near []scored
	for _, name := range names {
		whole := Fold(name)
		bare := whole[strings.LastIndexByte(whole, '/')+1:]
		distance := limit + 1
		for _, form := range []string{whole, bare, strings.TrimSuffix(bare, "-shell")} {
			distance = min(distance, levenshtein.ComputeDistance(typed, form))
		}
		if distance > limit && len(typed) > 2 && strings.HasPrefix(bare, typed) {
			distance = limit
		}
		if distance <= limit {
			near = append(near, scored{name, distance})
		}
	}
	slices.SortStableFunc(near, func(a, b scored) int { return a.distance - b.distance })
	var out []string
	for _, s := range near[:min(3, len(near))] {
		out = append(out, s.name)
	}
	return out
}
