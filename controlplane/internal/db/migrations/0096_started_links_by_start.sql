CREATE INDEX started_links_by_start ON started_links (starts_at);
