-- Each batch has a random id, which tells the histories of a forked log apart. Older rows get zero.
ALTER TABLE changes ADD COLUMN batch_id BIGINT NOT NULL DEFAULT 0;
