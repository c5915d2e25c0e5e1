//go:build agents

package real

import (
	"encoding/json/v2"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// BenchmarkCalls counts the requests to a model that each job takes, and the bytes that relay adds,
// with the last release and with this checkout. With -v it also lists each request.
//
//	.ci/agents -run '^$' -bench Calls -benchtime 1x
func BenchmarkCalls(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		if hosts[name].noWake == "" {
			b.Run("wake_"+string(name), func(b *testing.B) { benchWake(b, name) })
		}
	}
	b.Run("watcher", benchWatcher)
	b.Run("team", benchTeam)
	b.Run("tools", benchTools)
}

// releasedHosts are those that the last release knows.
var releasedHosts = []protocol.Host{protocol.Claude, protocol.Codex, protocol.Gemini}

// cost is what one run of a job took.
type cost struct {
	Calls, Doorbells, EmptyReads int
	// FrameBytes and DoorbellBytes are relay's own words around one message.
	FrameBytes, DoorbellBytes int
	ToolBytes                 int
}

// A way is how a job is done with one version of relay.
type way struct {
	released bool
	do       func(*stage) cost
}

const (
	// wayVariable tells the benchmark in a jail which of the job's ways to take.
	wayVariable = "RELAY_TEST_WAY"
	// costPrefix begins the line with which it answers.
	costPrefix = "the cost: "
)

// compare takes each way in a jail of its own that has one host, and gives report their costs in the same order.
func compare(b *testing.B, name protocol.Host, ways []way, report func([]cost)) {
	names := []protocol.Host{name}
	if isolated {
		for i, w := range ways {
			if os.Getenv(wayVariable) == fmt.Sprint(i) {
				fmt.Printf("\n%s%s\n", costPrefix, encode(w.do(newStage(b, names))))
			}
		}
		return
	}
	rig.Must(b, obstacle)
	costs := make([]cost, len(ways))
	for i, w := range ways {
		programs := rig.Bin
		if w.released {
			programs = filepath.Dir(rig.New(b).Released("relay"))
		}
		out, err := jailed(jail, append(mounts(b, programs, names), "--setenv", wayVariable, fmt.Sprint(i),
			innerTest, "-test.v", "-test.run=^$", "-test.benchtime=1x", "-test.bench=^"+strings.ReplaceAll(b.Name(), "/", "$/^")+"$")...).CombinedOutput()
		_, answer, found := strings.Cut(string(out), costPrefix)
		if err != nil || !found {
			b.Fatalf("way %d: %v\n%s", i, err, out)
		}
		answer, _, _ = strings.Cut(answer, "\n")
		rig.Must(b, json.Unmarshal([]byte(answer), &costs[i]))
		if testing.Verbose() {
			b.Logf("way %d:\n%s", i, out)
		}
	}
	report(costs)
}

// printRow prints a row for docs/performance.md.
func printRow[T any](what string, released, now T, target string) {
	fmt.Printf("| %s | %v | %v | %s |\n", what, released, now, target)
}

// count returns what a job costs, once the terminals' agents are idle again.
// A last prompt in each brings out whatever was still on its way to the model, and is not counted itself.
func (s *stage) count(job func(), terminals ...*terminal) (c cost) {
	const last = "that is all for today"
	before := len(s.model.received())
	job()
	for _, t := range terminals {
		t.untilRested()
		t.prompt(last)
		t.untilRested()
	}
	for _, r := range s.model.received()[before:] {
		if r.aside {
			continue
		}
		news := r.news()
		c.Doorbells += strings.Count(news, doorbell)
		c.EmptyReads += strings.Count(news, "No unread messages")
		if !strings.Contains(news, last) {
			c.Calls++
			s.T.Logf("call %d, from %s: %.600q", c.Calls, r.folder, news)
		}
	}
	return c
}

// untilRested waits until the agent has read its mail and ended its turn.
func (t *terminal) untilRested() {
	t.T.Helper()
	t.until(t.folder+" has read its mail and is idle", func() bool {
		session := t.Session(t.folder)
		return session.Unread == 0 && session.State == protocol.Idle && t.model.done(t.folder)
	})
}

// openIdle installs relay, and opens an agent in api that has had one turn.
func (s *stage) openIdle(name protocol.Host) *terminal {
	s.install()
	api := s.open(name, "api")
	api.prompt("good morning")
	api.untilRested()
	return api
}

// wakes is how many messages an agent is woken with, each after it has gone idle again.
const wakes = 5

