-- The id of the newest link. While that row is missing from links, a dump is being loaded.
ALTER TABLE change_head ADD COLUMN newest_link BIGINT NOT NULL DEFAULT 0;
