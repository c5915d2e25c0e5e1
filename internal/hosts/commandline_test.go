package hosts

import (
	"slices"
	"strings"
	"testing"
)

func FuzzCommandLine(f *testing.F) {
	f.Add("-cp x --name=y -n z - exec")
	f.Fuzz(func(t *testing.T, text string) {
		args := strings.Split(text, " ")
		if line := ParseCommandLine(args, "-n", "--name"); line.Command != "" && !slices.Contains(args, line.Command) {
			t.Errorf("the command %q is no argument", line.Command)
		}
		if line := ParseCommandLine(append([]string{"--"}, args...)); line.Command != "" || len(line.Options) > 0 {
			t.Errorf("text after -- was read as %+v", line)
		}
	})
}
