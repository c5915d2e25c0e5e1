package integration

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

const hubJetStream = "jetstream { store_dir: $HUB_STORE }\n"

// hubAccount returns the configuration of a hub whose clients are all in one account with these settings.
func hubAccount(settings string) string {
	return "accounts { A { users: [{user: u, password: p}], " + settings + " } }\nno_auth_user: u\n"
}

func TestEveryKindOfHubLinks(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{
		"cluster name":     hubJetStream + "cluster { name: alone }",
		"leaf node":        hubJetStream + `leafnodes { remotes: [{url: "nats://UPSTREAM"}] }`,
		"max_bytes":        hubJetStream + hubAccount("jetstream { max_bytes_required: true }"),
		"small account":    hubJetStream + hubAccount("jetstream { max_bytes_required: true, max_file: 64MB, disk_max_stream_bytes: 32MB }"),
		"small server":     "jetstream { store_dir: $HUB_STORE, max_file_store: 16MB }\n" + hubAccount("jetstream { max_bytes_required: true }"),
		"handshake_first":  hubJetStream + "tls { cert_file: hub.crt, key_file: hub.key, handshake_first: true }",
		"password with /?": hubJetStream + `authorization { user: me, password: "a/b?c#d,e%f@g" }`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
				upstream := rig.FreeAddress(t)
				hub := rig.NewHub(t, 1, strings.ReplaceAll(config, "UPSTREAM", upstream)).Delay(delay)
				address, flags := hub.URL("nats://"), []string(nil)
				switch name {
				case "leaf node":
					rig.NewHub(t, 1, fmt.Sprintf("server_name: upstream\nleafnodes { listen: %q }", upstream)).Start()
				case "handshake_first":
					writeCertificate(t, hub)
					address, flags = hub.URL("tls://"), []string{"--ca", hub.Path("hub.crt")}
				case "password with /?":
					address = hub.URL("nats://me:" + url.QueryEscape("a/b?c#d,e%f@g") + "@")
				}
				hub.Start()
				a, b := rig.New(t), rig.New(t)
				a.Run("api", append([]string{"link", address, "--machine", "a"}, flags...)...).OK()
				b.Run("web", append([]string{"link", address, "--machine", "b"}, flags...)...).OK()
				b.Run("web", "join").OK()
				b.Run("web", "restart").OK()
				a.Run("api", "send", "web@b", "through").OK()
				rig.Contains(t, b.Run("web", "recv", "--wait").OK(), "| through")
			})
		})
	}
}

func TestAClusterWhoseAccountRequiresMaxBytesLinks(t *testing.T) {
	t.Parallel()
	hub := rig.NewHub(t, 3, hubJetStream+hubAccount("jetstream { max_bytes_required: true, max_file: 100MB }")).Delay(hubDelay).Start()
	m := linked(t, hub, 2)
	m[0].Run("api", "send", "web@b", "through").OK()
	rig.Contains(t, m[1].Run("web", "recv", "--wait").OK(), "| through")
}

func TestAMessageTooLargeForTheHubIsRefusedAlone(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{
		"server":  hubJetStream + "max_payload: 32KB",
		"account": hubJetStream + hubAccount("jetstream: enabled, limits { max_payload: 32KB }"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
				hub := rig.NewHub(t, 1, config).Delay(delay).Start()
				a, b, cable := rig.New(t), rig.New(t), hub.Cable()
				a.Link(cable.URL, "a")
				b.Link(hub.URL("nats://"), "b")
				b.Run("web", "join").OK()
				a.Run("api", "send", "web@b", strings.Repeat("x", 40_000), "--until-read").Fails(protocol.TooLarge)

				// These gather while the hub is away. Any two are too large together, and one is by itself.
				cable.CutAfter(0)
				sizes, ids := []int{20_000, 20_001, 40_000, 20_002, 20_003}, []string(nil)
				for i, size := range sizes {
					sent := a.Run("api", "--as", fmt.Sprint("s", i), "send", "web@b", strings.Repeat("x", size), "--json")
					ids = append(ids, rig.One[client.Message](sent).ID.String())
				}
				cable.Mend()
				var arrived []int
				b.Until("the rest has come", func() bool {
					for _, m := range rig.Lines[client.Message](b.Run("web", "recv", "--json")) {
						arrived = append(arrived, len(m.Text))
					}
					return len(arrived) >= 4
				})
				rig.Equal(t, "what arrived", fmt.Sprint(arrived), "[20000 20001 20002 20003]")
				untilMessage(a, ids[4], envelope.Delivered)
				refused := shown(a, ids[2])
				rig.Equal(t, "the large one", fmt.Sprint(refused.State, " ", refused.Reason), "refused too_large")
				a.Until("doctor is content", func() bool { return a.Run("api", "doctor").Status == 0 })
			})
		})
	}
}

func TestAHubThatIsTooOldIsNamed(t *testing.T) {
	t.Parallel()
	w, cable := rig.New(t), rig.NewHub(t, 1).Start().Cable()
	cable.ClaimVersion("2.9.25")
	rig.Contains(t, w.Run("api", "link", cable.URL, "--machine", "a").Fails(protocol.Unreachable), "2.9.25", "2.10")
	cable.ClaimVersion("2.10.0")
	w.Run("api", "link", cable.URL, "--machine", "a").OK()
	cable.ClaimVersion("2.9.25")
	w.Run("api", "restart").OK()
	w.Until("doctor names it", func() bool { return strings.Contains(w.Run("api", "doctor").Out, "2.9.25") })
}

func TestASecretThatBreaksTheURLIsNamedAndNotShown(t *testing.T) {
	t.Parallel()
	w, address := rig.New(t), rig.FreeAddress(t)
	for _, secret := range []string{"me:sec/ret", "me:sec?ret", "me:sec#ret", "me:sec,ret", "me:sec%ret", "me:sec ret", "sec:12/ret", "sec/ret"} {
		refusal := w.Run("api", "link", "nats://"+secret+"@"+address, "--machine", "a").Fails(protocol.Usage)
		rig.Contains(t, refusal, "password", "%2F")
		rig.Lacks(t, refusal, "sec", "ret")
	}
}

// After such an error, the NATS client does not reconnect by itself.
func TestALinkComesBackAfterAnErrorFromTheHub(t *testing.T) {
	t.Parallel()
	hub := rig.NewHub(t, 1, hubJetStream).Start()
	a, b, cable := rig.New(t), rig.New(t), hub.Cable()
	a.Link(cable.URL, "a")
	b.Link(hub.URL("nats://"), "b")
	b.Run("web", "join").OK()
	a.Run("api", "send", "web@b", "before").OK()
	rig.Contains(t, b.Run("web", "recv", "--wait").OK(), "| before")
	cable.Complain("Maximum Payload Violation")
	b.Run("web", "send", "api-shell@a", "after").OK()
	a.Until("the next message has come", func() bool { return strings.Contains(a.Run("api", "recv").OK(), "| after") })
}
