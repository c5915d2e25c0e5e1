package hosts

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

// StartRinger starts a process that calls RunRinger. A hook does so inside a container, where the broker can
// neither see the agent nor reach its inbox. Once the hook exits, the ringer is no descendant of the agent.
func (h *Host) StartRinger(socket string, req hostevent.Request, conversation string) error {
	program, found := h.Find(identity.Ancestry(os.Getpid()), req.PID, true)
	self, err := os.Executable()
	if !found || err != nil {
		return err
	}
	if !program.Inbox {
		req.Inbox = ""
	}
	cmd := exec.Command(self, "ringer", "--", string(h.Name), strconv.Itoa(program.Process.PID), req.Inbox, conversation)
	// It has none of the agent's tokens, so the host's gate applies to it as to the broker.
	cmd.Env = []string{"HOME=" + os.Getenv("HOME"), "RELAY_SOCKET=" + socket}
	if dir := os.Getenv(h.Folder.Variable); dir != "" {
		cmd.Env = append(cmd.Env, h.Folder.Variable+"="+dir)
	}
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

// RunRinger rings an agent in a container for the broker, until the agent ends or a newer ringer takes over.
func (h *Host) RunRinger(ctx context.Context, c *client.Client, t Target) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		h.watchAgent(ctx, c, t)
	}()
	req := hostevent.BellRequest{Host: h.Name, Ringer: time.Now().UnixNano(), CanRing: t.Inbox != ""}
	for {
		bell, err := c.AwaitBell(ctx, req)
		if err != nil {
			return
		}
		req.Rang, req.Failure = bell.Serial, ""
		if err := h.Ring(ctx, t, Doorbell(bell.Unread, bell.Serial)); err != nil {
			req.Failure = err.Error()
		}
	}
}

// watchAgent returns when the agent has ended. Meanwhile it reports what fires no hook, once it has seen it twice.
func (h *Host) watchAgent(ctx context.Context, c *client.Client, t Target) {
	var before, reported protocol.SessionState
	for tick := time.Tick(500 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		now := h.Observe(t, "")
		if now == protocol.Offline {
			return
		}
		if now != before {
			reported = ""
		} else if now != reported {
			limited, cancel := context.WithTimeout(ctx, time.Second)
			_, err := client.Do(limited, c, hostevent.Op, hostevent.Request{Host: h.Name, Event: hostevent.Leading(now)})
			if !errors.Is(err, protocol.Timeout) {
				reported = now
			}
			cancel()
		}
		before = now
	}
}
