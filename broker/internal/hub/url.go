package hub

import (
	"net"
	"net/url"
	"strings"

	"github.com/relay/relay/protocol"
)

func loopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// servers returns the URLs in a list without their secrets, and whether they ask for TLS.
func servers(list string) (shown []string, secure bool, err error) {
	if hasUnescapedSecret(list) {
		return nil, false, protocol.Errorf(protocol.Usage, "the user, password or token in the hub's URL has a character that a URL cannot hold there").
			Hintf(`percent-encode it: "/" is %%2F, "?" is %%3F, "#" is %%23, "," is %%2C, "%%" is %%25 and a space is %%20`)
	}
	for text := range strings.SplitSeq(list, ",") {
		u, err := url.Parse(strings.TrimSpace(text))
		switch {
		case err != nil || u.Hostname() == "" || u.Scheme != "nats" && u.Scheme != "tls":
			return nil, false, protocol.Errorf(protocol.Usage, "the hub's URL is not valid").Hintf("write it as tls://HOST:4222, or on this machine nats://127.0.0.1:4222")
		case u.Scheme == "nats" && !loopback(u.Hostname()):
			return nil, false, protocol.Errorf(protocol.Usage, "%s is not on this machine, so the link needs TLS", u.Hostname()).Hintf("write the URL as tls://%s", u.Host)
		}
		shown, secure = append(shown, u.Scheme+"://"+u.Host), secure || u.Scheme == "tls"
	}
	return shown, secure, nil
}

// hasUnescapedSecret reports whether something before an "@" would not be read as a user and a
// password. Part of it might then be taken for a host, and be shown or looked up.
func hasUnescapedSecret(list string) bool {
	for i, text := range strings.Split(list, ",") {
		at := strings.LastIndex(text, "@")
		if at < 0 {
			continue
		}
		_, secret, hasScheme := strings.Cut(text[:at], "://")
		if !hasScheme && i > 0 { // A comma has cut the secret in two.
			return true
		}
		if _, err := url.Parse("nats://" + secret + "@host"); err != nil || strings.ContainsAny(secret, "/?#") {
			return true
		}
	}
	return false
}

// Shown returns the hub's URL without its secrets.
func (s Settings) Shown() string {
	shown, _, _ := servers(s.URL)
	return strings.Join(shown, ",")
}
