-- A start in the far future has the control plane file each of these links again, which stores its real start.
INSERT INTO started_links (link_id, starts_at)
SELECT id, 9000000000000000 FROM links WHERE state IN ('active', 'used_up') AND INSTR(behaviour, '"starts_at"') > 0;
