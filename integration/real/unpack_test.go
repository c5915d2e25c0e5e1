//go:build agents

package real

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/relay/relay/integration/rig"
)

// unpacking is what a program does at its first start in a home: it copies itself there.
// That takes longer than many a test, so it is done once, and each test sees the result read-only.
type unpacking struct {
	// command makes the program unpack itself into folder, which is below the home.
	command []string
	folder  string

	once sync.Once
	dir  string
	err  error
}

// mount returns the arguments that put the unpacked program into a jail.
func (u *unpacking) mount() ([]string, error) {
	home := filepath.Join(innerWorld, "home")
	inner := filepath.Join(home, u.folder)
	u.once.Do(func() {
		if u.dir, u.err = os.MkdirTemp(rig.Bin, "unpacked"); u.err != nil { // It is removed with relay's programs.
			return
		}
		line := []string{"--bind", u.dir, inner, "--setenv", "HOME", home, "--setenv", "PATH", innerModules + "/.bin:" + innerPath}
		if out, err := jailed(jail, slices.Concat(line, u.command)...).CombinedOutput(); err != nil {
			u.err = fmt.Errorf("unpacking with %q: %w: %s", u.command, err, out)
		}
	})
	return []string{"--ro-bind", u.dir, inner}, u.err
}
