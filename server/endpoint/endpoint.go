// Package endpoint is what the API and the pages have in common: where they are mounted, who calls them,
// how they fail, and the parameters that they read.
package endpoint

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/server/access"
)

// Router is where endpoints are mounted, by the scope that their callers need.
type Router struct {
	Read, Admin gin.IRoutes
	// Now is the service's clock.
	Now func() time.Time
}

// Fail replies with the Failure that err stands for.
func Fail(c *gin.Context, err error) {
	if show, ok := c.Value(browserKey).(func(*gin.Context, *apierror.Error)); ok {
		show(c, Failure(c, err))
	} else {
		Failure(c, err).Write(c.Writer)
	}
	c.Abort()
}

const browserKey = "agentvitals.browser"

// ShowBrowsers makes Fail call show, in place of writing JSON, where a browser is loading the URL as a page.
// Other clients accept text/html too, but only browsers ask for XHTML.
func ShowBrowsers(show func(*gin.Context, *apierror.Error)) gin.HandlerFunc {
	return func(c *gin.Context) {
		if strings.Contains(c.GetHeader("Accept"), "application/xhtml+xml") {
			c.Set(browserKey, show)
		}
	}
}

// FromBrowser reports whether ShowBrowsers took the caller for one.
func FromBrowser(c *gin.Context) bool { return c.Value(browserKey) != nil }

// Failure returns err if it is an *apierror.Error. Any other error is taken for
// a passing fault of the database: the caller gets a 503, and the log gets the cause.
func Failure(c *gin.Context, err error) *apierror.Error {
	if failure, ok := errors.AsType[*apierror.Error](err); ok {
		return failure
	}
	_ = c.Error(err) // returns its argument
	deadline, bounded := c.Request.Context().Deadline()
	if store.IsOutOfMemory(err) || (bounded && time.Now().After(deadline)) {
		return apierror.New(http.StatusServiceUnavailable, "read_too_large",
			"this takes more time or memory than a read gets",
			"narrow it to a service, an agent or a shorter range, or try again when the service is less busy")
	}
	return apierror.Unavailable()
}

const callerKey = "agentvitals.caller"

// SetCaller records who made a request.
func SetCaller(c *gin.Context, caller access.Caller) { c.Set(callerKey, caller) }

// Caller returns who made a request.
func Caller(c *gin.Context) access.Caller {
	caller, _ := c.Value(callerKey).(access.Caller)
	return caller
}

// Author says who makes a change, for the change log.
func (r Router) Author(c *gin.Context) alerts.Author {
	return alerts.Author{By: Caller(c).Name, At: r.Now().UTC()}
}
