package sim

import (
	"slices"
	"time"

	"github.com/relay/relay/protocol"
)

// begin makes two machines, two repositories and a session of each kind.
func (s *simulation) begin() {
	s.write("link laptop desk")
	for _, machine := range machineNames {
		s.write("settings on=%s max_hops=%d allowance=%d max_message_bytes=%d agent_rate=%v agent_burst=%d shell_rate=%v shell_burst=%d"+
			" gates=task_created,task_completed,session_idle", machine, maxHops, allowance, maxBytes, agentRate, burst, shellRate, burst)
		s.write("shell %s on=%s", ownerOf(machine), machine)
	}
	s.write("repo /src/blog")
	s.write("worktree /src/pen of=/src/blog")
	s.write("%s socket name=box path=/boxes/box/relay.sock", ownerOf("laptop"))
	s.sessions = []*session{
		{name: "api", machine: "laptop", repo: "shop", agent: true, hooks: true},
		{name: "web", machine: "laptop", repo: "shop", agent: true, hooks: true},
		{name: "plain", machine: "laptop", repo: "shop", agent: true},
		{name: "sh", machine: "laptop", repo: "shop"},
		{name: "box", machine: "laptop", repo: "shop", agent: true, container: true, confined: true},
		{name: "pen", machine: "laptop", repo: "blog", agent: true, hooks: true},
		{name: "cron", machine: "laptop", repo: "blog"},
		{name: "db", machine: "desk", repo: "shop", agent: true, hooks: true},
		{name: "far", machine: "desk", repo: "shop"},
	}
	for _, x := range s.sessions {
		s.write("%s", x.start())
		s.owners[x.machine] = &session{name: ownerOf(x.machine), machine: x.machine, repo: "shop"}
	}
	s.now = s.world.now
	s.world.onReply = func(c *client, op string, answer []byte) {
		s.now = c.actor.machine.broker.Now()
		s.replied(c.name, op, answer)
	}
}

// start notes that the session has started, and returns the line for that.
func (x *session) start() string {
	switch {
	case x.container:
		x.state = protocol.Offline // Nothing in it ever reports.
		return "container " + x.name
	case x.agent:
		x.state, x.readInTurn = protocol.Idle, false
		return "agent " + x.name + " on=" + x.machine + flagIf(!x.hooks, "hooks=false")
	}
	return "shell " + x.name + " on=" + x.machine + " in=/src/" + x.repo
}

// chooseMoves gives each seed a few sessions and a mix of moves of its own, since
// an even mix of everything would seldom fill a limit or close a circle.
func (s *simulation) chooseMoves() (moves []func()) {
	s.cast = slices.Clone(s.sessions)
	s.random.Shuffle(len(s.cast), func(i, j int) { s.cast[i], s.cast[j] = s.cast[j], s.cast[i] })
	s.cast = s.cast[:pick(s, 2, 3, 3, 4, 5, len(s.cast))]
	add := func(weights []int, group ...func()) {
		moves = append(moves, slices.Repeat(group, pick(s, weights...))...)
	}
	add([]int{4, 8}, s.send, s.send, s.reply)
	add([]int{3, 8}, s.read, s.endLease)
	add([]int{1, 2}, s.cancel, s.repeat, s.wait, s.interrupt, s.passTime, s.passTime, s.prompt, s.changeState, s.changeState, s.finishGate, s.resume)
	add([]int{0, 1}, s.changePolicy)
	add([]int{2}, s.decideHeld)
	add([]int{0, 4, 8}, s.addTask, s.claimTask, s.changeTask, s.finishGate)
	add([]int{0, 2, 6}, s.planTasks, s.editTask, s.advanceTask, s.advanceTask, s.advanceTask, s.judgeTask)
	add([]int{0, 0, 0, 4}, s.spawn, s.spawn, s.advanceHelper)
	add([]int{1}, s.restart, s.exit, s.disturbLink)
	add([]int{2, 8}, s.deliver)
	add([]int{0, 0, 1}, s.losePackets)
	return moves
}

