package integration

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
)

// wire is a connection that speaks the NATS protocol by hand.
type wire struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
	name string
}

func dialWire(t *testing.T, w *rig.World, connect string) *wire {
	t.Helper()
	conn, err := net.Dial("unix", w.Home.Socket())
	rig.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	rig.Must(t, conn.SetDeadline(time.Now().Add(rig.Patience)))
	x := &wire{t: t, conn: conn, in: bufio.NewReader(conn)}
	rig.Contains(t, x.line(), "INFO")
	x.write("CONNECT %s\r\n", connect)
	return x
}

func openWire(t *testing.T, w *rig.World, name string) *wire {
	t.Helper()
	x := dialWire(t, w, fmt.Sprintf(`{"name":%q,"verbose":false}`, name))
	x.name = name
	x.write("SUB _INBOX.%s.> 1\r\nPING\r\n", name)
	rig.Equal(t, "greeting", x.line(), "PONG")
	return x
}

func (x *wire) write(format string, args ...any) { _, _ = fmt.Fprintf(x.conn, format, args...) }

func (x *wire) line() string {
	line, _ := x.in.ReadString('\n')
	return strings.TrimSpace(line)
}

func (x *wire) publish(subject, body string) {
	x.write("PUB %s _INBOX.%s.1 %d\r\n%s\r\n", subject, x.name, len(body), body)
}

// request returns the answer's body, or the server's error.
func (x *wire) request(subject, body string) string {
	x.publish(subject, body)
	if line := x.line(); !strings.HasPrefix(line, "MSG") {
		return line
	}
	return x.line()
}

func TestBadRequestsGetClearErrorsAndLoseNothing(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	w.Run("api", "send", "web", "safe").OK()
	x := openWire(t, w, "script")
	send := func(fields string) string { return `{"caller":{"as":"raw"},"to":"shop/web",` + fields + `}` }
	for _, c := range []struct{ subject, body, want string }{
		{"relay.v1.send", `{"to":`, `"code":"usage"`},
		{"relay.v1.send", `[1]`, `"code":"usage"`},
		{"relay.v1.send", send(`"text":7`), `"code":"usage"`},
		{"relay.v1.teleport", `{}`, `no operation \"teleport\"`},
		{"relay.v2.send", `{}`, `"code":"version_mismatch"`},
		{"relay.v1.send", send(`"text":"caf` + "\xe9" + `"`), `"code":"not_text"`},
		{"relay.v1.send", send(`"text":"\ud800"`), `"code":"not_text"`},
		{"relay.v1.send", send(`"text":"a\u0000"`), `"code":"not_text"`},
		{"relay.v1.send", send(`"text":"` + strings.Repeat("x", 1<<20) + `"`), `"code":"too_large"`},
		{"relay.v1.send", send(`"text":"x","ttl_ms":-1`), `"code":"usage"`},
		{"relay.v1.send", `{"to":"shop/web","text":"x"}`, `"code":"unidentified"`},
		{"relay.v1.show", ``, `"code":"usage"`},
	} {
		rig.Contains(t, x.request(c.subject, c.body), c.want)
	}
	x.write("PUB relay.v1.send _INBOX.script.1 99999999\r\n")
	rig.Contains(t, x.line(), "Maximum Payload")
	garbage := openWire(t, w, "garbage")
	garbage.write("a secret text, in the wrong protocol\r\n")
	rig.Contains(t, garbage.line(), "-ERR")

	rig.Equal(t, "mail", rig.One[client.Message](w.Run("web", "recv", "--json")).Text, "safe")
	rig.Equal(t, "brokers started", starts(w), 1)
	rig.Lacks(t, w.Read(w.Home.Log()), "secret")
}

func TestARawClientCannotForgeASender(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	x := openWire(t, w, "forger")
	rig.Contains(t, x.request("relay.v1.send", `{"caller":{"as":"raw"},"from":"api","to":"shop/web","text":"x"}`), `unknown field \"from\"`)

	// The stamp of another connection cannot be written, with or without asking for headers.
	header, body := "NATS/1.0\r\nNats-Request-Info: {\"id\":1}\n\n\r\n\r\n", `{"caller":{"as":"raw"},"to":"shop/web","text":"x"}`
	for _, c := range []*wire{x, dialWire(t, w, `{"name":"headed","verbose":false,"headers":true}`)} {
		c.write("HPUB relay.v1.send _INBOX.forger.1 %d %d\r\n%s%s\r\n", len(header), len(header)+len(body), header, body)
		rest, _ := io.ReadAll(c.in)
		rig.Lacks(t, string(rest), "result")
	}
	rig.Equal(t, "mail", w.Run("web", "recv").OK(), "")
}

func TestARawClientCanNeitherOverhearNorReachJetStream(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	victim, spy := openWire(t, w, "victim"), openWire(t, w, "spy")
	for _, subject := range []string{">", "relay.>", "_INBOX.>", "_INBOX.*.1", "_INBOX.victim.>", "journal", "$JS.>", "$SYS.>", "_R_.>"} {
		spy.write("SUB %s 9\r\n", subject)
		rig.Contains(t, spy.line(), "Permissions Violation")
	}
	for _, subject := range []string{"$JS.API.STREAM.PURGE.JOURNAL", "$JS.API.INFO", "journal", "$SYS.REQ.SERVER.PING", "_INBOX.victim.1"} {
		rig.Contains(t, spy.request(subject, "{}"), "Permissions Violation")
	}
	for _, name := range []string{"victim", "*", ">", "a.b", "a b", ""} {
		rig.Contains(t, dialWire(t, w, fmt.Sprintf(`{"name":%q,"verbose":false}`, name)).line(), "Authorization Violation")
	}
	// An answer aimed at the journal stays in the clients' account, where there is none.
	spy.write("PUB relay.v1.info journal 0\r\n\r\n")
	rig.Contains(t, victim.request("relay.v1.send", `{"caller":{"as":"victim"},"to":"shop/web","text":"private"}`), `"result"`)
	spy.write("PING\r\n")
	rig.Equal(t, "what the spy heard", spy.line(), "PONG")
	w.Signal(syscall.SIGKILL)
	after := w.Run("web", "recv")
	rig.Contains(t, after.OK(), "private")
	rig.Equal(t, "warnings", after.Err, "")
}
