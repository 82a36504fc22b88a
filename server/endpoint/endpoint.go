// Package endpoint is what the API and the pages have in common: where they are mounted, who calls them,
// how they fail, and the parameters that they read.
package endpoint

import (
	"errors"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/apierror"
)

// Router is where endpoints are mounted, by the scope that their callers need.
type Router struct {
	Read, Admin gin.IRoutes
	// Now is the service's clock.
	Now func() time.Time
}

// Fail replies with err if it is an *apierror.Error. Any other error is taken
// for a passing fault of the database: the caller gets a 503, and the log gets the cause.
func Fail(c *gin.Context, err error) {
	failure, ok := errors.AsType[*apierror.Error](err)
	if !ok {
		_ = c.Error(err) // returns its argument
		failure = apierror.Unavailable()
	}
	failure.Write(c.Writer)
	c.Abort()
}

const callerKey = "agentvitals.caller"

// SetCaller records the name of the token that a request came with.
func SetCaller(c *gin.Context, name string) { c.Set(callerKey, name) }

// Caller returns the name of the request's token, or "local" where the service has no tokens.
func Caller(c *gin.Context) string { return c.GetString(callerKey) }

// Author says who makes a change, for the change log.
func (r Router) Author(c *gin.Context) alerts.Author {
	return alerts.Author{By: Caller(c), At: r.Now().UTC()}
}