func (s *simulation) someone() *session { return pick(s, s.cast...) }

func (s *simulation) someTimeout() time.Duration {
	return pick(s, 0, 0, 0, 5*time.Second, 5*time.Minute)
}

func (s *simulation) passTime() {
	moment := 300 * time.Millisecond
	d := pick(s, moment, moment, moment, time.Second, time.Second, 6*time.Second, 6*time.Second, time.Minute, 10*time.Minute)
	if d >= time.Minute {
		s.retry = nil
	}
	s.step("after %s", d)
}

func (s *simulation) restart() {
	s.restartMachine(pick(s, "restart", "crash", "crash"), pick(s, "laptop", "laptop", "desk"))
}

func (s *simulation) restartMachine(how, machine string) {
	s.restarted(machine)
	s.saw(how + flagIf(s.realStore, "of the real store"))
	s.step("%s on=%s", how, machine)
}

// interrupt ends a command that waits or holds a lease.
func (s *simulation) interrupt() {
	if c := pick(s, filter(s.commands, s.active)...); c != nil {
		s.kill(c)
	}
}

func (s *simulation) kill(c *command) {
	how := "dies"
	if !c.cut && s.oneIn(2) {
		how = "disconnects"
	}
	s.ended(c)
	s.step("%s %s", c.name, how)
}

// exit ends an agent, and starts another in its place.
func (s *simulation) exit() {
	x := s.someone()
	if !x.agent || x.container {
		return
	}
	for _, c := range slices.Clone(s.commands) {
		if c.by == x {
			s.kill(c)
		}
	}
	s.retry = nil
	s.exited(x)
	s.step("%s dies", x.name)
	s.missAgent(x)
	x.startedAfresh()
	s.step("%s", x.start())
}

func (s *simulation) prompt() {
	switch x := s.someone(); {
	case x.hooks:
		x.prompted()
		x.state = protocol.Busy
		s.step("%s hook prompt", x.name)
	case x.agent:
		x.prompted()
		s.step("%s resume name=%s", ownerOf(x.machine), x.name)
	}
}

// changeState moves an agent on in its turn: one that has read a question and keeps its asker waiting, if there is one.
func (s *simulation) changeState() {
	x := s.someone()
	if c := pick(s, filter(s.commands, func(c *command) bool { return c.awaits() && c.text.read && c.target.hooks })...); c != nil {
		x = c.target
	}
	switch {
	case !x.hooks:
	case x.state == protocol.Idle:
		x.state = protocol.Busy
		s.step("%s hook busy", x.name)
	case s.oneIn(6):
		x.state = protocol.NeedsInput
		s.step("%s hook needs_input", x.name)
	default:
		s.wentIdle(x)
		s.step("%s hook idle%s", x.name, flagIf(s.oneIn(2), "finished"))
	}
}

func (s *simulation) changePolicy() {
	x := s.someone()
	if s.oneIn(2) {
		x.inbound = pick(s, protocol.InboundHold, protocol.InboundHold, protocol.InboundAccept, protocol.InboundAccept, protocol.InboundAccept, protocol.InboundRefuse)
		s.step("%s policy name=%s inbound=%s", ownerOf(x.machine), x.localAddress("shop"), x.inbound)
		return
	}
	reach := pick(s, "all", "all", "repo")
	x.confined = reach == "repo"
	s.step("%s policy name=%s reach=%s", ownerOf(x.machine), x.localAddress("shop"), reach)
}

func (s *simulation) finishGate() {
	m := pick(s, filter(s.world.machines, func(m *machine) bool { return len(m.gates) > 0 })...)
	if m == nil {
		return
	}
	s.saw("gate " + m.gates[0].Event)
	s.verdict = pick(s, "passes", "passes", "passes", "breaks", "refuses", "hangs")
	if g := m.gates[0]; g.Event == "session_idle" && s.verdict == "refuses" {
		s.sentBack(baseName(g.Session))
	}
	s.step("gate %s on=%s", s.verdict, m.name)
	s.verdict = ""
}

