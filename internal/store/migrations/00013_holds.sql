-- +goose NO TRANSACTION
-- +goose Up

-- The brake's holds and granted budgets are entries in the change log. In those, service and agent_id are exact.
ALTER TABLE changes
    ADD COLUMN IF NOT EXISTS hold_id String,
    ADD COLUMN IF NOT EXISTS principal String, -- if set, it is who is held, and agent_id is who tripped the brake
    ADD COLUMN IF NOT EXISTS budget UInt64;
