package dashboards_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/dashboards"
)

const grafanaToken = "glsa_only_for_tests"

// fakeGrafana follows Grafana's documented HTTP API, under a sub-path, as far as push needs it.
type fakeGrafana struct {
	dashboards.Grafana
	mu         sync.Mutex
	folders    map[string]string // titles by UID
	sources    map[string]*fakeSource
	dashboards map[string]*fakeDashboard
	// conflict is the status of a conflict over a folder or dashboard: 409, or 412 on older servers.
	conflict int
	// before sees each request first, and may answer it with a status.
	before func(request string) (status int)
}

type fakeSource struct {
	UID, Name, Type, Access, URL string
	IsDefault, ReadOnly          bool
	JSONData, SecureJSONData     map[string]any
}

type fakeDashboard struct {
	Dashboard   map[string]any
	FolderUID   string
	Overwrite   bool
	version     int
	provisioned bool
}

type message struct {
	Message string `json:"message"`
}

func startGrafana(t *testing.T) *fakeGrafana {
	g := &fakeGrafana{
		folders: map[string]string{}, sources: map[string]*fakeSource{}, dashboards: map[string]*fakeDashboard{},
		conflict: http.StatusConflict, before: func(string) int { return 0 },
	}
	mux := http.NewServeMux()
	for pattern, handle := range map[string]func(*http.Request) (int, any){
		"GET /api/folders/{uid}": g.getFolder, "POST /api/folders": g.newFolder,
		"POST /api/dashboards/db":        g.saveDashboard,
		"GET /api/datasources/uid/{uid}": g.getSource, "POST /api/datasources": g.saveSource,
		"PUT /api/datasources/uid/{uid}": g.saveSource,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			g.mu.Lock()
			defer g.mu.Unlock()
			var reply any
			status := g.before(r.Method + " " + r.URL.Path)
			if _, password, _ := r.BasicAuth(); password != grafanaToken &&
				r.Header.Get("Authorization") != "Bearer "+grafanaToken {
				status, reply = http.StatusUnauthorized, message{"Invalid API key"}
			} else if status == 0 {
				status, reply = handle(r)
			}
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(reply)
		})
	}
	server := httptest.NewServer(http.StripPrefix("/grafana", mux))
	t.Cleanup(server.Close)
	address, _ := url.Parse(server.URL + "/grafana/")
	g.Grafana = dashboards.Grafana{URL: address, Token: grafanaToken, Timeout: time.Minute}
	return g
}

func (g *fakeGrafana) getFolder(r *http.Request) (int, any) {
	if title, ok := g.folders[r.PathValue("uid")]; ok {
		return http.StatusOK, map[string]any{"id": 1, "uid": r.PathValue("uid"), "title": title}
	}
	return http.StatusNotFound, message{"folder not found"}
}

func (g *fakeGrafana) newFolder(r *http.Request) (int, any) {
	var folder struct{ UID, Title string }
	if json.NewDecoder(r.Body).Decode(&folder) != nil || folder.Title == "" {
		return http.StatusBadRequest, message{"folder title cannot be empty"}
	}
	if _, taken := g.folders[folder.UID]; taken {
		return g.conflict, message{"the folder has been changed by someone else"}
	}
	g.folders[folder.UID] = folder.Title
	return http.StatusOK, folder
}

func (g *fakeGrafana) getSource(r *http.Request) (int, any) {
	source := g.sources[r.PathValue("uid")]
	if source == nil {
		return http.StatusNotFound, message{"Data source not found"}
	}
	public := *source
	public.SecureJSONData = nil
	return http.StatusOK, public
}

func (g *fakeGrafana) saveSource(r *http.Request) (int, any) {
	var source fakeSource
	if json.NewDecoder(r.Body).Decode(&source) != nil || source.Type == "" || source.Access == "" {
		return http.StatusBadRequest, message{"bad request data"}
	}
	replaced := g.sources[r.PathValue("uid")]
	switch {
	case r.Method == http.MethodPut && replaced == nil:
		return http.StatusNotFound, message{"Data source not found"}
	case r.Method == http.MethodPut && replaced.ReadOnly:
		return http.StatusForbidden, message{"Cannot update read-only data source"}
	}
	for _, other := range g.sources {
		if other != replaced && (other.Name == source.Name || other.UID == source.UID) {
			return http.StatusConflict, message{"data source with the same name already exists"}
		}
	}
	g.sources[source.UID] = &source
	return http.StatusOK, map[string]any{"id": len(g.sources), "name": source.Name}
}

func (g *fakeGrafana) saveDashboard(r *http.Request) (int, any) {
	d := &fakeDashboard{version: 1}
	if json.NewDecoder(r.Body).Decode(d) != nil || d.Dashboard["title"] == nil || d.Dashboard["id"] != nil {
		return http.StatusBadRequest, message{"bad request data"}
	}
	if _, ok := g.folders[d.FolderUID]; !ok && d.FolderUID != "" {
		return http.StatusBadRequest, message{"folder not found"}
	}
	uid := d.Dashboard["uid"].(string)
	switch old := g.dashboards[uid]; {
	case old == nil:
	case old.provisioned:
		return http.StatusBadRequest, message{"Cannot save provisioned dashboard"}
	case !d.Overwrite:
		return g.conflict, message{"The dashboard has been changed by someone else"}
	case reflect.DeepEqual(old.Dashboard, d.Dashboard):
		d.version = old.version
	default:
		d.version = old.version + 1
	}
	g.dashboards[uid] = d
	return http.StatusOK, map[string]any{"status": "success", "uid": uid, "version": d.version}
}
