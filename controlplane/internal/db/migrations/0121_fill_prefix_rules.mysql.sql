REPLACE INTO prefix_rules (is_takedown, id, pattern, effect)
SELECT is_takedown, id, pattern, effect FROM (
  SELECT TRUE AS is_takedown, id, JSON_UNQUOTE(JSON_EXTRACT(body, '$.ban.p')) AS pattern, effect
  FROM cases WHERE kind = 'takedown' AND effect > 0 AND JSON_VALID(body)
  UNION ALL
  SELECT FALSE, digest, JSON_UNQUOTE(JSON_EXTRACT(body, '$.pattern')),
    CASE WHEN JSON_UNQUOTE(JSON_EXTRACT(body, '$.list')) = 'block' THEN 3 ELSE 0 END
  FROM list_entries WHERE JSON_VALID(body)
) patterns
WHERE INSTR(pattern, '/') > 0 OR INSTR(pattern, '?') > 0 OR INSTR(pattern, '#') > 0;
