package dashboards

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	gapi "github.com/grafana/grafana-api-golang-client"
)

// Grafana is a server to push to.
type Grafana struct {
	// URL may hold a user and a password, in place of Token.
	URL   *url.URL
	Token string
	// Timeout bounds each request.
	Timeout time.Duration
}

// Push creates or replaces the folder, the data sources and the dashboards, by
// their UIDs, and reports each step. It is safe to repeat, also after a failure.
// With no dbPassword, the ClickHouse data source must exist and is left as it is.
func Push(ctx context.Context, to Grafana, s Setup, dbPassword string, report func(step string)) error {
	all, err := Build(s.PublicURL)
	if err != nil {
		return err
	}
	api, err := to.client(ctx)
	if err != nil {
		return err
	}
	step := func(what string, do func() (string, error)) error {
		outcome, err := do()
		if err != nil {
			return fmt.Errorf("%s: %w", what, explain(err, to))
		}
		report(what + ": " + outcome)
		return nil
	}
	if err := step("folder "+folder, api.ensureFolder); err != nil {
		return err
	}
	for _, source := range s.sources(dbPassword) {
		save := api.saveSource
		if source.UID == clickHouseUID && dbPassword == "" {
			save = api.keepSource
		}
		if err := step("data source "+source.Name, func() (string, error) { return save(source) }); err != nil {
			return err
		}
	}
	for _, d := range all {
		if err := step("dashboard "+d.UID, func() (string, error) { return api.saveDashboard(d) }); err != nil {
			return err
		}
	}
	return nil
}

// FleetURL returns the address of the Fleet dashboard, without credentials.
func (g Grafana) FleetURL() string {
	u := g.URL.JoinPath("d", fleetUID)
	u.User = nil
	return u.String()
}

type client struct{ *gapi.Client }

func (c client) ensureFolder() (string, error) {
	// A token that is limited to folders may be told 403 of one that does not exist.
	if _, err := c.FolderByUID(folder); !hasStatus(err, http.StatusNotFound, http.StatusForbidden) {
		return "exists", err
	}
	_, err := c.NewFolder(folder, folder)
	if hasStatus(err, http.StatusConflict, http.StatusPreconditionFailed) {
		if _, again := c.FolderByUID(folder); again == nil {
			return "exists", nil // another push came first
		}
		return "", fmt.Errorf("%w; rename the other folder of that name", err)
	}
	return "created", err
}

func (c client) saveSource(s source) (string, error) {
	want := &gapi.DataSource{
		UID: s.UID, Name: s.Name, Type: s.Type, Access: s.Access, URL: s.URL, JSONData: s.JSONData,
		SecureJSONData: s.SecureJSONData,
	}
	have, err := c.DataSourceByUID(s.UID)
	if hasStatus(err, http.StatusNotFound) {
		_, err = c.NewDataSource(want)
		if !hasStatus(err, http.StatusConflict) {
			return "created", err
		}
		conflict := err
		if have, err = c.DataSourceByUID(s.UID); err != nil {
			return "", fmt.Errorf("%w; rename the other data source of that name", conflict)
		}
	}
	switch {
	case err != nil:
		return "", err
	case have.ReadOnly:
		return "",
			errors.New("it is provisioned from a file; update that with `grafana export`, or remove it and push again")
	}
	want.IsDefault = have.IsDefault
	return "updated", c.UpdateDataSourceByUID(want)
}

func (c client) keepSource(s source) (string, error) {
	_, err := c.DataSourceByUID(s.UID)
	if hasStatus(err, http.StatusNotFound) {
		return "", errors.New("it does not exist yet; give --grafana-db-password to create it")
	}
	return "left as it is, since no password was given", err
}

func (c client) saveDashboard(d Dashboard) (string, error) {
	request := gapi.Dashboard{FolderUID: folder, Overwrite: true, Message: "agentvitals grafana push"}
	if err := json.Unmarshal(d.JSON, &request.Model); err != nil {
		return "", err
	}
	saved, err := c.NewDashboard(request)
	if hasStatus(err, http.StatusConflict, http.StatusPreconditionFailed) {
		saved, err = c.NewDashboard(request) // it met another save
	}
	switch {
	case hasStatus(err, http.StatusBadRequest) && strings.Contains(err.Error(), "provisioned"):
		return "", fmt.Errorf("%w; update its file with `grafana export`, or remove that and push again", err)
	case err != nil:
		return "", err
	}
	return fmt.Sprint("version ", saved.Version), nil
}
