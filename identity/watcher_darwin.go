package identity

// A watcher watches nothing on macOS, so each cached answer is checked file by file.
type watcher struct{}

func (*watcher) version() uint64 { return 1 }

func (*watcher) watch([]stampedFile) bool { return false }
