package pi

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestAShortOptionIsOneWord(t *testing.T) {
	for args, want := range map[string]string{"-np": "", "-p": "-p", "-ne": "--no-extensions", "--name -p": "", "--mode rpc": "--mode"} {
		if got := Host.Helper.UnwakeableOption(strings.Fields(args)); got != want {
			t.Errorf("%s has the option %q, want %q", args, got, want)
		}
	}
}

func TestTheModelIsAnArgumentOfItsOwn(t *testing.T) {
	if got := Host.Helper.ModelArguments("a/b"); !slices.Equal(got, []string{"--model", "a/b"}) {
		t.Errorf("the arguments are %q", got)
	}
}

func TestSettingsThatHideTheServerAreNamed(t *testing.T) {
	for file, text := range map[string]string{
		"settings.json": `{"extensions":["-builtin:mcp"]}`,
		"mcp.json":      `{"mcpServers":{"relay":{"enabled":false}}}`,
	} {
		t.Setenv(folder.Variable, t.TempDir())
		if got := turnedOff(); got != "" {
			t.Errorf("with no settings, %s is named", got)
		}
		if err := os.WriteFile(folder.Path(file), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := turnedOff(); !strings.Contains(got, file) {
			t.Errorf("with %s, %q is named", text, got)
		}
	}
}
