-- The sequence number of the last message in the stream of clicks that the erasure has read.
ALTER TABLE erasures ADD COLUMN clicks_position BIGINT NOT NULL DEFAULT 0;
