package hosts

import (
	"os"

	"github.com/go-json-experiment/json"
	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readSettings reads a host's JSON file, which may have comments.
func readSettings[T any](path string, into *T) error {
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
