package hub

import (
	"net/url"
	"strings"
	"testing"

	"github.com/relay/relay/protocol/linking"
)

func shown(list string) string { return Settings{Hub: linking.Hub{URL: list}}.Shown() }

func FuzzAPasswordIsNeverTakenForAHost(f *testing.F) {
	for _, password := range []string{"plain", "a/b", "12/b", "12,b", "a?b", "a#b", "a%b", "a@b", "a b"} {
		f.Add(password)
	}
	f.Fuzz(func(t *testing.T, password string) {
		const want = "tls://hub:4222"
		escaped := url.URL{Scheme: "tls", User: url.UserPassword("me", password), Host: "hub:4222"}
		if got := shown(strings.ReplaceAll(escaped.String(), ",", "%2C")); got != want {
			t.Fatalf("escaped, it is shown as %q", got)
		}
		// With a scheme in it, the text may truly be a list of two URLs.
		if got := shown("tls://me:" + password + "@hub:4222"); got != "" && got != want && !strings.Contains(password, "://") {
			t.Fatalf("as it is, it is shown as %q", got)
		}
	})
}
