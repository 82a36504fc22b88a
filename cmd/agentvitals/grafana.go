package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/dashboards"
	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/store"
)

type grafanaCommand struct {
	Push   grafanaPushCommand   `cmd:"" help:"Create or update the folder, data sources and dashboards through Grafana's API."`
	Export grafanaExportCommand `cmd:"" help:"Write them as provisioning files."`
}

// grafanaSetupFlags say where things are, for the data sources and the dashboards' links.
type grafanaSetupFlags struct {
	PublicURL        string `default:"http://127.0.0.1:4480" placeholder:"URL" help:"agentvitals, as a browser reaches it (default: ${default})."`
	PrometheusURL    string `placeholder:"URL" help:"Add a data source for this Prometheus. Without it, the Pipeline dashboard uses one that Grafana has."`
	GrafanaDBAddress string `name:"grafana-db-address" default:"127.0.0.1:9000" placeholder:"HOST:PORT" group:"Database" help:"ClickHouse's native protocol, as Grafana reaches it (default: ${default})."`
	GrafanaDBName    string `name:"grafana-db-name" default:"agentvitals" placeholder:"NAME" group:"Database" help:"The database (default: ${default})."`
	GrafanaDBUser    string `name:"grafana-db-user" default:"grafana" placeholder:"NAME" group:"Database" help:"Its read-only user (default: ${default})."`
	GrafanaDBSecure  bool   `name:"grafana-db-secure" group:"Database" help:"Connect with TLS."`
}

func (f grafanaSetupFlags) setup() (dashboards.Setup, error) {
	host, portText, _ := net.SplitHostPort(f.GrafanaDBAddress)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || host == "" {
		return dashboards.Setup{}, errors.New("--grafana-db-address is not a host and a port, such as clickhouse:9000")
	}
	if u, ok := webAddress(f.PublicURL); !ok || u.User != nil {
		return dashboards.Setup{}, errors.New("--public-url is not an address such as https://agentvitals.example.com")
	}
	// Grafana shows a data source's URL to its viewers.
	if u, ok := webAddress(f.PrometheusURL); f.PrometheusURL != "" && (!ok || u.User != nil) {
		return dashboards.Setup{}, errors.New("--prometheus-url is not an address such as http://prometheus:9090; " +
			"one that needs a password is best added in Grafana")
	}
	return dashboards.Setup{
		PublicURL: strings.TrimRight(f.PublicURL, "/"), PrometheusURL: f.PrometheusURL,
		ClickHouse: dashboards.ClickHouse{
			Host: host, Port: uint16(port), Secure: f.GrafanaDBSecure, Database: f.GrafanaDBName, User: f.GrafanaDBUser,
		},
	}, nil
}

func webAddress(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

type grafanaPushCommand struct {
	GrafanaURL   string        `default:"http://127.0.0.1:3000" placeholder:"URL" help:"Grafana's address (default: ${default}). It may hold user:password@ in place of a token."`
	GrafanaToken string        `placeholder:"SECRET" help:"The token of a service account with the Admin role."`
	Timeout      time.Duration `default:"30s" env:"AGENTVITALS_GRAFANA_TIMEOUT" help:"How long to wait for each answer."`
	grafanaSetupFlags
	GrafanaDBPassword string `name:"grafana-db-password" placeholder:"SECRET" group:"Database" help:"That user's password. Without it, the data source is left as it is."`
}

func (*grafanaPushCommand) Help() string {
	return `Grafana needs the plugin grafana-clickhouse-datasource. Edits made there to these dashboards are replaced.

Examples:

  agentvitals grafana push --grafana-token glsa_... --grafana-db-password ...
  agentvitals grafana push --grafana-url https://grafana.example.com --grafana-token glsa_...`
}

func (cmd *grafanaPushCommand) Run(ctx context.Context, c *console) error {
	setup, err := cmd.setup()
	if err != nil {
		return err
	}
	address, ok := webAddress(cmd.GrafanaURL)
	if !ok {
		return errors.New("--grafana-url is not an address such as https://grafana.example.com")
	}
	if err := os.Unsetenv("GF_LOG"); err != nil { // with it, the client library logs the password
		return err
	}
	grafana := dashboards.Grafana{URL: address, Token: cmd.GrafanaToken, Timeout: cmd.Timeout}
	if err := dashboards.Push(ctx, grafana, setup, cmd.GrafanaDBPassword, func(step string) {
		fmt.Fprintln(c.stdout, step)
	}); err != nil {
		return err
	}
	fmt.Fprintln(c.stdout, "\nStart at", grafana.FleetURL())
	return nil
}

type grafanaExportCommand struct {
	Dir       string `required:"" placeholder:"DIR" help:"Where to write the folders dashboards and datasources."`
	MountedAt string `default:"/etc/grafana/provisioning" placeholder:"DIR" help:"That directory, as Grafana sees it (default: ${default})."`
	grafanaSetupFlags
}

func (*grafanaExportCommand) Help() string {
	return `Examples:

  agentvitals grafana export --dir /etc/grafana/provisioning
  agentvitals grafana export --dir provisioning --grafana-db-address clickhouse:9000 --prometheus-url http://prometheus:9090`
}

func (cmd *grafanaExportCommand) Run(c *console) error {
	setup, err := cmd.setup()
	if err != nil {
		return err
	}
	written, err := dashboards.Export(cmd.Dir, cmd.MountedAt, setup)
	if err != nil {
		return err
	}
	fmt.Fprintf(c.stdout, "%s\n\nGrafana takes the database password from its variable %s.\n",
		strings.Join(written, "\n"), dashboards.PasswordVariable)
	return nil
}

// grafanaAccessFlags let Grafana into the embedded engine.
type grafanaAccessFlags struct {
	GrafanaDBListen   string `name:"grafana-db-listen" placeholder:"ADDRESS" help:"Give the embedded engine this fixed address, such as 127.0.0.1:9000, and a read-only user named grafana."`
	GrafanaDBPassword string `name:"grafana-db-password" placeholder:"SECRET" help:"That user's password."`
}

func (f grafanaAccessFlags) apply(options *engine.Options) error {
	const shortestPassword = 16
	if f == (grafanaAccessFlags{}) {
		return nil
	}
	// The service's own database user is let in from IPv4 loopback alone.
	address, err := netip.ParseAddrPort(f.GrafanaDBListen)
	if ip := address.Addr(); err != nil || !ip.Is4() || (!ip.IsLoopback() && !ip.IsUnspecified()) ||
		address.Port() == 0 {
		return errors.New("to let Grafana in, --grafana-db-listen must be an address such as 127.0.0.1:9000, or " +
			"0.0.0.0:9000 for other machines and containers")
	}
	if len(f.GrafanaDBPassword) < shortestPassword {
		return fmt.Errorf("--grafana-db-listen needs a --grafana-db-password of at least %d characters; `openssl "+
			"rand -hex 24` makes one", shortestPassword)
	}
	options.Listen = f.GrafanaDBListen
	options.Reader = &engine.Reader{
		Name: dashboards.User, Password: f.GrafanaDBPassword, Grants: dashboards.Grants(store.DefaultDatabase),
	}
	return nil
}
