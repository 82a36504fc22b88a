package server

import (
	"context"

	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/store"
)

// Database is a connection, and the embedded engine behind it if there is one.
type Database struct {
	DB     *store.DB
	Engine *engine.Engine
}

// OpenEmbedded starts an engine and connects to it.
func OpenEmbedded(ctx context.Context, options engine.Options) (Database, error) {
	e, err := engine.Start(ctx, options)
	if err != nil {
		return Database{}, err
	}
	db, err := store.Open(ctx, e.Target(store.DefaultDatabase))
	if err != nil {
		e.Stop()
		return Database{}, err
	}
	return Database{db, e}, nil
}

// Close disconnects, and stops the engine.
func (d Database) Close() {
	d.DB.Close()
	if d.Engine != nil {
		d.Engine.Stop()
	}
}