func (s *simulation) someRoute() string {
	return pick(s, "from=laptop to=desk", "from=desk to=laptop")
}

func (s *simulation) deliver() {
	if len(s.world.hub.waiting) > 0 {
		s.step("deliver %s", pick(s, s.someRoute(), ""))
	}
}

func (s *simulation) disturbLink() {
	switch {
	case s.world.hub.down:
		s.step("hub up")
	case s.oneIn(4):
		s.saw("hub down")
		s.step("hub down")
	case len(s.world.hub.delivered) == len(machineNames):
		s.saw("packets repeated")
		s.step("redeliver %s", s.someRoute())
	}
}

func (s *simulation) losePackets() {
	if r := s.someRoute(); s.world.hub.waiting[s.world.route(must(parse("lose "+r)))] != nil {
		s.lossy = true
		s.saw("packets lost")
		s.step("lose %s", r)
	}
}

// finish has everybody read all that is left, and then compares the history with the model.
func (s *simulation) finish() {
	s.step("hub up")
	s.step("deliver")
	s.checkFarWaits()
	for i := slices.IndexFunc(s.commands, s.active); i >= 0; i = slices.IndexFunc(s.commands, s.active) {
		s.kill(s.commands[i])
	}
	s.step("after %s", protocol.LeaseLife)
	s.step("deliver")
	for unread := s.pending(); len(unread) > 0; unread = s.pending() {
		if t := unread[0]; t.held {
			s.decide("approve", t)
		} else {
			s.run(&command{by: t.to}, "read")
			s.require(!t.pending(), "%s cannot be read", t)
		}
		s.step("deliver")
	}
	s.step("after 24h") // What the hub has lost stays queued until it expires.
	for _, machine := range machineNames {
		s.restartMachine(pick(s, "restart", "crash"), machine)
		s.checkHistory(machine, lookAt[protocol.MessageList](s, s.owners[machine], "log").Messages)
	}
}

// lookAt makes a request that changes nothing, and so is left out of the story.
func lookAt[Result any](s *simulation, by *session, op string) (result Result) {
	a := s.world.actor(by.name)
	conn, _ := a.machine.broker.Connect(a.peer(a.client("").process))
	body := `{"caller":{"as":"` + by.name + `","dir":"` + a.caller.Dir + `"}}`
	a.machine.broker.Request(conn, op, []byte(body), func(answer []byte) {
		r := decodeJSON[protocol.Response[Result]](answer)
		s.require(r.Error == nil, "%s failed: %v", op, r.Error)
		result = *r.Result
	})
	a.machine.broker.Disconnect(conn)
	return result
}

// audit compares what the owner is shown with the model, and checks the commands that still wait.
func (s *simulation) audit() {
	for len(s.lateClaims) > 0 {
		shift(&s.lateClaims, "claim")()
	}
	for _, x := range s.sessions {
		x.judged = slices.ContainsFunc(s.world.machine(x.machine).gates, func(g gate) bool { return g.Event == "session_idle" && baseName(g.Session) == x.name })
	}
	for _, machine := range machineNames {
		s.gatesRunning[machine] = len(s.world.machine(machine).gates)
		queues := lookAt[protocol.MessageList](s, s.owners[machine], "queues").Messages
		s.checkQueues(machine, queues)
		s.checkHelpers(machine, queues)
		s.checkGuards(machine, lookAt[protocol.SessionList](s, s.owners[machine], "sessions").Sessions)
	}
	for _, x := range s.sessions {
		if !x.agent && s.lastTask[x.machine] > 0 { // Each repository has one such shell.
			s.checkTasks(x, lookAt[protocol.TaskList](s, x, "task_list").Tasks)
		}
	}
	s.checkNotices()
	s.checkWaits()
}
