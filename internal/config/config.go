// Package config reads the broker's settings.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// Size is a number of bytes, which a user may write as "256MiB".
type Size int64

// Desktop says where desktop notifications go: one of the constants, or the address of a D-Bus socket.
type Desktop string

// DesktopAuto is the desktop of the user's account, and DesktopOff none.
const (
	DesktopAuto Desktop = "auto"
	DesktopOff  Desktop = "off"
)

// Settings are the broker's. Each field's tags give its key and its help.
type Settings struct {
	MaxHops         int                  `key:"max_hops" help:"longest chain of messages"`
	MaxMessageBytes int                  `key:"max_message_bytes" help:"longest text, in bytes"`
	MessageTTL      time.Duration        `key:"message_ttl" help:"how long a message waits unread"`
	DepthReset      time.Duration        `key:"depth_reset" help:"quiet time after which a session without hooks returns to depth 0"`
	MaxRounds       int                  `key:"max_rounds" help:"times two agents may ask back between prompts"`
	Allowance       int                  `key:"allowance" help:"messages an agent may send between prompts"`
	MaxSessions     int                  `key:"max_sessions" help:"most sessions"`
	AgentRate       float64              `key:"agent_rate" help:"an agent's messages a second (0: no limit)"`
	AgentBurst      int                  `key:"agent_burst" help:"an agent's burst"`
	ShellRate       float64              `key:"shell_rate" help:"a shell's messages a second (0: no limit)"`
	ShellBurst      int                  `key:"shell_burst" help:"a shell's burst"`
	HistoryBytes    Size                 `key:"history_bytes" help:"size of the history"`
	HistoryAge      time.Duration        `key:"history_age" help:"how long history is kept"`
	MaxPendingBytes Size                 `key:"max_pending_bytes" help:"size of all unread text"`
	Inbound         protocol.Inbound     `key:"inbound" help:"default inbound policy: accept, hold or refuse"`
	Reach           protocol.Reach       `key:"reach" help:"default reach: off, self, repo or all"`
	NotifyCommand   string               `key:"notify_command" help:"shell command to run when something needs you"`
	NotifyDesktop   Desktop              `key:"notify_desktop" help:"desktop notifications, if there is no notify_command: auto, off or a D-Bus address"`
	SpawnPolicy     protocol.SpawnPolicy `key:"spawn_policy" help:"when an agent asks for a helper: ask, allow or off"`
	Conflicts       bool                 `key:"conflicts" help:"watch the worktrees for merge conflicts while agents work"`
	GateTimeout     time.Duration        `key:"gate_timeout" help:"how long a gate may run"`
	// Gates and Profiles come from the file alone.
	Gates    []Gates
	Profiles map[string]Profile
}

// Default returns the settings of a broker that nobody has configured.
func Default() Settings {
	return Settings{
		MaxHops: 4, MaxRounds: 20, MaxMessageBytes: envelope.DefaultMaxBytes, MessageTTL: 168 * time.Hour, DepthReset: 10 * time.Minute,
		Allowance: 100, MaxSessions: 10000, AgentRate: 0.5, AgentBurst: 30, ShellRate: 100, ShellBurst: 1000,
		HistoryBytes: 256 << 20, HistoryAge: 720 * time.Hour, MaxPendingBytes: 256 << 20,
		Inbound: protocol.InboundAccept, Reach: protocol.ReachAll, SpawnPolicy: protocol.SpawnAsk, GateTimeout: 45 * time.Second,
		NotifyDesktop: DesktopAuto, Conflicts: true,
	}
}

type field struct {
	key, help string
	value     reflect.Value
}

func (s *Settings) fields() []field {
	var fields []field
	for f, value := range reflect.ValueOf(s).Elem().Fields() {
		if key := f.Tag.Get("key"); key != "" {
			fields = append(fields, field{key, f.Tag.Get("help"), value})
		}
	}
	return fields
}

