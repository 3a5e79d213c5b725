-- Each batch has a random id, which tells the histories of a forked log apart. Older rows get zero.
-- The column has no default, so a control plane of the first release that is still running cannot write a link.
ALTER TABLE changes ADD COLUMN batch_id BIGINT NOT NULL;
