package archive

import bolt "go.etcd.io/bbolt"

// unmapPages has nothing to do: macOS does not count clean mapped pages as a
// process's memory.
func unmapPages(*bolt.Tx) {}
