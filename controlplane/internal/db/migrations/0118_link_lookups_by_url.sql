CREATE INDEX link_lookups_by_url ON link_lookups (url_digest, workspace_id, link_id);
