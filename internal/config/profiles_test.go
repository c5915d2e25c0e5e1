package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func load(t *testing.T, text string) (Settings, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path, nil)
}

const tester = `max_hops = 5
[[gates]]
repo = "/src/shop"
[helpers.Tester]
host = "claude"
args = ["--mode", "a b"]
setup = "npm ci"
[helpers.Tester.env]
http_proxy = "lower"
HTTP_PROXY = "upper"
`

func TestAProfileKeepsItsCaseHoweverTheFileWasSaved(t *testing.T) {
	for _, text := range []string{tester, "\ufeff" + strings.ReplaceAll(tester, "\n", "\r\n")} {
		s, err := load(t, text)
		p := s.Profiles["Tester"]
		const want = `arguments ["--mode" "a b"]; variables HTTP_PROXY, http_proxy; set-up command "npm ci"`
		if err != nil || p.Grants() != want || p.Env["http_proxy"] != "lower" || s.MaxHops != 5 {
			t.Errorf("got %+v, %v", p, err)
		}
	}
}

func TestAnyChangeOfAProfileChangesItsDigest(t *testing.T) {
	before, _ := load(t, tester)
	for old, changed := range map[string]string{"claude": "codex", `"a b"`: `"a", "b"`, "npm ci": "npm i", "lower": "other"} {
		after, err := load(t, strings.Replace(tester, old, changed, 1))
		if err != nil || after.Profiles["Tester"].Digest() == before.Profiles["Tester"].Digest() {
			t.Errorf("%s goes unnoticed: %v", changed, err)
		}
	}
}

func TestABadProfileIsNamedWithItsCause(t *testing.T) {
	const head = "[helpers.x]\nhost = 'claude'\n"
	for text, want := range map[string]string{
		"[helpers.x]\n":                  "[helpers.x] needs a host",
		"helpers = 3":                    "line 1: each [helpers.NAME]",
		"[helpers]\nhost = 'claude'":     "line 2: each [helpers.NAME]",
		head + "arg = ['a']":             `unknown key "helpers.x.arg"`,
		head + "args = '--one --two'":    "line 3: each [helpers.NAME]",
		head + "env = { PORT = 80 }":     "line 3: each [helpers.NAME]",
		head + "env = { 'A B' = 'c' }":   "cannot name a variable",
		head + "env.RELAY_HOME = '/tmp'": "relay sets its own",
		head + `args = ["a\u0000"]`:      "NUL",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestACommandOfSeveralLinesHasNoCarriageReturns(t *testing.T) {
	const command = "'''\r\nnpm ci\r\nmake\r\n'''\r\n"
	s, err := load(t, "notify_command = "+command+"[helpers.a]\r\nhost = 'claude'\r\nsetup = "+command)
	if setup := s.Profiles["a"].Setup; err != nil || setup != "npm ci\nmake\n" || s.NotifyCommand != setup {
		t.Errorf("got %q and %q, %v", setup, s.NotifyCommand, err)
	}
}
