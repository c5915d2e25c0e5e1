package hosts

import (
	"encoding/json/v2"
	"testing"
)

func TestASubagentsCommandIsStoppedOnlyIfItRunsRecv(t *testing.T) {
	for command, want := range map[string]bool{
		"relayctl recv": true, "cd x && /usr/bin/relayctl --json recv --wait": true, "x=$(relayctl --as api recv)": true,
		"A=b timeout 5 relayctl recv": true, "while relayctl recv; do :; done": true, "true\nrelayctl recv": true,
		"relayctl send web recv": false, "grep 'relayctl recv' README.md": false, `git commit -m "Mend relayctl recv"`: false,
	} {
		input, err := json.Marshal(map[string]string{"command": command})
		if err != nil {
			t.Fatal(err)
		}
		in := HookInput{Event: "PreToolUse", Subagent: "a", Tool: "Bash", ToolInput: input}
		answer, _ := in.SubagentAnswer("mcp__relay__", "Bash")
		if got := answer != nil; got != want {
			t.Errorf("%q is stopped: %t, want %t", command, got, want)
		}
	}
}
