package sim

import (
	"slices"

	"github.com/relay/relay/broker/internal/conflicts"
	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol/conflict"
)

// check answers a check for conflicts at once. It is an effect only in a story that has spoken of conflicts.
func (b *broker) check(c conflicts.Check) {
	var findings []conflicts.Finding
	var gaps []conflicts.Gap
	skipped := slices.Clone(c.Isolated)
	for _, id := range b.around.Uncheckable() {
		gaps, skipped = append(gaps, conflicts.Gap{A: id}), append(skipped, id)
	}
	clashes, known := b.around.Clashes()
	for _, clash := range clashes {
		if !slices.Contains(skipped, clash.A.ID) && !slices.Contains(skipped, clash.B.ID) {
			findings = append(findings, conflicts.Finding{
				Worktrees: [2]identity.Place{clash.A, clash.B}, Path: clash.Path, Kind: conflict.Content,
				Lines: [2][]conflict.Range{{{From: 1, To: 2}}, {{From: 3, To: 3}}},
			})
		}
	}
	if known {
		changed := slices.DeleteFunc(slices.Clone(b.around.Survey(c.Place).Worktrees), func(p identity.Place) bool { return !slices.Contains(c.Changed, p.ID) })
		b.effects.Checks = append(b.effects.Checks, changed)
	}
	b.answers = append(b.answers, func() { b.step(func(k *core.Core) { k.Conflicts.Checked(c, findings, gaps) }) })
}
