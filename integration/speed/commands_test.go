package speed

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func drain(w *rig.World, c *client.Client) {
	rig.Must(w.T, c.Read(w.T.Context(), client.RecvOptions{}, func(client.Message) error { return nil }))
}

func command(w *rig.World, dir string, args ...string) func() time.Duration {
	return func() time.Duration { return process(w, rig.Cmd{Dir: dir, Args: args}) }
}

func BenchmarkCommands(b *testing.B) {
	w := world(b)
	e, reader, sender := emptyProgram(w), w.Client("web", ""), w.Client("api", "")
	drain(w, reader)
	w.Write("large.txt", large)
	for _, c := range []struct {
		size, text, target string
		args               []string
	}{{"100 B", small, "3.2 E", []string{small}}, {"64 KiB", large, "", []string{"--file", "../large.txt"}}} {
		e.measure("`relayctl send`, "+c.size, c.target, 500, func() time.Duration {
			defer drain(w, reader)
			return command(w, "api", append([]string{"send", "web"}, c.args...)...)()
		})
		e.measure("`relayctl recv`, "+c.size, "", 300, func() time.Duration {
			_, err := sender.Send(b.Context(), "web", c.text)
			rig.Must(b, err)
			return command(w, "web", "recv")()
		})
	}
	e.measure("empty `relayctl recv`", "2.9 E", 500, command(w, "web", "recv"))
	rig.Must(b, rig.Build(false, "integration/speed/bare"))
	e.measure("the same request from a program that has only the NATS client", "", 500, func() time.Duration {
		return process(w, rig.Cmd{Program: filepath.Join(rig.Bin, "bare"), Args: []string{w.Home.Socket(), w.Path("web")}})
	})

	var id client.ID
	queued := func(then func() time.Duration) func() time.Duration {
		return func() time.Duration {
			defer drain(w, sender)
			defer drain(w, reader)
			receipt, err := sender.Send(b.Context(), "web", small, client.NewChain())
			rig.Must(b, err)
			id = receipt.ID
			return then()
		}
	}
	e.measure("`relayctl post`, joining an unread message", "", 200, queued(command(w, "api", "post", "web", small)))
	e.measure("`relayctl reply`", "", 200, queued(func() time.Duration { return command(w, "web", "reply", id.String(), small)() }))
	e.measure("`relayctl cancel`", "", 200, queued(func() time.Duration { return command(w, "api", "cancel", id.String())() }))
	ctx, stop := context.WithCancel(b.Context())
	worker := w.Client("web", "worker")
	go func() {
		_ = worker.Read(ctx, client.RecvOptions{Follow: true}, func(m client.Message) error {
			_, err := worker.Reply(ctx, m.ID, small)
			return err
		})
	}()
	e.measure("`relayctl ask`, answered at once", "", 200, command(w, "shop", "ask", "worker", small))
	stop()

	printed, output, err := os.Pipe()
	rig.Must(b, err)
	follower := w.Launch(rig.Cmd{Dir: "web", Args: []string{"recv", "--follow", "--json"}, Stdout: output})
	w.UntilState("web-shell", protocol.Listening)
	lines := bufio.NewReader(printed)
	e.measure("starting `send` until a waiting reader prints", "4 E", 500, func() time.Duration {
		cmd := w.Command(rig.Cmd{Dir: "api", Args: []string{"send", "web", "--new-chain", small}})
		defer func() { rig.Must(b, cmd.Wait()) }()
		return timed(func() {
			rig.Must(b, cmd.Start())
			_, err := lines.ReadString('\n')
			rig.Must(b, err)
		})
	})
	follower.Kill()

	e.measure("first command with no broker running", "30 E", 40, func() time.Duration {
		w.Run("api", "stop").OK()
		return command(w, "web", "recv")()
	})
}

func BenchmarkIdle(b *testing.B) {
	w := world(b)
	for i := range 20 {
		name := fmt.Sprint("s", i)
		w.Start("api", "recv", "--follow", "--as", name)
		w.UntilState(name, protocol.Listening)
		w.Run("web", "send", name, small).OK()
	}
	broker, _ := w.Broker()
	settle()
	before := cpu(w, broker.PID)
	spent := timed(settle)
	row("idle broker with 20 sessions attached, private memory", fmt.Sprintf("%.1f MiB", privateMemory(w, broker.PID)),
		fmt.Sprintf("%.2f%% of a core", 100*float64(cpu(w, broker.PID)-before)/float64(spent)), "32 MiB, 0.3%")
}
