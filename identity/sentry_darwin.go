package identity

// A sentry watches nothing here, so each remembered answer is checked file by file.
type sentry struct{}

func (*sentry) now() uint64 { return 1 }

func (*sentry) watch([]sighting) bool { return false }
