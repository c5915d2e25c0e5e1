package hosts

import (
	"slices"
	"strings"
	"testing"

	"github.com/relay/relay/identity"
)

func TestACommandLineTellsAOneShotRun(t *testing.T) {
	t.Setenv("CLAUDE_CONFIG_DIR", t.TempDir())
	for command, want := range map[string]bool{
		"claude": false, "claude -p x": true, "claude x --print": true, "claude -cp x": true,
		"claude -- -p": false, "claude --append-system-prompt -p": false, "claude -nprod": false,
		"claude -p --input-format stream-json": false, "claude -p --input-format=stream-json": false, "claude -p --input-format text": true,
		"codex": false, "codex exec x": true, "codex e": true, "codex review": true, "codex -c a=b -mgpt --oss exec": true, "codex exec resume": true,
		"codex -- exec": false, "codex -p exec": false, "codex --cd review": false, "codex resume exec": false, "codex app-server": false,
		"gemini": false, "gemini x": false, "gemini -p x": true, "gemini --prompt=x": true, "gemini -yp x": true,
		"gemini -i -p": false, "gemini -mpro": false, "gemini --acp": false,
	} {
		args := strings.Fields(command)
		host := All()[slices.Index(Names(), args[0])]
		if got := host.program(identity.Process{}, args).Headless; got != want {
			t.Errorf("%s is one-shot: %t, want %t", command, got, want)
		}
	}
}

func FuzzCommandLine(f *testing.F) {
	f.Add("-cp x --name=y -n z - exec")
	f.Fuzz(func(t *testing.T, text string) {
		args := strings.Split(text, " ")
		if line := parseCommandLine(args, "-n", "--name"); line.command != "" && !slices.Contains(args, line.command) {
			t.Errorf("the command %q is no argument", line.command)
		}
		if line := parseCommandLine(append([]string{"--"}, args...)); line.command != "" || len(line.options) > 0 {
			t.Errorf("text after -- was read as %+v", line)
		}
	})
}
