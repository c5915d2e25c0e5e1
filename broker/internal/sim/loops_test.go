package sim

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

// A team is agents that nobody prompts, and that never stop by themselves: after each
// message that it reads, an agent tries every kind of send until the broker takes one.
type team struct {
	*testing.T
	world  *world
	random *rand.Rand
	names  []string
	// sent counts the texts that were accepted, and stops the refusals by their code.
	sent  int
	stops map[string]int
}

// newTeam starts agents that nobody will prompt.
func newTeam(t *testing.T, seed uint64, names ...string) *team {
	t.Helper()
	tm := &team{T: t, world: newWorld(t.TempDir(), func() storage { return newMemory() }), random: rand.New(rand.NewPCG(seed, 0)), names: names}
	tm.world.play(fmt.Sprintf("settings allowance=%d max_rounds=4 agent_rate=0", allowance))
	tm.world.play("agent " + strings.Join(names, " "))
	return tm
}

var received = regexp.MustCompile(`^id=(m\d+) from=(\w+)( question)?`)

// moves are what an agent can do about the message {id} from {from}. The first two are replies.
var moves = []string{
	"reply_to={id}", "reply_to={id} ask", "to={from}", "to={from} ask", "to={other}", "to={other} ask", "to=user", "to=user ask",
}

func TestEveryUnattendedLoopAmongAgentsEnds(t *testing.T) {
	t.Parallel()
	stops := map[string]int{}
	for seed := range uint64(40) {
		tm := newTeam(t, seed, []string{"a", "b", "c", "d"}[:2+seed%3]...)
		tm.stops = stops
		tm.world.play("a send to=b text=go ask")
		// Each text costs one of its sender's allowance, or is the one answer to such a text, or its last question for the person.
		most := len(tm.names) * (2*allowance + 1)
		for favourite := int(seed) % len(moves); tm.round(favourite); {
			if tm.sent > most {
				t.Fatalf("seed %d: %d agents have sent %d texts, and go on", seed, len(tm.names), tm.sent)
			}
			if tm.random.IntN(8) == 0 {
				tm.world.play("crash")
				tm.world.play("after 1h")
			}
		}
	}
	for _, limit := range []string{"hop_limit", "round_limit", "allowance_spent"} {
		if stops[limit] == 0 {
			t.Errorf("no loop met %s", limit)
		}
	}
}

// round has each agent read and react, and reports whether any had mail.
func (tm *team) round(favourite int) (busy bool) {
	for _, name := range tm.names {
		for _, line := range tm.world.play(name + " read one_job | id from question") {
			if m := received.FindStringSubmatch(line); m != nil && m[2] != "relay" {
				busy = true
				tm.react(name, m[1], m[2], m[3] != "", favourite)
			}
		}
	}
	return busy
}

func (tm *team) react(name, id, from string, asked bool, favourite int) {
	fill := strings.NewReplacer("{id}", id, "{from}", from, "{other}", tm.names[tm.random.IntN(len(tm.names))])
	for _, move := range append([]int{favourite}, tm.random.Perm(len(moves))...) {
		line := fmt.Sprintf("%s send %s text=t%d if_pending=append", name, fill.Replace(moves[move]), tm.sent)
		outcome := tm.world.play(line)[0]
		code, _, refused := strings.Cut(outcome, ": ")
		arrived := !refused || strings.Contains(outcome, "went as the answer")
		if refused {
			tm.stops[code]++
		}
		if asked && move < 2 && !arrived {
			tm.Fatalf("%s: an answer did not arrive: %s", line, outcome)
		}
		if arrived {
			tm.sent++
		}
		if arrived && !strings.Contains(line, "to=user") {
			return
		}
	}
}
