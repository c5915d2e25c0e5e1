package codex

import (
	"os"
	"slices"
	"strings"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/setup"
)

const trustAdvice = "when Codex next starts, trust relay's hooks (or use /hooks); until then it cannot tell relay of your prompts"

// installHooks puts relay's hooks into the file that has the user's, because Codex warns when both files have some.
func installHooks(p *setup.Plan) {
	used := func() {
		p.EditJSON(p.Path(hooksFile), "hooks", func(root setup.Node) { p.AddHooks(root, hooks, p.SetCommandLine) })
	}
	unused := func() {
		p.Edit(p.Path(configFile), "hooks", func(text string) (string, error) { return editHooks(p, text), nil })
	}
	if !p.Removing && belongInConfig(p) {
		used, unused = unused, used
	}
	p.Without(unused)
	before := slices.Clone(p.Changes)
	used()
	if !p.Removing && !slices.Equal(before, p.Changes) {
		p.Next = append(p.Next, trustAdvice)
	}
}

// belongInConfig reports whether config.toml has hooks and can take relay's, and hooks.json has none of the user's.
func belongInConfig(p *setup.Plan) bool {
	var file struct {
		Events map[string][]struct {
			Hooks []struct {
				Command string `json:"command"`
			} `json:"hooks"`
		} `json:"hooks"`
	}
	_ = hosts.ReadSettings(p.Path(hooksFile), &file) // A file that cannot be read has no hooks.
	for _, groups := range file.Events {
		for _, group := range groups {
			for _, hook := range group.Hooks {
				if !isOurHook(hook.Command) {
					return false
				}
			}
		}
	}
	raw, _ := os.ReadFile(p.Path(configFile))
	text := strings.TrimPrefix(string(raw), "\ufeff")
	_, err := readServer(editHooks(p, text)) // A list that is written inline cannot be added to.
	return err == nil && len(hookGroups(parseTOML(text), "")) > 0
}

func isOurHook(command string) bool { return setup.Command{Program: command}.RunsOurHook() }

// editHooks adds relay's hooks to config.toml, or removes them.
func editHooks(p *setup.Plan, text string) string {
	file, command := parseTOML(text), assignment("command", p.CommandLine())
	groups := hookGroups(file, command)
	for _, want := range hooks {
		if len(p.ReviseHooks(want.Event, groups[want.Event])) == 0 && !p.Removing {
			file.add("[[hooks."+want.Event+"]]", "[[hooks."+want.Event+".hooks]]", `type = "command"`, command)
		}
	}
	return file.String()
}

// hookGroups returns the hooks in config.toml by their event. command is the line with which one is rewritten.
func hookGroups(file *tomlFile, command string) map[string][]setup.HookGroup {
	byGroup := map[string][][]entry{}
	for _, e := range file.entries {
		path := slices.Concat(e.table, e.key)
		if len(path) < 2 || path[0] != "hooks" || path[1] == "state" {
			continue
		}
		groups := byGroup[path[1]]
		if len(path) == 2 || len(groups) == 0 {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], e)
		byGroup[path[1]] = groups
	}
	events := map[string][]setup.HookGroup{}
	for event, groups := range byGroup {
		for _, entries := range groups {
			events[event] = append(events[event], hookGroup(file, entries, command))
		}
	}
	return events
}

func hookGroup(file *tomlFile, entries []entry, command string) (group setup.HookGroup) {
	var own []entry
	var byHook [][]entry
	for _, e := range entries {
		switch {
		case len(e.table) < 2, len(e.table) == 2 && e.isKey("hooks"):
			// Hooks that are written inline are the user's to edit, even if one is relay's.
			group.Hooks = append(group.Hooks, setup.FoundHook{Command: setup.Command{Program: file.text[e.start:e.end]}})
		case len(e.table) == 2:
			own = append(own, e)
			if e.isKey("matcher") {
				group.Matcher = e.value
			}
		case len(e.table) == 3 && e.key == nil, len(byHook) == 0:
			byHook = append(byHook, []entry{e})
		default:
			byHook[len(byHook)-1] = append(byHook[len(byHook)-1], e)
		}
	}
	group.Drop = func() { file.drop(own...) }
	for _, lines := range byHook {
		hook := setup.FoundHook{Drop: func() { file.drop(lines...) }}
		if i := slices.IndexFunc(lines, func(e entry) bool { return e.isKey("command") }); i >= 0 {
			hook.Program = lines[i].value
			hook.Rewrite = func() { file.replace(lines[i], command) }
			hook.Blank = func() { file.replace(lines[i], assignment("command", "")) }
		}
		group.Hooks = append(group.Hooks, hook)
	}
	return group
}
