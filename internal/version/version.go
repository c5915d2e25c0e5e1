// Package version says which release of relay this is.
package version

// Version is set by the linker in a packaged build.
var Version = "0.2.0"
