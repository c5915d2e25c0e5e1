package sim

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/relay/relay/protocol"
)

var refusalCode = regexp.MustCompile(`^(\w+): `)

// try plays a request, and returns the code with which it was refused, if it was.
func (tm *team) try(line string) protocol.Code {
	if m := refusalCode.FindStringSubmatch(tm.world.play(line)[0]); m != nil {
		return protocol.Code(m[1])
	}
	return ""
}

// endTurns has each agent read and go idle, and reports whether any had mail. Neither a crash nor time gives an agent more to spend.
func (tm *team) endTurns() (hadMail bool) {
	if tm.random.IntN(4) == 0 {
		tm.world.play("crash")
		tm.world.play("after 1h")
	}
	for _, name := range tm.names {
		hadMail = tm.world.play(name + " read")[0] != "no messages" || hadMail
		tm.world.play(name + " hook idle")
	}
	return hadMail
}

// Each loop is repeated until the broker refuses a step of it. The allowance is 12, and the hop limit 4.
func TestEachKindOfTaskLoopMeetsItsLimit(t *testing.T) {
	t.Parallel()
	for _, loop := range []struct {
		name, start, lap string
		laps             int
		limit            protocol.Code
		// hop is the highest of any task or agent at the end.
		hop int
	}{
		{"rework after a review", "a task_add title=x review; b task_claim", "b task_done id=t1; a task_reopen id=t1 note=again", 11, protocol.AllowanceSpent, 1},
		{"rework of a completed task", "a task_add title=x; b task_claim", "b task_done id=t1; a task_reopen id=t1 note=again", 11, protocol.AllowanceSpent, 1},
		{
			"rework in both directions", "a task_add title=x; b task_claim; b task_add title=y; a task_claim",
			"b task_done id=t1; a task_reopen id=t1 note=again; a task_done id=t2; b task_reopen id=t2 note=again", 11, protocol.AllowanceSpent, 2,
		},
		{"new texts for an owner", "a task_add title=x; b task_claim; b task_add title=y; a task_claim", "a task_edit id=t1 title=z; b task_edit id=t2 title=z", 11, protocol.AllowanceSpent, 2},
		{"holding and freeing", "a task_add title=x to=b", "a task_edit id=t1 hold; a task_edit id=t1 hold=false", 5, protocol.AllowanceSpent, 1},
		{"assigning back and forth", "a task_add title=x", "a task_edit id=t1 to=b; b task_claim; a task_edit id=t1 to=c; c task_claim", 5, protocol.AllowanceSpent, 1},
		{"tasks for each other", "", "a task_add title=x to=b; b task_claim; b task_add title=x to=a; a task_claim", 2, protocol.HopLimit, 4},
		{"tasks for oneself", "", "a task_add title=x; a task_claim", 12, protocol.AllowanceSpent, 1},
		{"plans", "", "a task_plan tasks=[{title=x}*5]; b task_claim", 2, protocol.AllowanceSpent, 1},
		{"releasing", "a task_add title=x", "b task_claim; b task_release id=t1; c task_claim; c task_release id=t1", 12, protocol.AllowanceSpent, 1},
	} {
		t.Run(loop.name, func(t *testing.T) {
			tm := newTeam(t, 0, "a", "b", "c")
			if code := tm.lap(loop.start); code != "" {
				t.Fatalf("its start got %s", code)
			}
			laps, limit := 0, tm.lap(loop.lap)
			for ; limit == "" && laps <= loop.laps; laps++ {
				limit = tm.lap(loop.lap)
			}
			if hop := tm.highestHop(); laps != loop.laps || limit != loop.limit || hop != loop.hop {
				t.Errorf("it ran %d laps to hop %d and met %q, and should run %d to hop %d and meet %q", laps, hop, limit, loop.laps, loop.hop, loop.limit)
			}
		})
	}
}

// lap plays requests, each in a turn of its own, until one is refused.
func (tm *team) lap(lines string) protocol.Code {
	for _, line := range strings.FieldsFunc(lines, func(r rune) bool { return r == ';' }) {
		if code := tm.try(line); code != "" {
			return code
		}
		tm.endTurns()
	}
	return ""
}

func (tm *team) tasks() []protocol.Task {
	list, _ := ask[protocol.TaskList](tm.world.actor("a"), "task_list", nil)
	return list.Tasks
}

func (tm *team) highestHop() (hop int) {
	for _, t := range tm.tasks() {
		hop = max(hop, t.Hop)
	}
	list, _ := ask[protocol.SessionList](tm.world.actor("a"), "sessions", nil)
	for _, x := range list.Sessions {
		hop = max(hop, x.Depth)
	}
	return hop
}

// paidMoves and freeMoves are what an agent can do about the task {id}.
var (
	paidMoves = []string{
		"task_add title=x review", "task_add title=x to={other}", "task_reopen id={id} note=again", "task_release id={id}",
		"task_edit id={id} title=y", "task_edit id={id} to={other}",
	}
	freeMoves = []string{"task_claim", "task_done id={id}", "task_done id={id} next", "task_accept id={id}"}
)

// The agents try every move in every turn, woken or not. In the end none is taken, and nobody has mail.
func TestEveryUnattendedLoopOfTaskWorkEnds(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		tm := newTeam(t, seed, []string{"a", "b", "c", "d"}[:2+seed%3]...)
		paid := map[string]int{}
		// A paid move leads to at most a claim, a done and an accept. Each of the four may take a round, and so may each agent's offer.
		most := len(tm.names) * allowance * (4 + len(tm.names))
		for rounds, busy := 0, true; busy; rounds++ {
			busy = tm.endTurns()
			for _, name := range tm.names {
				move := tm.work(name, paidMoves[int(seed)%len(paidMoves)])
				busy = busy || move != ""
				if slices.Contains(paidMoves, move) {
					paid[name]++
				}
				if paid[name] > allowance || rounds > most {
					t.Fatalf("seed %d: after %d rounds and the paid moves %v, %s goes on", seed, rounds, paid, name)
				}
			}
		}
		if paid["a"] < allowance/2 {
			t.Errorf("seed %d: the team stopped early, after the paid moves %v", seed, paid)
		}
	}
}

// work has an agent try moves on the latest tasks, often its favourite first, and returns the one that the broker took.
func (tm *team) work(name, favourite string) string {
	moves, tasks := slices.Concat(paidMoves, freeMoves), tm.tasks()
	tm.random.Shuffle(len(moves), func(i, j int) { moves[i], moves[j] = moves[j], moves[i] })
	if tm.random.IntN(2) == 0 {
		moves = slices.Concat(freeMoves, []string{favourite}, moves)
	}
	for _, move := range moves {
		for back := range 3 {
			id := protocol.TaskID(max(1, len(tasks)-back))
			fill := strings.NewReplacer("{id}", id.String(), "{other}", tm.names[tm.random.IntN(len(tm.names))])
			if tm.try(name+" "+fill.Replace(move)) == "" {
				return move
			}
		}
	}
	return ""
}
