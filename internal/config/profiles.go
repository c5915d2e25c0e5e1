package config

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/relay/relay/protocol"
)

const profilesKey = "helpers"

// Profile is a way to start a helper. Only the owner writes one, and an agent can only name it.
type Profile struct {
	Host protocol.Host `toml:"host"`
	// Args follow the host's program. docs/helpers.md lists the placeholders that they may have.
	Args []string          `toml:"args"`
	Env  map[string]string `toml:"env"`
	// Setup is a shell command that runs in the new worktree before the host does.
	Setup string `toml:"setup"`
}

// Variables returns the names in Env, in order.
func (p Profile) Variables() []string { return slices.Sorted(maps.Keys(p.Env)) }

// Grants says what the profile gives a helper. It leaves out the values of variables, which may be secrets.
func (p Profile) Grants() string {
	var grants []string
	if len(p.Args) > 0 {
		grants = append(grants, fmt.Sprintf("arguments %q", p.Args))
	}
	if len(p.Env) > 0 {
		grants = append(grants, "variables "+strings.Join(p.Variables(), ", "))
	}
	if p.Setup != "" {
		grants = append(grants, fmt.Sprintf("set-up command %q", p.Setup))
	}
	if grants == nil {
		return "the host's own permissions"
	}
	return strings.Join(grants, "; ")
}

// Digest differs for any two profiles that differ.
func (p Profile) Digest() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", p.Host, p.Args, p.Env, p.Setup)))
}

// ProfileNames returns the names of the profiles, in order.
func (s Settings) ProfileNames() []string { return slices.Sorted(maps.Keys(s.Profiles)) }

// IsVariable reports whether a shell takes name as the name of a variable.
func IsVariable(name string) bool {
	matches, _ := regexp.MatchString(`^[A-Za-z_][A-Za-z0-9_]*$`, name) // The pattern is valid.
	return matches
}

// readProfiles reads the file's text itself, because viper would put the names of variables into lower case.
func readProfiles(text []byte) (map[string]Profile, error) {
	var file struct {
		Profiles map[string]Profile `toml:"helpers"`
	}
	const form = `each [helpers.NAME] table takes host, args (a list of texts), env (a table of texts) and setup`
	err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&file)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		for _, e := range unknown.Errors { // The other settings are among them.
			if key := e.Key(); len(key) > 0 && strings.EqualFold(key[0], profilesKey) {
				return nil, fmt.Errorf("unknown key %q: %s", strings.Join(key, "."), form)
			}
		}
	} else if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return nil, fmt.Errorf("line %d: %s", line, form)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", form, err)
	}
	for _, name := range slices.Sorted(maps.Keys(file.Profiles)) {
		if err := file.Profiles[name].check(); err != nil {
			return nil, fmt.Errorf("[helpers.%s] %w", name, err)
		}
	}
	return file.Profiles, nil
}

func (p Profile) check() error {
	if p.Host == "" {
		return errors.New("needs a host")
	}
	for _, name := range p.Variables() {
		if !IsVariable(name) {
			return fmt.Errorf("has %q in env, which cannot name a variable", name)
		}
		if strings.HasPrefix(name, "RELAY_") {
			return fmt.Errorf("has %s in env, but relay sets its own variables", name)
		}
	}
	texts := slices.Concat(p.Args, slices.Collect(maps.Values(p.Env)), []string{p.Setup})
	if strings.ContainsRune(strings.Join(texts, ""), 0) {
		return errors.New("has a NUL character, which no program can be given")
	}
	return nil
}
