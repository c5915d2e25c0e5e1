package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestAStartedBrokerShedsTheLimitsOfItsStarter(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	const hobbled = `ulimit -S -f 100; ulimit -S -n 50; ulimit -S -t 1000; ulimit -S -v 100000000; umask 277; trap "" TSTP TTOU HUP; exec nice -n 7 relayctl join`
	w.Exec(rig.Cmd{Dir: "web", Program: "sh", Args: []string{"-c", hobbled}}).OK()
	for i := range 5 {
		w.Run("api", "send", "web", strings.Repeat("x", 60<<10), "--as", fmt.Sprint("s", i)).OK()
	}
	broker, _ := w.Broker()
	about := func(file string) string {
		return regexp.MustCompile(`[ \t]+`).ReplaceAllString(w.Read(fmt.Sprintf("/proc/%d/%s", broker.PID, file)), " ")
	}
	rig.Contains(t, about("limits"), "file size unlimited", "cpu time unlimited", "address space unlimited")
	rig.Contains(t, about("status"), "Umask: 0022", "SigIgn: 0000000000000000")

	// Only a privileged process can raise its priority again.
	report := w.Run("api", "doctor").OK()
	if nice := strings.Fields(about("stat"))[18]; nice == "0" {
		rig.Lacks(t, report, "inherited")
	} else {
		rig.Contains(t, report, "a low priority (nice "+nice+")")
	}
}

func TestALimitThatTheBrokerKeepsIsNamed(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Launch(rig.Cmd{Program: "sh", Args: []string{"-c", "ulimit -f 400; ulimit -t 1000; exec relay"}})
	w.Until("it serves", func() bool { _, ok := w.Broker(); return ok })
	w.Run("web", "join").OK()
	var r rig.Result
	for i := 0; r.Status == 0 && i < 20; i++ {
		r = w.Run("api", "send", "web", strings.Repeat("x", 60<<10), "--as", fmt.Sprint("s", i))
	}
	rig.Contains(t, r.Fails(protocol.Storage), "(ulimit -f)", "relayctl restart")
	rig.Lacks(t, r.Err, "/proc/")
	rig.Contains(t, w.Run("api", "doctor").Out, "(ulimit -f)", "1000 s of processor time (ulimit -t)")
	w.Run("api", "restart").OK()
	rig.Lacks(t, w.Run("api", "doctor").OK(), "ulimit")
	rig.Contains(t, w.Run("web", "recv").OK(), "from s0")
}
