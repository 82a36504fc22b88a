// Package panics keeps a bug in one job, or in one of its goroutines, from ending the service.
package panics

import (
	"fmt"
	"runtime/debug"
)

// Catch returns do with any panic turned into an error that holds the stack.
func Catch(do func() error) func() error {
	return func() (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		return do()
	}
}
