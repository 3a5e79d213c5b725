CREATE INDEX links_by_folded_code ON links (domain_id, folded_code);
