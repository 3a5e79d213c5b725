CREATE INDEX links_by_alias ON links (alias_of);
