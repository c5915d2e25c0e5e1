package install

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/setup"
	"github.com/relay/relay/internal/version"
	"github.com/relay/relay/protocol"
)

// commands returns the commands with which a host is to run relay's MCP server and its hook.
func commands(h *hosts.Host, relayHome home.Home) (server, hook []string, err error) {
	found, err := findPrograms()
	if err != nil {
		return nil, nil, err
	}
	// Agents strip the variables, so a broker that is not the default one goes into the arguments.
	var broker []string
	if socket := os.Getenv("RELAY_SOCKET"); socket != "" {
		socket, _ = filepath.Abs(socket)
		broker = []string{"--socket", socket}
	} else if standard, _ := home.Find(home.Default); relayHome != standard {
		broker = []string{"--home", string(relayHome)}
	}
	server = append([]string{found.relay, "mcp", "--host", string(h.Name)}, broker...)
	hook = append([]string{found.relayctl, "hook", string(h.Name)}, broker...)
	for _, word := range slices.Concat(server, hook) {
		if !utf8.ValidString(word) || h.Expands != "" && strings.Contains(word, h.Expands) {
			return nil, nil, protocol.Errorf(protocol.Usage, "%s would misread the path %s in its settings", h.Title, word).
				Hintf(`move it to a path in UTF-8 that has no "%s"`, cmp.Or(h.Expands, "$"))
		}
	}
	return server, hook, nil
}

// programs has the paths by which the hosts are to run relay.
type programs struct{ relay, relayctl string }

// findPrograms looks once, because it may have to run a shim.
var findPrograms = sync.OnceValues(func() (programs, error) {
	self, err := os.Executable()
	if err != nil {
		return programs{}, err
	}
	relay, err := home.Program("")
	if err != nil {
		return programs{}, err
	}
	return programs{relay: stablePath(relay), relayctl: stablePath(self)}, nil
})

// stablePath prefers a link or a shim on PATH, which outlasts an upgrade by a package or version manager.
// It looks along the whole of PATH, because a shim may put the program's own folder first.
func stablePath(program string) string {
	var inLinkedFolder string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		candidate, err := exec.LookPath(filepath.Join(dir, filepath.Base(program)))
		if err != nil || !filepath.IsAbs(candidate) {
			continue
		}
		_, notLink := os.Readlink(candidate)
		same := setup.SameFile(candidate, program)
		if same && notLink == nil || !same && isShim(candidate) {
			return candidate
		}
		if same {
			inLinkedFolder = cmp.Or(inLinkedFolder, candidate)
		}
	}
	return cmp.Or(inLinkedFolder, program)
}

// shimTimeout bounds the run that tries a shim.
const shimTimeout = 5 * time.Second

// isShim reports whether a file is a script, or a link to a program of another name, that runs this version of relay.
func isShim(path string) bool {
	target, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.Base(target) == filepath.Base(path) && !isScript(target) {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), shimTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "--version")
	cmd.Dir, cmd.WaitDelay = "/", time.Second // A hook runs in any folder, so a version that one project has chosen is of no use.
	output, err := cmd.Output()
	return err == nil && slices.Contains(strings.Fields(string(output)), version.Version)
}

func isScript(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	start, _ := io.ReadAll(io.LimitReader(f, 2))
	return bytes.Equal(start, []byte("#!"))
}
