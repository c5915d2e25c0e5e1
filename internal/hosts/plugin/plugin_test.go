package plugin

import (
	"bufio"
	"encoding/json/v2"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/relay/relay/internal/hosts/setup"
)

func TestAPathStaysTextInThePlugin(t *testing.T) {
	p := &setup.Plan{Server: []string{"/a\"];\n`${b}`\\\u2028%s/relay", "mcp"}, Hook: []string{"/relayctl"}}
	Install(p, filepath.Join(t.TempDir(), "relay.js"), "")
	if p.Err != nil || len(p.Changes) != 1 {
		t.Fatalf("the plan is %+v", p)
	}
	line := strings.Split(p.Changes[0].After, "\n")[1]
	var got constants
	err := json.Unmarshal([]byte(strings.TrimSuffix(strings.TrimPrefix(line, "const relay = "), ";")), &got)
	if err != nil || !slices.Equal(got.Server, p.Server) || strings.Contains(line, "\u2028") {
		t.Errorf("the plugin has %s (%v)", line, err)
	}
}

func TestAFileOfTheUsersIsNeitherReplacedNorRemoved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "relay.js")
	if err := os.WriteFile(path, []byte("// mine\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, removing := range []bool{false, true} {
		p := &setup.Plan{Removing: removing}
		Install(p, path, "")
		if len(p.Changes) > 0 || (p.Err == nil) != removing {
			t.Errorf("the plan is %+v", p)
		}
	}
}

func TestARingFailsUnlessThePluginSaysThatItWasTaken(t *testing.T) {
	for answer, want := range map[string]string{"{}\n": "", `{"failure":"no\nconversation"}`: "conversation", "": "did not answer"} {
		ours, theirs := net.Pipe()
		go func() {
			_, _ = bufio.NewReader(theirs).ReadString('\n')
			_, _ = io.WriteString(theirs, answer)
			_ = theirs.Close()
		}()
		err := Ring{Doorbell: "ring"}.Send(ours)
		_ = ours.Close()
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n")) {
			t.Errorf("the answer %q gives %v", answer, err)
		}
	}
}
