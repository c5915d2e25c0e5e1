package cli

import (
	"testing"

	"github.com/relay/relay/internal/cli/console"
)

func TestEachCommandIsBuiltAloneUnderItsOwnName(t *testing.T) {
	for _, c := range Command().Commands() {
		built := newRoot(console.New(nil, nil, nil), c.Name()).Commands()
		if len(built) != 1 || built[0].Name() != c.Name() {
			t.Errorf("asking for %s built %d commands, the first of them %s", c.Name(), len(built), built[0].Name())
		}
	}
}
