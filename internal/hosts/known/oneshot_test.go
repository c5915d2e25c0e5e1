package known

import (
	"slices"
	"strings"
	"testing"

	"github.com/relay/relay/identity"
)

func TestACommandLineTellsAOneShotRun(t *testing.T) {
	t.Setenv("CLAUDE_CONFIG_DIR", t.TempDir())
	t.Setenv("QWEN_HOME", t.TempDir())
	for command, want := range map[string]bool{
		"claude": false, "claude -p x": true, "claude x --print": true, "claude -cp x": true,
		"claude -- -p": false, "claude --append-system-prompt -p": false, "claude -nprod": false,
		"claude -p --input-format stream-json": false, "claude -p --input-format=stream-json": false, "claude -p --input-format text": true,
		"codex": false, "codex exec x": true, "codex e": true, "codex review": true, "codex -c a=b -mgpt --oss exec": true, "codex exec resume": true,
		"codex -- exec": false, "codex -p exec": false, "codex --cd review": false, "codex resume exec": false, "codex app-server": false,
		"gemini": false, "gemini x": false, "gemini -p x": true, "gemini --prompt=x": true, "gemini -yp x": true,
		"gemini -i -p": false, "gemini -mpro": false, "gemini --acp": false,
		"qwen": false, "qwen /bin/qwen": false, "qwen /bin/qwen x": true, "qwen -p x": true, "qwen -i x": false, "qwen -m x": false,
		"qwen --acp": false, "qwen -p x --input-format stream-json": false,
		"copilot": false, "copilot -p x": true, "copilot -sp x": true, "copilot -i -p": false, "copilot --acp": false,
	} {
		args := strings.Fields(command)
		host := All()[slices.Index(Names(), args[0])]
		if got := host.OneShot(identity.Process{}, args[1:]); got != want {
			t.Errorf("%s is one-shot: %t, want %t", command, got, want)
		}
	}
}
