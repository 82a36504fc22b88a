package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// HashKey returns the secret under which every instance hashes tokens and keys.
func (db *DB) HashKey(ctx context.Context) (key [16]byte, err error) {
	var stored string
	err = db.QueryRow(ctx, "SELECT key FROM hash_key ORDER BY created_at LIMIT 1").Scan(&stored)
	if errors.Is(err, sql.ErrNoRows) || isMissing(err) {
		return key, ErrNotMigrated
	}
	if err != nil {
		return key, fmt.Errorf("reading the hash key: %w", err)
	}
	copy(key[:], stored)
	return key, nil
}

func (db *DB) createHashKey(ctx context.Context) error {
	if _, err := db.HashKey(ctx); !errors.Is(err, ErrNotMigrated) {
		return err
	}
	now, err := db.Now(ctx)
	if err != nil {
		return err
	}
	key := make([]byte, 16)
	rand.Read(key)
	// Another instance may be here too. The table takes one insert with this token, which only its own node heeds.
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{
		"deduplicate_insert": "enable", "insert_deduplication_token": "hash_key",
	}))
	firstShard := &DB{Conn: db.answering(ctx)[0]}
	// As data and not in the statement, which a server may keep in its query log.
	return firstShard.Insert(ctx, "hash_key", func(batch Batch) error { return batch.Append(now, string(key)) })
}
