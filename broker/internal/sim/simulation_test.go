package sim

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

var (
	seeds    = flag.Int("seeds", defaultSeeds, "how many random stories to simulate")
	onlySeed = flag.Int("seed", 0, "simulate this seed alone, and print its story")
)

const (
	defaultSeeds = 60
	movesPerSeed = 300
	// One seed in this many runs on the real store, which is much slower than the one in memory.
	realStoreEvery = 10
)

// expected are the events that a run of the default length must have had, or it has proved too little.
var expected = strings.Split(`restart,crash,restart of the real store,crash of the real store,packets lost,packets repeated,hub down,`+
	`send ok,send in_flight,send hop_limit,send allowance_spent,send rate_limited,send self_message,send forbidden,send refused,`+
	`send too_large,send deadlock,send timeout,send retried,send waited for its slot,send passed a reader,asked back,answer went without its question,text appended,text replaced,`+
	`text expired,text held,approve ok,deny ok,cancel ok,cancel in_flight,read across repositories,read across machines,read by the container,`+
	`read from the container,read again after a lease,read in part,read by a reply,read from relay,recv waited,recv timeout,lease lapsed,`+
	`lease outlived its broker,renew ok,answer collected,answer collected across machines,answer to a joined question,await resumed,`+
	`await saw it read,await timeout,await unanswered,await gone,await expired,await cancelled,await replaced,await refused,`+
	`wait waited,wait deadlock,wait timeout,circle of three refused,task_add ok,task_add refused,task_add hop_limit,task_add retried,`+
	`task_claim waited,task_claim claimed,task_claim blocked,task_claim no_task,task_claim retried,task_done ok,task_done forbidden,`+
	`task_release ok,task_remove ok,claim lost by an exit,gate task_created,gate task_completed,gate session_idle,`+
	`task_plan ok,task_plan usage,task_plan refused,task_plan retried,task_edit ok,task_edit forbidden,edit would close a cycle,task_accept ok,`+
	`task_accept forbidden,task_reopen ok,reopened for a waiting claim,reopened for an owner that is gone,claim of another's task,claim of a held task,`+
	`claim blocked by a review,own task taken first,done claimed the next,task offered,task offered to the next,assignee woken,quiet notice,notice withdrawn,`+
	`restart during a review,spawn ok,spawn limit,approve forbidden,helper started,helper request expired`, ",")

// TestEveryPromiseHoldsAtEveryStep plays random stories, and checks each reply against a model of the manual.
func TestEveryPromiseHoldsAtEveryStep(t *testing.T) {
	first, last := 1, *seeds
	if *onlySeed != 0 {
		first, last = *onlySeed, *onlySeed
	}
	var mu sync.Mutex
	total, ran := map[string]int{}, 0
	t.Run("seed", func(t *testing.T) {
		for seed := first; seed <= last; seed++ {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				seen := simulate(t, seed)
				mu.Lock()
				defer mu.Unlock()
				ran++
				for event, n := range seen {
					total[event] += n
				}
			})
		}
	})
	for _, event := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%7d × %s", total[event], event)
	}
	missing := filter(expected, func(event string) bool { return total[event] == 0 })
	if missing != nil && ran >= defaultSeeds {
		t.Errorf("no seed had the events %q", missing)
	}
}

// A simulation writes one story, a line at a time, and plays it beside the model.
type simulation struct {
	*model
	world     *world
	random    *rand.Rand
	realStore bool
	story     strings.Builder
	serial    int
	// retry repeats the latest request that has a key.
	retry func()
}

// simulate returns how often each kind of event occurred.
func simulate(t *testing.T, seed int) map[string]int {
	s := &simulation{model: newModel(), random: rand.New(rand.NewPCG(uint64(seed), 0)), realStore: seed%realStoreEvery == 0}
	defer func() {
		switch r := recover().(type) {
		case nil:
		case violation:
			t.Fatalf("%s\nTo repeat this, run with -seed %d, or save the story in testdata:\n%s", r, seed, &s.story)
		default:
			t.Fatalf("%v\n%s\n%s", r, debug.Stack(), &s.story)
		}
	}()
	s.world = newWorld(t.TempDir(), func() storage {
		if s.realStore {
			return newOnDisk(t)
		}
		return newMemory()
	})
	s.begin()
	moves := s.chooseMoves()
	for range movesPerSeed {
		pick(s, moves...)()
	}
	s.finish()
	if *onlySeed != 0 {
		t.Logf("\n%s", &s.story)
	}
	return s.seen
}

// write adds a line to the story, and plays it.
func (s *simulation) write(format string, args ...any) {
	line := strings.TrimSpace(fmt.Sprintf(format, args...))
	s.story.WriteString(line + "\n")
	for _, out := range s.world.play(line) {
		s.story.WriteString(indent + out + "\n")
	}
	s.saw("lines")
}

// step writes a line, and then checks everything.
func (s *simulation) step(format string, args ...any) {
	s.write(format, args...)
	s.now = s.world.now
	s.audit()
}

// run has a session make a request, in a command of its own.
func (s *simulation) run(c *command, format string, args ...any) {
	s.serial++
	c.name, c.waiting, c.began, c.depth = fmt.Sprintf("%s/%d", c.by.name, s.serial), true, s.now, c.by.depth
	s.commands = append(s.commands, c)
	line := fmt.Sprintf(format, args...)
	if c.timeout > 0 {
		line += " timeout_ms=" + c.timeout.String()
	}
	s.step("%s %s", c.name, line)
	c.waited = c.waiting
}

func (s *simulation) oneIn(n int) bool { return s.random.IntN(n) == 0 }

// pick returns one of the choices, or the zero value if there are none.
func pick[T any](s *simulation, choices ...T) (choice T) {
	if len(choices) == 0 {
		return choice
	}
	return choices[s.random.IntN(len(choices))]
}

func filter[T any](list []T, keep func(T) bool) (kept []T) {
	for _, item := range list {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// flagIf returns a request's flag, if it is set.
func flagIf(set bool, word string) string {
	if set {
		return " " + word
	}
	return ""
}
