package integration

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// slowJob notes each text in the file "ran", and ends once there is a file "go".
const slowJob = `cat >>../ran; until [ -e ../go ]; do sleep 0.02; done`

func startWorker(w *rig.World, script string) *rig.Process {
	worker := w.Start("web", "recv", "--follow", "--exec", script)
	w.UntilState("web-shell", protocol.Listening)
	return worker
}

func untilRan(w *rig.World, want string) {
	w.T.Helper()
	w.Until("the jobs that ran are "+want, func() bool { return w.Read("ran") == want })
}

func TestAJobRunsOnceThroughARestartOrACrashOfTheBroker(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	startWorker(w, slowJob)
	w.Run("api", "send", "web", "job1", "--ttl", "2s").OK()
	untilRan(w, "job1\n")
	w.Run("api", "restart").OK()
	rig.Equal(t, "another reader's mail", w.Run("web", "recv").OK(), "")
	w.Signal(syscall.SIGKILL)
	w.Run("web", "recv", "--timeout", "2s").Fails(protocol.Timeout)
	w.Run("api", "cancel", "m1").Fails(protocol.InFlight)
	w.Run("api", "post", "web", "job2").OK()
	w.Run("api", "post", "web", "job3").OK()
	w.Write("go", "")
	untilMessage(w, "m2", envelope.Delivered)
	rig.Equal(t, "the jobs", w.Read("ran"), "job1\njob2\njob3\n")
	rig.Equal(t, "the first, which was to expire as it ran", shown(w, "m1").State, envelope.Delivered)
}

func TestALeaseFromBeforeARestartEndsWhenItsReaderDies(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	worker := startWorker(w, slowJob)
	w.Run("api", "send", "web", "job").OK()
	untilRan(w, "job\n")
	rig.Must(t, worker.Process.Signal(syscall.SIGSTOP))
	w.Run("api", "restart").OK()
	rig.Equal(t, "the mail while it lives", w.Run("web", "recv").OK(), "")
	worker.Kill()
	rig.Contains(t, w.Run("web", "recv").OK(), "| job")
}

func TestASuspendedReaderLosesItsLeaseAndAWorkingOneKeepsIt(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Start("api", "recv", "--follow", "--as", "patient", "--exec", slowJob)
	w.UntilState("patient", protocol.Listening)
	w.Run("shop", "send", "patient", "long job").OK()
	untilRan(w, "long job\n")

	suspended := w.Start("web", "recv", "--follow")
	w.UntilState("web-shell", protocol.Listening)
	rig.Must(t, suspended.Process.Signal(syscall.SIGSTOP))
	w.Run("api", "send", "web", "first").OK()
	rig.Contains(t, w.Run("web", "recv", "--wait").OK(), "| first")
	rig.Equal(t, "the older job", shown(w, "m1").Waiting, "being read")

	rig.Must(t, suspended.Process.Signal(syscall.SIGCONT))
	w.Run("api", "send", "web", "second").OK()
	suspended.UntilPrinted("second")
	rig.Lacks(t, suspended.Printed(), "first")
}

func TestEveryReportReachesAWorkerThatIsBusy(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	startWorker(w, slowJob)
	for i := range 3 {
		rig.Equal(t, "errors", w.Run("api", "run", "--notify", "web", "echo", fmt.Sprint("report", i)).Err, "")
	}
	w.Write("go", "")
	w.Until("all have come", func() bool { return strings.Count(w.Read("ran"), "\nreport") == 3 })
}

func TestAReportThatFindsNoRoomIsWhereItsHintSays(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "max_message_bytes = 200")
	w.Run("web", "join").OK()
	w.Run("api", "send", "web", strings.Repeat("x", 199)).OK()
	for _, word := range []string{"one", "two"} {
		said := strings.Fields(w.Run("api", "run", "--notify", "web", "echo", word).Err)
		rig.Contains(t, shown(w, said[len(said)-1]).Text, "$ echo "+word)
	}
}

func TestAJobThatSucceededIsNotRunAgainForTheSakeOfItsAnswer(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	startWorker(w, `read -r size; echo "$size" >>../ran; head -c "$size" /dev/zero | tr '\0' x`)
	for _, size := range []string{"40000", "40001"} {
		id := rig.One[client.Receipt](w.Run("api", "ask", "web", size, "--no-wait", "--json")).ID
		untilMessage(w, id.String(), envelope.Answered)
	}
	rig.Equal(t, "answers", len(rig.Lines[client.Message](w.Run("api", "recv", "--json"))), 2)
	w.Run("api", "ask", "web", "70000").Fails(protocol.Failed)
	rig.Equal(t, "the jobs", w.Read("ran"), "40000\n40001\n70000\n")
}

