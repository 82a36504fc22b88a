// Package panics keeps a bug in one job, or in one of its goroutines, from ending the service.
package panics

import (
	"context"
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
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

// Group is an errgroup.Group whose goroutines fail with an error where they would panic.
type Group struct{ *errgroup.Group }

// NewGroup returns a group, and a context that ends with its first error.
func NewGroup(ctx context.Context) (Group, context.Context) {
	group, ctx := errgroup.WithContext(ctx)
	return Group{group}, ctx
}

// Go runs do in a goroutine of the group.
func (g Group) Go(do func() error) { g.Group.Go(Catch(do)) }
