package startup

import (
	"fmt"
	"strings"
	"time"

	"github.com/relay/relay/internal/hosts"
)

const (
	// A program that has not registered within startPatience, or a set-up command that
	// has not ended within setupPatience, is taken to wait for the person.
	startPatience, setupPatience = 30 * time.Second, 10 * time.Minute
	// An empty screen asks nothing, so a program that is slow to draw gets up to blankPatience.
	blankPatience = 2 * time.Minute
	// drawTime is how long a host that has registered gets to show that it is logged out.
	// It may show that only as a turn ends, so one that is busy gets busyDrawTime.
	drawTime, busyDrawTime = 500 * time.Millisecond, 3 * time.Second
)

// A look is what is seen of a starting helper at one moment.
type look struct {
	at time.Time
	// preparing is set until its terminal has reached the host's program.
	preparing        bool
	registered, busy bool
	screen           string
}

// progress tells from a series of looks how a helper's start is going.
type progress struct {
	host     *hosts.Helper
	hasSetup bool
	// since is when the terminal opened, or once running is set, when the host's program began.
	since   time.Time
	running bool
	// blankAt is when its screen was last seen empty.
	blankAt time.Time
	// registeredAt is when its agent was first seen to have registered.
	registeredAt time.Time
	// busyAt is when it was last seen in a turn.
	busyAt       time.Time
	wasLoggedOut bool
}

// judge returns what the helper needs from the person, or that it has started, or neither if it may yet start by itself.
func (p *progress) judge(l look) (needs string, started bool) {
	if !l.preparing && !p.running {
		p.since, p.running = l.at, true
	}
	if !l.registered || l.preparing {
		return p.needsToRegister(l), false
	}
	if p.registeredAt.IsZero() {
		p.registeredAt = l.at
	}
	if l.busy {
		p.busyAt = l.at
	}
	switch {
	case p.host.LoggedOut == "":
		return "", true
	case p.host.ShowsLoggedOut(l.screen):
		p.wasLoggedOut = true
		return hosts.NeedsLogin, false
	}
	waited := l.at.Sub(p.registeredAt)
	return "", waited >= busyDrawTime || waited >= drawTime && l.at.Sub(p.busyAt) >= drawTime
}

func (p *progress) needsToRegister(l look) string {
	if strings.TrimSpace(l.screen) == "" {
		p.blankAt = l.at
	}
	waited := l.at.Sub(p.since)
	switch dialog := p.host.Needs(l.screen); {
	case l.preparing && p.hasSetup && waited >= setupPatience:
		return fmt.Sprintf("its set-up command, which has run for %.0f minutes", setupPatience.Minutes())
	case l.preparing && !p.hasSetup && waited >= startPatience:
		return "the login shell, whose profile may be asking something"
	case l.preparing:
		return ""
	case dialog != "":
		return dialog
	case waited >= blankPatience, waited >= startPatience && l.at.Sub(p.blankAt) >= startPatience:
		return "an answer to a dialog, it seems (if there is none, relayctl doctor says why it does not report to relay)"
	}
	return ""
}
