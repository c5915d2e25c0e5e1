//go:build agents

package real

import (
	"os"
	"path/filepath"

	"github.com/relay/relay/integration/rig"
)

// innerCompiled has the JavaScript that Node.js has compiled. It is the only folder that tests share and can write to.
const innerCompiled = "/opt/compiled"

// nodePreload saves the compiled code early, because most programs here are killed and do not exit.
const nodePreload = `
require("node:v8").setFlagsFromString("--no-wasm-tier-up --no-wasm-dynamic-tiering --no-turbofan");
const { enableCompileCache, flushCompileCache } = require("node:module");
enableCompileCache("` + innerCompiled + `");
setTimeout(flushCompileCache, 8000).unref();
`

// mountCompiled returns the arguments that put innerCompiled into a jail.
func mountCompiled() ([]string, error) {
	dir := filepath.Join(rig.Bin, "compiled") // It is removed with relay's programs.
	return []string{"--bind", dir, innerCompiled}, os.MkdirAll(dir, 0o700)
}

// spareCompilers turns off the slowest compilers of Bun and Node.js. In a run as short as a test, they cost more than they save.
func (s *stage) spareCompilers() {
	s.Write("/tmp/preload.cjs", nodePreload)
	s.setenv("NODE_OPTIONS=--require=/tmp/preload.cjs", "BUN_JSC_useFTLJIT=0", "BUN_JSC_useOMGJIT=0")
}
