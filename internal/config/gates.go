package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/viper"
)

// GateEvent is a step that the owner's command can allow or refuse.
type GateEvent string

// The events.
const (
	TaskCreated   GateEvent = "task_created"
	TaskCompleted GateEvent = "task_completed"
	SessionIdle   GateEvent = "session_idle"
)

// Gates are one repository's shell commands. An empty one is no gate.
type Gates struct {
	// Repo is the path of any of the repository's worktrees.
	Repo          string `mapstructure:"repo"`
	TaskCreated   string `mapstructure:"task_created"`
	TaskCompleted string `mapstructure:"task_completed"`
	SessionIdle   string `mapstructure:"session_idle"`
}

// Command returns the command for an event.
func (g Gates) Command(event GateEvent) string {
	return map[GateEvent]string{TaskCreated: g.TaskCreated, TaskCompleted: g.TaskCompleted, SessionIdle: g.SessionIdle}[event]
}

// Gated reports whether any repository has a command for the event.
func (s Settings) Gated(event GateEvent) bool {
	return slices.ContainsFunc(s.Gates, func(g Gates) bool { return g.Command(event) != "" })
}

const gatesKey = "gates"

func readGates(v *viper.Viper) (gates []Gates, err error) {
	if err := v.UnmarshalKey(gatesKey, &gates, func(c *mapstructure.DecoderConfig) { c.ErrorUnused = true }); err != nil {
		return nil, fmt.Errorf("each [[gates]] table takes repo, task_created, task_completed and session_idle: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	for i, g := range gates {
		if rest, ok := strings.CutPrefix(g.Repo, "~/"); ok {
			gates[i].Repo = filepath.Join(os.Getenv("HOME"), rest)
		} else if !filepath.IsAbs(g.Repo) {
			return nil, errors.New(`each [[gates]] table needs repo, the whole path of a worktree, as in "~/src/shop"`)
		}
	}
	return gates, nil
}
