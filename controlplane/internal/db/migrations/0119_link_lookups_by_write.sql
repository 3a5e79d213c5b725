CREATE INDEX link_lookups_by_write ON link_lookups (workspace_id, written_at, link_id);