// withChild is a command that leaves the pid of a child in the file "child", and waits for it.
func withChild(w *rig.World) (script string, child func() identity.Process) {
	return fmt.Sprintf("sleep 600 & echo $! >%s; wait", w.Path("child")), func() identity.Process {
		w.Until("the child runs", func() bool { return strings.HasSuffix(w.Read("child"), "\n") })
		pid, _ := strconv.Atoi(strings.TrimSpace(w.Read("child")))
		process, running := identity.Running(pid)
		rig.Equal(w.T, "the child is running", running, true)
		return process
	}
}

func TestTheWholeJobEndsWithItsWorker(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGKILL} {
		w := rig.New(t)
		script, started := withChild(w)
		worker := startWorker(w, script)
		w.Run("api", "send", "web", "job").OK()
		child := started()
		rig.Must(t, worker.Process.Signal(signal))
		w.Until("the child has ended after "+signal.String(), func() bool { return !child.Alive() })
		rig.Contains(t, w.Run("web", "recv", "--wait").OK(), "| job")
	}
}

func TestAGateEndsWhenTheBrokerDies(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	script, started := withChild(w)
	w.Configure("[[gates]]", fmt.Sprintf("repo = %q", w.Path("shop")), fmt.Sprintf("task_created = %q", script))
	adding := w.Start("api", "task", "add", "work")
	child := started()
	rig.Must(t, adding.Process.Signal(syscall.SIGSTOP))
	w.Signal(syscall.SIGKILL)
	w.Until("the child has ended", func() bool { return !child.Alive() })
}

func TestOnlyAGatesRunningTimeCountsTowardItsLimit(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Configure(`gate_timeout = "4s"`, "[[gates]]", fmt.Sprintf("repo = %q", w.Path("shop")), `task_created = "sleep 1"`)
	w.Run("api", "join").OK()
	var adders []*rig.Process
	for range 40 { // Eight run at once, so the last wait for four seconds.
		adders = append(adders, w.Start("api", "task", "add", "work"))
	}
	for _, p := range adders {
		p.Wait().OK()
	}
}

func TestFollowersCarryOnWhenAServiceManagerRestartsTheBroker(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	reader, log := w.Start("web", "recv", "--follow"), w.Start("web", "log", "--follow")
	w.UntilState("web-shell", protocol.Listening)
	for name, stop := range map[string]func(){
		"a signal":    func() { w.Signal(syscall.SIGTERM) },
		"a hand-over": func() { w.Run("api", "stop", "--hand-over").OK() },
	} {
		before := starts(w)
		stop()
		service := w.Launch(rig.Cmd{Program: "relay"})
		w.Until("it serves", func() bool { _, ok := w.Broker(); return ok })
		w.Run("api", "send", "web", "after "+name).OK()
		reader.UntilPrinted("after " + name)
		log.UntilPrinted("after " + name)
		rig.Equal(t, "the service's broker is the only one", !service.Ended() && starts(w) == before+1, true)
	}
	w.Run("api", "stop").OK()
}

func TestATimeLimitHoldsWhileTheBrokerIsSuspended(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	early := w.Start("web", "recv", "--timeout", "3s")
	w.UntilState("web-shell", protocol.Listening)
	broker, _ := w.Broker()
	rig.Must(t, syscall.Kill(broker.PID, syscall.SIGSTOP))
	defer func() { _ = syscall.Kill(broker.PID, syscall.SIGCONT) }()
	for _, p := range []*rig.Process{
		early, w.Start("web", "recv", "--timeout", "1s"), w.Start("api", "ask", "web", "there?", "--timeout", "1s"),
		w.Start("api", "wait", "web", "--timeout", "1s"), w.Start("api", "task", "claim", "--timeout", "1s"),
	} {
		p.Wait().Fails(protocol.Timeout)
	}
}

func TestRecvTakesOnlyAsManyAsItIsAskedFor(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	for _, name := range []string{"a", "b", "c", "d"} {
		w.Run("api", "send", "--as", name, "web", name).OK()
	}
	rig.Equal(t, "the first", rig.One[client.Message](w.Run("web", "recv", "-n", "1", "--json")).Text, "a")
	rig.Equal(t, "the next two", w.Run("web", "recv", "-n", "2", "--follow", "--exec", "cat").OK(), "b\nc\n")
	rig.Equal(t, "unread", w.Session("web-shell").Unread, 1)
	w.Run("web", "recv", "-n", "0").Fails(protocol.Usage)
}

func TestAReplyWithoutARecvFreesThePair(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	w.Run("api", "ask", "web", "which port?", "--no-wait").OK()
	w.Run("web", "reply", "m1", "8080").OK()
	rig.Equal(t, "the question", shown(w, "m1").State, envelope.Answered)
	w.Run("api", "send", "web", "thanks").OK()
}

func TestOnesOwnTaskIsNoHop(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	for range 6 {
		w.Run("api", "task", "add", "work").OK()
		task := rig.One[client.Task](w.Run("api", "task", "claim", "--json"))
		rig.Equal(t, "its hop", task.Hop, 1)
		w.Run("api", "task", "done", task.ID.String()).OK()
	}
}
