package protocol

import (
	"fmt"
	"strings"
)

// Process is a program that runs, or ran, on the broker's machine.
type Process struct {
	PID     int    `json:"pid"`
	Program string `json:"program"`
}

// listProcesses names the first few processes after a heading, or returns "" if there are none.
func listProcesses(heading string, processes []Process) string {
	const most = 10
	if len(processes) == 0 {
		return ""
	}
	var names []string
	for _, p := range processes[:min(most, len(processes))] {
		names = append(names, fmt.Sprintf("%s (pid %d)", p.Program, p.PID))
	}
	if len(processes) > most {
		names = append(names, fmt.Sprintf("and %d more", len(processes)-most))
	}
	return heading + strings.Join(names, ", ")
}
