package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/secret"
	"github.com/agentvitals/agentvitals/internal/version"
	"github.com/agentvitals/agentvitals/server"
	"github.com/agentvitals/agentvitals/server/access"
	"github.com/agentvitals/agentvitals/server/config"
)

type serveCommand struct {
	Service  serviceFlags  `embed:""`
	Database databaseFlags `embed:"" group:"Storage"`

	SpoolSize   int64  `default:"1024" placeholder:"MIB" group:"Storage" help:"How much may wait on disk while ClickHouse is away (default: ${default})."`
	Acknowledge string `enum:"auto,spool,clickhouse" default:"auto" placeholder:"FROM" group:"Storage" help:"Answer a post once it is synced to the spool, or to clickhouse (default: spool with the embedded engine)."`
	NoEvaluate  bool   `help:"Only ingest and answer: never become the one instance of a database that evaluates."`
}

// serviceFlags are what `serve` and `demo` have in common.
type serviceFlags struct {
	Listen        string `default:"127.0.0.1:4480" placeholder:"ADDRESS" help:"Where to listen (default: ${default}). Any but a loopback address needs tokens."`
	PublicURL     string `placeholder:"URL" help:"The address that links in alerts start with (default: the one listened on)."`
	Config        string `placeholder:"FILE" help:"A YAML configuration. SIGHUP reads it again."`
	Webhook       string `placeholder:"URL" help:"Post alerts here, in Alertmanager's webhook format."`
	WebhookSecret string `placeholder:"SECRET" help:"Sign them with this Standard Webhooks secret (whsec_...)."`
	identifyFlag

	IngestToken string `placeholder:"SECRET" group:"Access" help:"A token that may post logs."`
	ReadToken   string `placeholder:"SECRET" group:"Access" help:"A token that may read."`
	AdminToken  string `placeholder:"SECRET" group:"Access" help:"A token that may do anything."`
	TLSCert     string `placeholder:"FILE" group:"Access" and:"tls" help:"Serve HTTPS with this PEM chain. It is read again when it changes."`
	TLSKey      string `placeholder:"FILE" group:"Access" and:"tls" help:"Its private key."`
}

func (*serveCommand) Help() string {
	return `Examples:

  agentvitals serve
  agentvitals serve --webhook https://hooks.example.com/agents --webhook-secret whsec_...
  agentvitals serve --config agentvitals.yml --clickhouse-url clickhouse://user:password@db:9000/agentvitals`
}

func (cmd *serveCommand) Run(ctx context.Context, c *console) error {
	return cmd.serve(ctx, c, func(*server.Options) error { return nil })
}

// serve runs the service until ctx ends. adjust sees its options just before it is built.
func (cmd *serveCommand) serve(ctx context.Context, c *console, adjust func(*server.Options) error) error {
	// Listen for SIGHUP from the start, or one that comes early would end the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	options := server.Options{
		StateDir: cmd.Database.Engine.DataDir,
		SpoolDir: filepath.Join(cmd.Database.Engine.DataDir, "spool"), SpoolBytes: cmd.SpoolSize << 20,
		// An instance with an external ClickHouse may have no disk that lasts.
		SpoolFirst: cmd.Acknowledge == "spool" || (cmd.Acknowledge != "clickhouse" && cmd.Database.ClickhouseURL == ""),
		NoEvaluate: cmd.NoEvaluate, Now: c.now, Log: c.log(),
	}
	if cmd.NoEvaluate && cmd.Database.ClickhouseURL == "" {
		return errors.New("--no-evaluate needs --clickhouse-url, " +
			"since no other instance can reach this one's embedded engine")
	}
	var err error
	if options.Config, err = cmd.Service.configuration(); err != nil {
		return err
	}
	if f := cmd.Service; f.TLSCert != "" {
		if options.TLS, err = access.TLS(f.TLSCert, f.TLSKey, options.Log); err != nil {
			return err
		}
	}
	if options.Listener, options.PublicURL, err = cmd.Service.listen(options.Config); err != nil {
		return err
	}
	defer options.Listener.Close()
	db, err := cmd.Database.open(ctx, options.Log)
	if err != nil {
		return err
	}
	defer db.Close()
	options.DB, options.Engine = db.DB, db.Engine

	if err := adjust(&options); err != nil {
		return err
	}
	service, err := server.New(ctx, options)
	if err != nil {
		return err
	}
	go cmd.Service.reloadOn(ctx, hangups, service, options.Log)
	options.Log.Info("agentvitals is listening", "url", options.PublicURL, "version", version.String())
	if err := service.Run(ctx); err != nil {
		return err
	}
	options.Log.Info("stopped")
	return nil
}

// configuration returns the file with the flags' additions.
func (f serviceFlags) configuration() (config.File, error) {
	return config.Load(f.Config, func(file *config.File) {
		file.Notify = file.Notify.WithWebhook(f.Webhook, f.WebhookSecret)
		if f.IdentifyBy != nil {
			file.Formats.Amend("*", func(s *request.ServiceConfig) { s.IdentifyBy = f.IdentifyBy })
		}
		for scope, given := range map[access.Scope]string{
			access.Ingest: f.IngestToken, access.Read: f.ReadToken, access.Admin: f.AdminToken,
		} {
			if given != "" {
				file.Tokens = append(file.Tokens,
					access.Token{Name: string(scope), Secret: secret.New(given), Scopes: []access.Scope{scope}})
			}
		}
	})
}

// listen takes the port, and refuses an open one before anything slow has started.
func (f serviceFlags) listen(file config.File) (net.Listener, *url.URL, error) {
	address, err := net.ResolveTCPAddr("tcp", f.Listen)
	if err != nil {
		return nil, nil, fmt.Errorf("--listen: %w", err)
	}
	if err := access.CheckExposure(address, file.Tokens); err != nil {
		return nil, nil, err
	}
	public, err := url.Parse(strings.TrimRight(f.PublicURL, "/"))
	isAddress := err == nil && public.Host != "" && public.User == nil &&
		(public.Scheme == "http" || public.Scheme == "https")
	if f.PublicURL != "" && !isAddress {
		return nil, nil, errors.New("--public-url is not an address such as https://agentvitals.example.com")
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	if f.PublicURL == "" {
		public = &url.URL{Scheme: "http", Host: listener.Addr().String()}
		if f.TLSCert != "" {
			public.Scheme = "https"
		}
		if bound := listener.Addr().(*net.TCPAddr); bound.IP.IsUnspecified() {
			public.Host = fmt.Sprint("localhost:", bound.Port)
		}
	}
	return listener, public, nil
}

func (f serviceFlags) reloadOn(ctx context.Context, signals <-chan os.Signal, s *server.Server, log *slog.Logger) {
	for {
		select {
		case <-signals:
		case <-ctx.Done():
			return
		}
		if err := s.Reload(f.configuration); err != nil {
			log.Error("the new configuration is refused, and the old one stays", "error", err)
		} else {
			log.Info("the configuration is reloaded")
		}
	}
}
