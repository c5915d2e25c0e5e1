package daemon

// unmapProgram has nothing to do: macOS does not count clean mapped pages as a process's memory.
func unmapProgram() {}