// List returns every setting as text.
func (s Settings) List() []protocol.Setting {
	var list []protocol.Setting
	for _, f := range s.fields() {
		list = append(list, protocol.Setting{Key: f.key, Value: fmt.Sprint(f.value)})
	}
	for _, g := range s.Gates {
		list = append(list, protocol.Setting{Key: gatesKey, Value: g.Repo})
	}
	for _, name := range s.ProfileNames() {
		list = append(list, protocol.Setting{Key: profilesKey, Value: name})
	}
	return list
}

func (s Size) String() string {
	if s > 0 && s%(1<<20) == 0 {
		return strconv.FormatInt(int64(s)>>20, 10) + "MiB"
	}
	return strconv.FormatInt(int64(s), 10)
}

func flagName(key string) string { return strings.ReplaceAll(key, "_", "-") }

// AddFlags declares a flag for each setting.
func AddFlags(flags *pflag.FlagSet) {
	defaults := Default()
	for _, f := range defaults.fields() {
		flags.String(flagName(f.key), fmt.Sprint(f.value), f.help)
	}
}

// Load reads flags, then RELAY_<KEY>, then the file, which need not exist.
// With nil flags it reads the file alone.
func Load(path string, flags *pflag.FlagSet) (Settings, error) {
	s, v := Default(), viper.New()
	text, err := readFile(path)
	if err == nil {
		err = parse(v, text, s.fields())
	}
	if err == nil {
		s.Gates, err = readGates(v)
	}
	if err == nil {
		s.Profiles, err = readProfiles(text)
	}
	if err != nil {
		return s, protocol.Errorf(protocol.Usage, "%s: %v", path, err).Hintf("relay --help lists the settings")
	}
	if flags != nil {
		v.SetEnvPrefix("relay")
		v.AutomaticEnv()
	}
	for _, f := range s.fields() {
		if flags != nil {
			if err := v.BindPFlag(f.key, flags.Lookup(flagName(f.key))); err != nil {
				return s, err
			}
		}
		if !v.IsSet(f.key) {
			continue
		}
		if err := f.set(fmt.Sprint(v.Get(f.key))); err != nil {
			return s, protocol.Errorf(protocol.Usage, "the setting %s is %q, but %v", f.key, fmt.Sprint(v.Get(f.key)), err).
				Hintf("settings come from flags, RELAY_%s and %s", strings.ToUpper(f.key), path)
		}
	}
	return s, nil
}

// readFile returns a file's text as UTF-8. A file that does not exist is empty.
// CRLF becomes LF, since sh would take the CR in a command of several lines for part of a word.
func readFile(path string) ([]byte, error) {
	raw, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		raw, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	}
	if err != nil {
		return nil, err
	}
	if _, err := envelope.Clean(string(raw)); err != nil && !errors.Is(err, envelope.ErrEmpty) {
		return nil, fmt.Errorf("%w: save the file as UTF-8", err)
	}
	return bytes.ReplaceAll(raw, []byte("\r\n"), []byte("\n")), nil
}

// parse gives v the file's text, and refuses keys that mean nothing.
func parse(v *viper.Viper, raw []byte, fields []field) error {
	v.SetConfigType("toml")
	if err := v.ReadConfig(bytes.NewReader(raw)); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return fmt.Errorf("line %d (%s): %w", line, strings.TrimSpace(strings.Split(string(raw), "\n")[line-1]), syntax)
		}
		return err
	}
	keys := []string{gatesKey, profilesKey}
	for _, f := range fields {
		keys = append(keys, f.key)
	}
	for _, key := range v.AllKeys() {
		if slices.Contains(keys, key) || strings.HasPrefix(key, gatesKey+".") || strings.HasPrefix(key, profilesKey+".") {
			continue
		}
		if near := identity.Near(key, keys); len(near) > 0 {
			return fmt.Errorf("unknown key %q (did you mean %s?)", key, near[0])
		}
		return fmt.Errorf("unknown key %q", key)
	}
	return nil
}
