// Package api serves the read and admin endpoints, above metrics and alerts.
// Each resource has a file, with a Mount function that adds its routes.
package api

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// Handle turns a function that returns a reply's body into a handler.
func Handle[T any](handle func(*gin.Context) (T, error)) gin.HandlerFunc {
	return func(c *gin.Context) {
		body, err := handle(c)
		if err != nil {
			endpoint.Fail(c, err)
			return
		}
		c.JSON(c.Writer.Status(), body)
	}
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
