package main

import (
	"fmt"
	"runtime"

	"github.com/agentvitals/agentvitals/internal/version"
)

type versionCommand struct{}

func (versionCommand) Run(c *console) error {
	_, err := fmt.Fprintf(c.stdout, "agentvitals %s (%s, %s/%s)\n", version.String(), runtime.Version(), runtime.GOOS,
		runtime.GOARCH)
	return err
}
