package setup

import (
	"fmt"
	"slices"
)

// HookGroup is an item in the list of one event's hooks, in whatever format the file has.
type HookGroup struct {
	// Matcher names the tools that the group is for.
	Matcher string
	Hooks   []FoundHook
	// Drop takes the group out of the file, once its hooks are out.
	Drop func()
}

// FoundHook is a hook in a host's file, with the ways to change it there.
type FoundHook struct {
	Command
	// Rewrite gives it relay's command, Blank gives it an empty one, and Drop takes it out.
	Rewrite, Blank, Drop func()
}

// ReviseHooks leaves one of relay's hooks for each matcher among an event's groups, or when removing none.
// A command that works stays as the user wrote it. It returns the matchers that still have relay's hook.
func (p *Plan) ReviseHooks(event string, groups []HookGroup) (matchers []string) {
	for _, group := range groups {
		for _, hook := range group.Hooks {
			if hook.RunsOurHook() && !hook.isOurHook() {
				matchers = append(matchers, group.Matcher)
				p.leave("your own command for %s still calls relayctl hook: edit it in %s's settings", event, p.Title)
			}
		}
	}
	surplus := map[*FoundHook]bool{}
	for _, group := range groups {
		for i, hook := range group.Hooks {
			switch {
			case !hook.isOurHook():
			case p.Removing || slices.Contains(matchers, group.Matcher):
				surplus[&group.Hooks[i]] = true
			default:
				matchers = append(matchers, group.Matcher)
				if !hook.runs(p.Hook) {
					hook.Rewrite()
				}
			}
		}
	}
	p.dropHooks(event, groups, surplus)
	return matchers
}

// dropHooks takes hooks out, and the groups that they leave empty. With KeepPlaces,
// a group or a hook that stands before one that stays is emptied and keeps its place.
func (p *Plan) dropHooks(event string, groups []HookGroup, surplus map[*FoundHook]bool) {
	groupFollows := false
	for _, group := range slices.Backward(groups) {
		hookFollows := false
		for i, hook := range slices.Backward(group.Hooks) {
			switch {
			case !surplus[&group.Hooks[i]]:
				hookFollows = true
			case p.KeepPlaces && hookFollows:
				hook.Blank()
				p.leave("an empty %s hook keeps the place of your own: delete it, and trust yours again in %s", event, p.Title)
			default:
				hook.Drop()
			}
		}
		if len(group.Hooks) > 0 && !hookFollows && (!p.KeepPlaces || !groupFollows) {
			group.Drop()
		}
		groupFollows = groupFollows || hookFollows
	}
}

func (p *Plan) leave(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); p.Removing && !slices.Contains(p.Remains, text) {
		p.Remains = append(p.Remains, text)
	}
}
