package integration

import (
	"strings"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestPassingRunsWakeNobodyAndAFailureBringsThemAll(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	api := w.Agent(protocol.Claude, "api")
	for range 20 {
		w.Run("web", "run", "--notify", "api", "--wake-on", "failure", "--", "echo", "fine").OK()
	}
	rig.Contains(t, w.Run("shop", "wait", "api").OK(), "is idle")
	w.Run("web", "run", "--notify", "api", "--wake-on", "failure", "--", "sh", "-c", "echo broken; exit 1")
	w.Until("it is rung", func() bool { return api.Rings() > 0 })
	mail := api.Tools().Call("read", "")
	rig.Equal(t, "lines for passes", strings.Count(mail, "  | $ echo fine: "), 20)
	rig.Contains(t, mail, "  | broken")
	rig.Equal(t, "rings", api.Rings(), 1)
}

func TestAClaimBringsTheQuietMailThatMayBearOnTheTask(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	api := w.Agent(protocol.Claude, "api").Tools()
	w.Run("shop", "announce", "use plain sh").OK()
	w.Run("shop", "task", "add", "write the script").OK()
	rig.Contains(t, api.Call("tasks", `"action":"claim"`), "  | write the script", "announcement", "  | use plain sh")
	w.Until("it counts as read", func() bool { return w.Session("api").Unread == 0 })
}

func TestAnAgentsAnnouncementAndQuietNoteComeWithTheNextPrompt(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	api := w.Agent(protocol.Codex, "api").Tools()
	rig.Contains(t, api.Call("send", `"to":"@all","text":"the schema is frozen"`), "m1 to @all", "wakes nobody")
	rig.Contains(t, api.Call("send", `"to":"web","text":"tests passed","wake":false`), "no session yet")
	w.Run("shop", "announce", "--ttl", "1h", "staging is down").OK()
	w.Run("shop", "restart").OK()

	web := w.Agent(protocol.Claude, "web")
	rig.Contains(t, web.Prompt("begin"), "3 unread")
	rig.Contains(t, web.Tools().Call("read", ""), "announcement", "from api (agent in api)", "  | the schema is frozen", "  | tests passed", "  | staging is down")
	w.Until("its reading is noted", func() bool { return strings.Contains(w.Run("shop", "show", "m1").OK(), "read by web") })
	rig.Equal(t, "rings", web.Rings(), 0)

	w.Run("shop", "cancel", "m1").OK()
	rig.Contains(t, w.Run("shop", "show", "m1").OK(), "cancelled", "read by    web")
	w.Run("shop", "restart").OK()
	rig.Equal(t, "the note in web's history", rig.Lines[client.Message](w.Run("shop", "log", "--session", "web", "--json"))[0].Text, "tests passed")
}

func TestRunRefusesAnUnknownChoiceOfWakingAndCanAnnounce(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	r := w.Run("web", "run", "--notify", "api", "--wake-on", "fail", "--", "echo", "started")
	rig.Contains(t, r.Fails(protocol.Usage), "always or failure")
	rig.Equal(t, "the command's output", r.Out, "")

	rig.Equal(t, "complaints", w.Run("web", "run", "--notify", "@all", "--", "true").Err, "")
	rig.Contains(t, w.Run("web", "queues").OK(), "announced")
}
