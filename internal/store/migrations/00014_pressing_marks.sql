-- +goose NO TRANSACTION
-- +goose Up

-- An insert has a mark of its own for the agents that should be counted at once.
ALTER TABLE marks
    MODIFY COLUMN kind Enum8('insert' = 0, 'postponed_insert' = 1, 'postponed_count' = 2, 'pressing_insert' = 3);
