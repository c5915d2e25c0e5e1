package hosts

import (
	"cmp"
	"encoding/json/v2"
	"os"
	"path/filepath"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Folder is where a host keeps the user's settings.
type Folder struct {
	// Variable, if the host has one, is the environment variable that overrides Default.
	Variable string
	// Default is relative to the user's home.
	Default string
}

// Path returns the path of the folder, or of a file in it.
func (f Folder) Path(names ...string) string {
	dir := cmp.Or(os.Getenv(f.Variable), filepath.Join(os.Getenv("HOME"), f.Default))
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
