package integration

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/nats-io/nats.go"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// exampleHub runs examples/hub.conf as a cluster, with TLS.
func exampleHub(t *testing.T) *rig.Hub {
	hub := rig.NewHub(t, 3, "include hub.conf")
	writeCertificate(t, hub)
	hub.Write("hub.conf", hub.Read(example(t, "hub.conf")))
	hub.Env = append(hub.Env, "HUB_CERT=hub.crt", "HUB_KEY=hub.key", "ADMIN_PASSWORD=admin-pw", "LAPTOP_PASSWORD=laptop-pw", "DESK_PASSWORD=desk-pw")
	return hub.Start()
}

// writeCertificate makes hub.crt and hub.key from the certificate that Go's own tests use for loopback.
func writeCertificate(t *testing.T, hub *rig.Hub) {
	donor := httptest.NewUnstartedServer(nil)
	donor.StartTLS()
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	rig.Must(t, err)
	hub.Write("hub.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	hub.Write("hub.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

// forgedPacket is mail from one machine for another, in the form that brokers use.
func forgedPacket(t *testing.T, from, to, text string) []byte {
	now := time.Now().UnixNano()
	type mail struct {
		Origin    map[int]int64 `cbor:"1,keyasint"`
		From      string        `cbor:"2,keyasint"`
		Kind      string        `cbor:"3,keyasint"`
		To        string        `cbor:"7,keyasint"`
		Text      string        `cbor:"8,keyasint"`
		Hop       int           `cbor:"9,keyasint"`
		IfPending string        `cbor:"10,keyasint"`
		ExpiresAt int64         `cbor:"14,keyasint"`
	}
	type item struct {
		Serial int64 `cbor:"1,keyasint"`
		Mail   mail  `cbor:"3,keyasint"`
	}
	data, err := cbor.Marshal(struct {
		From  string `cbor:"1,keyasint"`
		To    string `cbor:"2,keyasint"`
		Items []item `cbor:"3,keyasint"`
	}{from, to, []item{{now, mail{map[int]int64{1: now, 2: now}, "raw", "shell", "web-shell", text, 1, "append", now + int64(time.Hour)}}}})
	rig.Must(t, err)
	return data
}

func TestTheExampleHubKeepsEachMachineToItsOwnNameAndMail(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		hub := exampleHub(t).Delay(delay)
		as := func(user string) string { return hub.URL(fmt.Sprintf("tls://%s:%s-pw@", user, user)) }
		laptop, desk, ca := rig.New(t), rig.New(t), "--ca="+hub.Path("hub.crt")
		rig.Contains(t, laptop.Run("api", "link", as("laptop"), "--machine", "laptop").Fails(protocol.Unreachable), "certificate")
		laptop.Until("the streams are made", func() bool { return laptop.Run("api", "link", as("admin"), "--setup", ca).Status == 0 })
		laptop.Link(as("laptop"), "laptop", ca)
		rig.Contains(t, desk.Run("api", "link", as("laptop"), "--machine", "desk", ca).Fails(protocol.Unreachable), "not those of the machine desk")
		desk.Link(as("desk"), "desk", ca)
		desk.Run("web", "join").OK()
		laptop.Run("api", "send", "web@desk", "over TLS").OK()
		rig.Contains(t, desk.Run("web", "recv", "--wait").OK(), "from api-shell@laptop", "over TLS")
		rig.Lacks(t, laptop.Run("api", "doctor").OK()+laptop.Read(laptop.Home.Log()), "laptop-pw")
		laptop.Run("api", "stop").OK()

		// From here on, a raw client has the laptop's credentials.
		denials := make(chan error, 100)
		raw, err := nats.Connect(as("laptop"), nats.RootCAs(hub.Path("hub.crt")), nats.CustomInboxPrefix("_INBOX_laptop"),
			nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { denials <- err }))
		rig.Must(t, err)
		defer raw.Close()
		denied := func(subject string, err error) {
			rig.Must(t, err)
			select {
			case err := <-denials:
				rig.Contains(t, err.Error(), "Permissions Violation", subject)
			case <-time.After(rig.Patience):
				t.Fatalf("%s was allowed", subject)
			}
		}
		for _, subject := range []string{"relay.mail.>", "relay.mail.desk.*", "_INBOX_desk.>", ">"} {
			_, err := raw.SubscribeSync(subject)
			denied(subject, err)
		}
		for _, subject := range []string{
			"relay.mail.desk.third", "relay.state.desk", "$JS.API.CONSUMER.MSG.NEXT.RELAY_MAIL.desk", "$JS.API.STREAM.MSG.GET.RELAY_MAIL", "$JS.API.DIRECT.GET.RELAY_MAIL",
			"$JS.API.CONSUMER.CREATE.RELAY_MAIL.laptop.relay.mail.desk.*", "$JS.API.CONSUMER.CREATE.RELAY_MAIL.laptop", "$JS.API.CONSUMER.DELETE.RELAY_MAIL.desk",
			"$JS.API.STREAM.CREATE.COPY", "$JS.API.STREAM.PURGE.RELAY_MAIL", "$JS.ACK.RELAY_MAIL.desk.1.1.1.1.1",
		} {
			denied(subject, raw.Publish(subject, []byte("{}")))
		}
		request := func(subject string, data []byte) string {
			ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
			defer cancel()
			reply, err := raw.RequestWithContext(ctx, subject, data)
			rig.Must(t, err)
			return string(reply.Data)
		}
		for _, filter := range []string{`"filter_subject":"relay.mail.desk.*"`, `"filter_subjects":["relay.mail.desk.*"]`} {
			config := `{"stream_name":"RELAY_MAIL","config":{"durable_name":"laptop","ack_policy":"explicit",` + filter + `}}`
			rig.Contains(t, request("$JS.API.CONSUMER.CREATE.RELAY_MAIL.laptop.relay.mail.laptop.*", []byte(config)), `"error"`)
		}

		// It claims another name in a packet, and has the hub deliver its own mail to another's subject.
		request("relay.mail.desk.laptop", forgedPacket(t, "third", "desk", "claimed"))
		request("relay.mail.laptop.laptop", forgedPacket(t, "third", "desk", "bounced"))
		for range 3 {
			rig.Must(t, raw.PublishRequest("$JS.API.CONSUMER.MSG.NEXT.RELAY_MAIL.laptop", "relay.mail.desk.third", []byte(`{"batch":10,"expires":1000000000}`)))
		}
		request("$JS.API.STREAM.INFO.RELAY_MACHINES", nil)
		request("relay.mail.desk.laptop", forgedPacket(t, "laptop", "desk", "\x1b[2Jas itself"))
		rig.Contains(t, desk.Run("web", "recv", "--wait").OK(), "from raw@laptop", "  | as itself")
		rig.Equal(t, "mail in another's name", strings.Contains(desk.Run("web", "log").OK(), "@third"), false)
	})
}
