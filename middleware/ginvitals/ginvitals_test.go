package ginvitals_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/middleware"
	"github.com/agentvitals/agentvitals/middleware/ginvitals"
)

type record struct {
	Route       string `json:"route"`
	Status      int    `json:"status"`
	DryRun      bool   `json:"dry_run"`
	TokenIssued string `json:"token_issued"`
	BodyHash    string `json:"body_hash"`
}

func TestRecords(t *testing.T) {
	gin.SetMode(gin.TestMode)
	const route = "/projects/{id}/files/{path}"
	for _, tc := range []struct {
		name   string
		path   string
		handle gin.HandlerFunc
		want   record
	}{
		{name: "no route", path: "/nowhere", want: record{Status: 404}},
		{
			name: "status alone", handle: func(c *gin.Context) { c.Status(201); c.Status(204) },
			want: record{Route: route, Status: 204},
		},
		{
			name: "aborted", handle: func(c *gin.Context) { c.AbortWithStatus(403) },
			want: record{Route: route, Status: 403},
		},
		{name: "panic", handle: func(*gin.Context) { panic("bug") }, want: record{Route: route, Status: 500}},
		{name: "stream", want: record{Route: route, Status: 200}, handle: func(c *gin.Context) {
			if err := http.NewResponseController(c.Writer).SetWriteDeadline(time.Time{}); err != nil {
				panic(err)
			}
			c.Writer.Flush()
			c.Status(500)
		}},
		{
			name: "reported from the body",
			handle: func(c *gin.Context) {
				var body struct{ Preview bool }
				_ = c.BindJSON(&body)
				middleware.From(c).SetDryRun(body.Preview)
				middleware.From(c.Request.Context()).SetTokenIssued("ct_1")
				c.JSON(202, gin.H{"token": "ct_1"})
			},
			want: record{
				Route: route, Status: 202, DryRun: true, TokenIssued: "ct_1",
				BodyHash: "d54fec48620d3b4efc898f97e9b6677b880973d4803ceec42b29ef14c66c4917",
			},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var got record
			service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if json.NewDecoder(r.Body).Decode(&got) == nil {
					_, _ = io.WriteString(w, `{"accepted":1}`)
				}
			}))
			defer service.Close()
			recorder, err := middleware.New(middleware.Config{Server: service.URL})
			if err != nil {
				t.Fatal(err)
			}
			router := gin.New()
			router.Use(gin.RecoveryWithWriter(io.Discard), ginvitals.Middleware(recorder))
			router.POST("/projects/:id/files/*path", tc.handle)
			api := httptest.NewServer(router)

			if tc.path == "" {
				tc.path = "/projects/7/files/a/b"
			}
			r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, api.URL+tc.path,
				strings.NewReader(`{"preview":true}`))
			r.Header.Set("X-Agent-ID", "bot")
			reply, err := api.Client().Do(r)
			if err != nil {
				t.Fatal(err)
			}
			_, _ = io.Copy(io.Discard, reply.Body)
			reply.Body.Close()
			api.Close()
			if err := recorder.Shutdown(t.Context()); err != nil {
				t.Fatal(err)
			}
			if got != tc.want || reply.StatusCode != got.Status {
				t.Errorf("the client got %d and the record is %+v, want %+v", reply.StatusCode, got, tc.want)
			}
		})
	}
}
