-- +goose NO TRANSACTION
-- +goose Up

-- What it takes to pack a message's notifications again, after a silence or a refusal.
ALTER TABLE outbox
    ADD COLUMN IF NOT EXISTS notifications  String CODEC(ZSTD(1)), -- JSON, while the message is pending
    ADD COLUMN IF NOT EXISTS refusals       UInt8,
    ADD COLUMN IF NOT EXISTS not_before     Nullable(DateTime64(6, 'UTC')),
    ADD COLUMN IF NOT EXISTS maybe_received Bool; -- an attempt was sent, and got no answer
