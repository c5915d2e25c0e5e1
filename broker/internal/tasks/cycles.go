package tasks

import (
	"slices"
	"strings"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/protocol"
)

// cycleThrough returns a path from a task back to itself, or nil. after gives what each task depends on.
func cycleThrough(start protocol.TaskID, after func(protocol.TaskID) []protocol.TaskID) []protocol.TaskID {
	cameFrom := map[protocol.TaskID]protocol.TaskID{}
	for next := []protocol.TaskID{start}; len(next) > 0 && cameFrom[start] == 0; next = next[1:] {
		for _, id := range after(next[0]) {
			if cameFrom[id] == 0 {
				cameFrom[id], next = next[0], append(next, id)
			}
		}
	}
	if cameFrom[start] == 0 {
		return nil
	}
	path := []protocol.TaskID{start}
	for id := cameFrom[start]; id != start; id = cameFrom[id] {
		path = append(path, id)
	}
	path = append(path, start)
	slices.Reverse(path)
	return path
}

func errCycle(path []protocol.TaskID, name func(protocol.TaskID) string) error {
	var names []string
	for _, id := range path {
		names = append(names, name(id))
	}
	return protocol.Errorf(protocol.Usage, "that would be a cycle, in which no task could begin: %.300s", strings.Join(names, " after "))
}

// checkPlanOrder refuses a cycle. No existing task depends on a new one, so a cycle would lie within the plan.
func checkPlanOrder(plan []protocol.PlannedTask, rows []record.Task) error {
	first := rows[0].ID
	after := func(id protocol.TaskID) []protocol.TaskID {
		if id < first {
			return nil
		}
		return rows[id-first].After
	}
	for _, row := range rows {
		if path := cycleThrough(row.ID, after); path != nil {
			return errCycle(path, func(id protocol.TaskID) string { return plan[id-first].Name })
		}
	}
	return nil
}