var (
	frameWords    = regexp.MustCompile(`(?m)^\[relay\] .*\n|^  \| `)
	doorbellWords = regexp.MustCompile(regexp.QuoteMeta(doorbell) + `.*`)
)

func benchWake(b *testing.B, name protocol.Host) {
	wake := func(s *stage) cost {
		api := s.openIdle(name)
		c := s.count(func() {
			for i := range wakes {
				text := fmt.Sprint("the schema has changed, to version ", i)
				s.Run("shop", "send", "api", text).OK()
				s.result("api", text)
				api.untilRested()
			}
		}, api)
		c.FrameBytes = len(strings.Join(frameWords.FindAllString(s.result("api", "to version 0"), -1), ""))
		if rings := s.model.told("api", doorbell, fromUser, fromSystem, fromTool); rings != nil {
			c.DoorbellBytes = len(doorbellWords.FindString(rings[0]))
		}
		return c
	}
	ways := []way{{do: wake}}
	if slices.Contains(releasedHosts, name) {
		ways = append(ways, way{released: true, do: wake})
	}
	compare(b, name, ways, func(costs []cost) {
		cells := []string{"", "not supported"}
		for i, c := range costs {
			cells[i] = fmt.Sprintf("%g (doorbells: %g, empty reads: %g)", float64(c.Calls)/wakes, float64(c.Doorbells)/wakes, float64(c.EmptyReads)/wakes)
		}
		target := "2"
		if name == protocol.Codex {
			target = "1"
		}
		printRow(fmt.Sprintf("calls to wake an idle `%s` with a message", name), cells[1], cells[0], target)
		if name == protocol.Claude {
			now, released := costs[0], costs[1]
			printRow("bytes of header and margin around a short message", released.FrameBytes, now.FrameBytes, "half")
			printRow("bytes of the doorbell", released.DoorbellBytes, now.DoorbellBytes, "half")
		}
	})
}

func benchWatcher(b *testing.B) {
	const passes = 20
	watch := func(s *stage, afterPass func(*terminal), flags ...string) cost {
		api := s.openIdle(protocol.Claude)
		run := func(command ...string) rig.Result {
			return s.Run("shop", slices.Concat([]string{"run", "--notify", "api"}, flags, []string{"--"}, command)...)
		}
		c := s.count(func() {
			for i := range passes {
				run("true", fmt.Sprintf("check-%02d", i)).OK()
				afterPass(api)
			}
			rig.Equal(s.T, "the exit status", run("false", "last-check").Status, 1)
			s.result("api", "last-check")
		}, api)
		for i := range passes {
			s.result("api", fmt.Sprintf("check-%02d", i))
		}
		return c
	}
	stillIdle := func(t *terminal) { t.untilState(t.folder, protocol.Idle) }
	compare(b, protocol.Claude, []way{
		{released: true, do: func(s *stage) cost { return watch(s, (*terminal).untilRested) }},
		{do: func(s *stage) cost { return watch(s, stillIdle, "--wake-on", "failure") }},
	}, func(costs []cost) {
		printRow(fmt.Sprintf("calls for %d passing reports and a failure", passes), costs[0].Calls, costs[1].Calls, "2")
	})
}

func benchTools(b *testing.B) {
	largest := func(s *stage, names []protocol.Host) (c cost) {
		for _, name := range names {
			c.ToolBytes = max(c.ToolBytes, s.toolBytes(name))
		}
		return c
	}
	compare(b, protocol.Claude, []way{
		{released: true, do: func(s *stage) cost { return largest(s, releasedHosts) }},
		{do: func(s *stage) cost { return largest(s, slices.Collect(maps.Keys(hosts))) }},
	}, func(costs []cost) {
		printRow("bytes of all tools and instructions", costs[0].ToolBytes, costs[1].ToolBytes, "5000")
	})
}

// toolBytes returns the size of the tools and the instructions that the MCP server lists for a host.
func (s *stage) toolBytes(name protocol.Host) int {
	serverIn, to, err := os.Pipe()
	rig.Must(s.T, err)
	from, serverOut, err := os.Pipe()
	rig.Must(s.T, err)
	s.Launch(rig.Cmd{Program: "relay", Dir: "api", Args: []string{"mcp", "--host", string(name)}, Stdin: serverIn, Stdout: serverOut})
	_, _ = serverIn.Close(), serverOut.Close()
	server := s.Connect(from, to)
	list, err := server.ListTools(s.T.Context(), nil)
	rig.Must(s.T, err)
	return len(encode(list.Tools)) + len(server.InitializeResult().Instructions)
}
