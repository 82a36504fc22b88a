// Package api serves the read and admin endpoints, above metrics and alerts.
// Each resource has a file, with a Mount function that adds its routes.
package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/internal/apierror"
)

// Router is where endpoints are mounted, by the scope that their callers need.
type Router struct {
	Read, Admin gin.IRoutes
	// Now is the service's clock.
	Now func() time.Time
}

// Handle turns a function that returns a reply's body into a handler.
func Handle[T any](handle func(*gin.Context) (T, error)) gin.HandlerFunc {
	return func(c *gin.Context) {
		body, err := handle(c)
		if err != nil {
			Fail(c, err)
			return
		}
		c.JSON(c.Writer.Status(), body)
	}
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

// Bind reads a JSON body of at most 64 KiB, and refuses fields that into lacks.
func Bind(c *gin.Context, into any) error {
	decoder := json.NewDecoder(http.MaxBytesReader(c.Writer, c.Request.Body, 64<<10))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return apierror.New(http.StatusBadRequest, "invalid_body", fmt.Sprintf("the body cannot be read: %v", err),
			"send one JSON object with the fields that /openapi.json lists")
	}
	return nil
}

const callerKey = "agentvitals.caller"

// SetCaller records the name of the token that a request came with.
func SetCaller(c *gin.Context, name string) { c.Set(callerKey, name) }

// Caller returns the name of the request's token, or "local" where the service has no tokens.
func Caller(c *gin.Context) string { return c.GetString(callerKey) }
