-- The id of the last batch, which outlives the pruning of its row.
ALTER TABLE change_head ADD COLUMN batch_id BIGINT NOT NULL DEFAULT 0;
