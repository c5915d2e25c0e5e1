//go:build tools

package integration

import (
	"os"
	"strings"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
)

// shellBlock returns the first block of shell in a page of the manual.
func shellBlock(t *testing.T, page string) string {
	text, err := os.ReadFile("../docs/" + page)
	rig.Must(t, err)
	_, rest, _ := strings.Cut(string(text), "```sh\n")
	block, _, _ := strings.Cut(rest, "```")
	return block
}

func TestWithSocatTheManualsExampleSends(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	out := w.Exec(rig.Cmd{Dir: "api", Program: "sh", Args: []string{"-ec", shellBlock(t, "protocol.md")}}).OK()
	rig.Contains(t, out, `{"result":{"id":"m1","from":"script"`)
	got := rig.One[client.Message](w.Run("web", "recv", "--as", "builder", "--json"))
	rig.Equal(t, "the message", got.From+": "+got.Text, "script: hello from socat")
}
