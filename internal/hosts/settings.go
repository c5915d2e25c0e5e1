package hosts

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/relay/relay/identity"
)

// Folder is where a host keeps the user's settings.
type Folder struct {
	// Variable, if the host has one, is the environment variable that overrides Default.
	Variable string
	// Below is the folder's path below the value of Variable, if that names a folder further up.
	Below string
	// Tilde is set if the host takes a "~" at the start of that value for the user's home.
	Tilde bool
	// Default is relative to the user's home.
	Default string
}

// Path returns the path of the folder, or of a file in it.
func (f Folder) Path(names ...string) string { return f.path(os.Getenv, names) }

// PathOf is Path as an agent's process sees it. The broker needs this, since it has none of the agent's variables.
func (f Folder) PathOf(p identity.Process, names ...string) string {
	if p.Getenv("HOME") == "" && p.Getenv(f.Variable) == "" { // Its variables cannot be read.
		return f.Path(names...)
	}
	path := f.path(p.Getenv, names)
	if !filepath.IsAbs(path) {
		return filepath.Join(p.Dir(), path)
	}
	return path
}

func (f Folder) path(getenv func(string) string, names []string) string {
	dir := filepath.Join(getenv("HOME"), f.Default)
	chosen := getenv(f.Variable)
	if f.Tilde && strings.HasPrefix(chosen+"/", "~/") {
		chosen = filepath.Join(getenv("HOME"), chosen[1:])
	}
	if chosen != "" && f.Below != "" {
		dir = filepath.Join(chosen, f.Below)
	} else if chosen != "" {
		dir = chosen
	}
	if len(names) == 0 {
		return dir
	}
	return filepath.Join(dir, filepath.Join(names...))
}

// ReadSettings reads a host's JSON file, which may have comments.
func ReadSettings[T any](path string, into *T) error {
	raw, err := os.ReadFile(path)
	if err == nil {
		raw, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	}
	if err == nil {
		raw, err = hujson.Standardize(raw)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(raw, into)
}
