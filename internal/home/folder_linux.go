package home

import (
	"fmt"
	"io/fs"
	"os"
)

func fixedPath(file *os.File, _ fs.FileInfo) string { return fmt.Sprint("/proc/self/fd/", file.Fd()) }
