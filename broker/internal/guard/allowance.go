package guard

import (
	"cmp"
	"slices"
	"time"

	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

func (g *Guards) payer(x *directory.Session) *directory.Session { return cmp.Or(g.dir.Get(x.Payer), x) }

// Spent returns how much of its allowance x has used. A fresh start refills it
// only for an agent that has no way to report a prompt.
func (g *Guards) Spent(x *directory.Session) int {
	payer := g.payer(x)
	row := g.row(payer)
	if !payer.Agent.Hooks && row.Starts != payer.Agent.Starts {
		return 0
	}
	return row.Spent
}

// CheckAllowance refuses an agent that has none left.
func (g *Guards) CheckAllowance(x *directory.Session) error {
	if !x.IsAgent() || g.Spent(x) < g.settings.Allowance {
		return nil
	}
	who := g.payer(x).Name
	if g.payer(x) != x {
		who += ", with its helpers,"
	}
	return protocol.Errorf(protocol.AllowanceSpent, "%s has sent %d messages since its user last spoke", who, g.settings.Allowance).
		AdviseFor(advice.AwaitPrompt, x.Name)
}

// CheckAllowanceFor refuses an agent that has less than n left.
func (g *Guards) CheckAllowanceFor(x *directory.Session, n int) error {
	if left := g.settings.Allowance - g.Spent(x); x.IsAgent() && left > 0 && left < n {
		return protocol.Errorf(protocol.AllowanceSpent, "this would take %d of the allowance, and %s has %d left until its user speaks", n, x.Name, left).
			Hintf("do at most %d now", left)
	}
	return g.CheckAllowance(x)
}

// MayAppeal reports whether x still has the one question for the person that passes when its allowance is spent.
func (g *Guards) MayAppeal(x *directory.Session) bool {
	return !slices.Contains(g.row(g.payer(x)).Appealed, x.ID)
}

// SpentAt returns when x's own allowance ran out, and whether it has.
func (g *Guards) SpentAt(x *directory.Session) (time.Time, bool) {
	row := g.row(x)
	return record.Time(cmp.Or(row.SpentAt, row.ActiveAt)), g.payer(x) == x && g.CheckAllowance(x) != nil
}

// Spend takes one from the allowance, if x has one. With none left, it takes x's last question for the person.
func (g *Guards) Spend(x *directory.Session) {
	payer := g.payer(x)
	if !payer.IsAgent() {
		return
	}
	row := g.row(payer)
	row.Spent, row.Starts = g.Spent(payer)+1, payer.Agent.Starts
	switch allowance := g.settings.Allowance; {
	case row.Spent == allowance:
		row.SpentAt, row.Appealed = g.step.Nanos(), nil
	case row.Spent > allowance:
		row.Spent, row.Appealed = allowance, append(slices.Clone(row.Appealed), x.ID)
	}
	g.put(payer, row)
}
