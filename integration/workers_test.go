package integration

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// withChildInAnotherGroup is withChild under a shell that gives each command a process group, as timeout does.
func withChildInAnotherGroup(w *rig.World) (script string, child func() identity.Process) {
	if _, err := exec.LookPath("bash"); err != nil {
		w.T.Skip("only bash has job control without a terminal")
	}
	script, started := withChild(w)
	return "bash -c " + shellescape.Quote("set -m; "+script) + "; true", func() identity.Process {
		child := started()
		w.T.Cleanup(func() {
			if child.Alive() {
				_ = syscall.Kill(child.PID, syscall.SIGKILL)
			}
		})
		return child
	}
}

func suspended(pid int) bool {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		return strings.Contains(string(stat), ") T ")
	}
	state, _ := exec.Command("ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output()
	return strings.HasPrefix(string(state), "T")
}

// suspendBroker suspends the broker until the test ends.
func suspendBroker(w *rig.World) {
	broker, _ := w.Broker()
	rig.Must(w.T, syscall.Kill(broker.PID, syscall.SIGSTOP))
	w.T.Cleanup(func() { _ = syscall.Kill(broker.PID, syscall.SIGCONT) })
}

func noBrokerRuns(w *rig.World) {
	w.T.Helper()
	_, running := w.Broker()
	rig.Equal(w.T, "a broker runs", running, false)
}

func TestAChildInAnotherProcessGroupIsSuspendedAndEndsWithItsWorker(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		w := rig.New(t)
		script, started := withChildInAnotherGroup(w)
		worker := startWorker(w, script)
		w.Run("api", "send", "web", "job").OK()
		child := started()
		rig.Must(t, worker.Process.Signal(syscall.SIGTSTP))
		w.Until("both are suspended", func() bool { return suspended(child.PID) && suspended(worker.Process.Pid) })
		rig.Must(t, worker.Process.Signal(syscall.SIGCONT))
		w.Until("the child goes on", func() bool { return !suspended(child.PID) })
		rig.Equal(t, "the child runs", child.Alive(), true)
		rig.Must(t, worker.Process.Signal(signal))
		w.Until("the child has ended after "+signal.String(), func() bool { return !child.Alive() })
	}
}

func TestAChildInAnotherProcessGroupEndsWithItsGate(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"3s", "10m"} {
		w := rig.New(t)
		script, started := withChildInAnotherGroup(w)
		w.Configure(fmt.Sprintf("gate_timeout = %q", limit), "[[gates]]", fmt.Sprintf("repo = %q", w.Path("shop")), fmt.Sprintf("task_created = %q", script))
		adding := w.Start("api", "task", "add", "work")
		child := started()
		if limit == "10m" {
			rig.Must(t, adding.Process.Signal(syscall.SIGSTOP))
			w.Signal(syscall.SIGKILL)
		}
		w.Until("the child has ended", func() bool { return !child.Alive() })
	}
}

func TestAJobThatEndsAfterAStopIsRecordedAndTheBrokerStaysStopped(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		worker, send, stop []string
		status             int
		state              envelope.State
	}{
		"a follower":  {[]string{"--follow"}, []string{"send"}, nil, 5, envelope.Delivered},
		"one job":     {[]string{"--wait"}, []string{"send"}, nil, 0, envelope.Delivered},
		"a question":  {[]string{"--follow"}, []string{"ask", "--no-wait"}, nil, 5, envelope.Answered},
		"a hand-over": {[]string{"--wait"}, []string{"ask", "--no-wait"}, []string{"--hand-over"}, 0, envelope.Answered},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			worker := w.Start("web", append([]string{"recv", "--exec", slowJob}, c.worker...)...)
			w.UntilState("web-shell", protocol.Listening)
			w.Run("api", append(c.send, "web", "job")...).OK()
			untilRan(w, "job\n")
			w.Run("api", append([]string{"stop"}, c.stop...)...).OK()
			w.Write("go", "")
			rig.Equal(t, "the exit status", worker.Wait().Status, c.status)
			noBrokerRuns(w)
			rig.Equal(t, "its state", shown(w, "m1").State, c.state)
		})
	}
}

