package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/server"
)

// engineFlags are embedded in each command that may run the embedded engine on lasting data.
type engineFlags struct {
	DataDir          string `default:"agentvitals-data" placeholder:"DIR" help:"Where the embedded ClickHouse and the spool keep their files (default: ${default})."`
	ClickhouseMemory int64  `default:"1700" placeholder:"MIB" help:"The most memory that the embedded ClickHouse may use (default: ${default})."`
}

func (f engineFlags) options(log *slog.Logger) engine.Options {
	return engine.Options{Dir: f.DataDir, MemoryLimit: f.ClickhouseMemory << 20, Log: log}
}

// databaseFlags choose between the embedded engine, a server and a cluster.
type databaseFlags struct {
	Engine  engineFlags        `embed:""`
	Grafana grafanaAccessFlags `embed:""`

	ClickhouseURL        string `placeholder:"URL" help:"Use this server, as clickhouse://user:password@host:9000/database, and not the embedded engine."`
	ClickhouseCluster    string `placeholder:"NAME" help:"Shard over this cluster of the server's remote_servers."`
	ClickhouseReplicated bool   `help:"Create the cluster's tables with replicated engines."`
}

func (f databaseFlags) open(ctx context.Context, log *slog.Logger) (none server.Database, err error) {
	if f.ClickhouseReplicated && f.ClickhouseCluster == "" {
		return none, errors.New("--clickhouse-replicated needs --clickhouse-cluster")
	}
	if f.ClickhouseURL == "" {
		if f.ClickhouseCluster != "" {
			return none, errors.New("--clickhouse-cluster needs --clickhouse-url")
		}
		options := f.Engine.options(log)
		if err := f.Grafana.apply(&options); err != nil {
			return none, err
		}
		return server.OpenEmbedded(ctx, options)
	}
	if f.Grafana != (grafanaAccessFlags{}) {
		return none, errors.New("the flags that let Grafana in apply to the embedded engine only; " +
			"docs/grafana.md has the SQL for a server")
	}
	target, err := store.External(f.ClickhouseURL)
	if err != nil {
		return none, err
	}
	target.Cluster, target.Replicated = f.ClickhouseCluster, f.ClickhouseReplicated
	db, err := store.Open(ctx, target)
	return server.Database{DB: db}, err
}
