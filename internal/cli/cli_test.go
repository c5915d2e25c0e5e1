package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/relay/relay/internal/cli/console"
)

func TestEachCommandIsBuiltAloneUnderItsOwnName(t *testing.T) {
	for _, c := range commands {
		built := newRoot(console.New(nil, nil, nil), c.name).Commands()
		if len(built) != 2 || built[0].Name() != c.name || built[1].Name() != "help" {
			t.Errorf("asking for %s built %d commands, the first of them %s", c.name, len(built), built[0].Name())
		}
	}
}

func printed(t *testing.T, args ...string) string {
	var out strings.Builder
	if status := Main(args, nil, &out, &out); status != 0 {
		t.Fatalf("%v: exit status %d: %s", args, status, &out)
	}
	return out.String()
}

func TestTheFirstScreenFitsATerminalAndNamesRealCommands(t *testing.T) {
	for _, args := range [][]string{{}, {"--help"}, {"help"}} {
		text := printed(t, args...)
		lines := strings.Split(text, "\n") // The last is the shell's prompt.
		if len(lines) > 24 || slices.ContainsFunc(lines, func(line string) bool { return len(line) > 80 }) || !strings.Contains(text, "relayctl help --all") {
			t.Errorf("%v printed:\n%s", args, text)
		}
	}
	for _, d := range daily {
		if !slices.ContainsFunc(commands, func(c command) bool { return c.name == d.name }) {
			t.Errorf("%s is no command", d.name)
		}
	}
}

func TestEveryCommandIsInTheWholeHelpAndIsCompleted(t *testing.T) {
	for _, args := range [][]string{{"help", "--all"}, {"--help", "--all"}, {"__complete", ""}} {
		text := "\n" + strings.NewReplacer("\n  ", "\n", "\t", " ").Replace(printed(t, args...))
		for _, c := range Command().Commands() {
			if c.IsAvailableCommand() && !strings.Contains(text, "\n"+c.Name()+" ") {
				t.Errorf("%v lacks %s", args, c.Name())
			}
		}
	}
}

func TestTheHelpShowsASwitchByItsNameAlone(t *testing.T) {
	var out strings.Builder
	Main([]string{"send", "--help"}, nil, &out, &out)
	if help := out.String(); !strings.Contains(help, "--no-wake  ") || !strings.Contains(help, "-f, --file PATH  ") || strings.Contains(help, "true|false") {
		t.Fatal(help)
	}
}