func TestWorkersThatFinishTogetherAfterAStopAllRecordTheirJobs(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	var workers []*rig.Process
	for _, name := range []string{"a", "b", "c"} {
		workers = append(workers, w.Start("web", "recv", "--follow", "--as", name, "--exec", slowJob))
		w.UntilState(name, protocol.Listening)
		w.Run("api", "ask", name, "job", "--no-wait").OK()
	}
	untilRan(w, "job\njob\njob\n")
	w.Run("api", "stop").OK()
	w.Write("go", "")
	for _, worker := range workers {
		rig.Lacks(t, worker.Wait().Fails(protocol.Unreachable), "run again")
	}
	noBrokerRuns(w)
	for _, id := range []string{"m1", "m2", "m3"} {
		rig.Equal(t, id, shown(w, id).State, envelope.Answered)
	}
}

func TestAWorkerUnderAnAgentAlsoLeavesTheBrokerStopped(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	agent := w.Agent(protocol.Claude, "web")
	w.Run("api", "send", "web", "job").OK()
	ended := make(chan rig.Result, 1)
	go func() { ended <- agent.Run("recv", "--exec", slowJob) }()
	untilRan(w, "job\n")
	w.Run("api", "stop").OK()
	w.Write("go", "")
	rig.Equal(t, "errors", (<-ended).Err, "")
	w.Until("no broker runs", func() bool { _, running := w.Broker(); return !running })
	rig.Equal(t, "its state", shown(w, "m1").State, envelope.Delivered)
}

func TestAStopEndsABusyWorkerButNotABrokerThatWasStartedSince(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	worker := startWorker(w, slowJob)
	w.Run("api", "send", "web", "job").OK()
	untilRan(w, "job\n")
	w.Run("api", "stop").OK()
	w.Run("shop", "send", "web", "next").OK()
	w.Write("go", "")
	rig.Contains(t, worker.Wait().Fails(protocol.Unreachable), "the broker was stopped")
	rig.Equal(t, "its state", shown(w, "m1").State, envelope.Delivered)
	rig.Equal(t, "the jobs", w.Read("ran"), "job\n")
	rig.Equal(t, "brokers started", starts(w), 2)
}

func TestAWorkerThatCannotRecordAJobSaysThatItWillRunAgain(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	w.Run("api", "send", "web", "job").OK()
	worker := w.Launch(rig.Cmd{Dir: "web", Args: []string{"recv", "--follow", "--exec", slowJob}, Env: []string{"RELAY_SOCKET=" + w.Home.Socket()}})
	untilRan(w, "job\n")
	w.Run("api", "stop").OK()
	w.Write("go", "")
	rig.Contains(t, worker.Wait().Fails(protocol.Unreachable), "m1 ran, and will run again")
}

func TestAJobThatExitsWithZeroWhenToldToStopIsSaidToRunAgain(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	worker := startWorker(w, `trap 'exit 0' TERM; `+slowJob)
	w.Run("api", "send", "web", "job").OK()
	untilRan(w, "job\n")
	rig.Must(t, worker.Process.Signal(syscall.SIGTERM))
	rig.Contains(t, worker.Wait().Err, "m1 ran, and will run again")
	rig.Equal(t, "its state", shown(w, "m1").State, envelope.Queued)
}

func TestJobsThatOutlastTheTimeLimitAreAllHandled(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	w.Run("api", "send", "web", "3.5").OK()
	w.Run("shop", "send", "web", "0").OK()
	rig.Equal(t, "the output", w.Run("web", "recv", "--timeout", "1", "--exec", `sleep "$(cat)"; echo "$RELAY_ID"`).OK(), "m1\nm2\n")
}

func TestAWorkerObeysSignalsWhileTheBrokerIsSuspended(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	// By the end of the sleep, the worker is asking the broker about its lease.
	worker := startWorker(w, `cat >>../ran; until [ -e ../go ]; do sleep 0.02; done; sleep 7; echo late; sleep 600`)
	w.Run("api", "send", "web", "job").OK()
	untilRan(w, "job\n")
	suspendBroker(w)
	w.Write("go", "")
	worker.UntilPrinted("late")
	// This reader ends well before a request to the broker would give up.
	clock := w.Start("api", "recv", "--timeout", "15s")
	rig.Must(t, worker.Process.Signal(syscall.SIGTSTP))
	w.Until("it is suspended", func() bool { return suspended(worker.Process.Pid) })
	rig.Must(t, worker.Process.Signal(syscall.SIGCONT))
	rig.Must(t, worker.Process.Signal(syscall.SIGTERM))
	rig.Equal(t, "the exit status", worker.Wait().Status, 143)
	rig.Equal(t, "it waited for the broker", clock.Ended(), false)
}
