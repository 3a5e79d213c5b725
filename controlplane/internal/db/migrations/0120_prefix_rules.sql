-- The takedowns and list entries that cover a prefix, which edges check forwarded paths against. The id is that of a
-- case, or the digest of a list entry. The effect of an entry on the allow list is zero.
CREATE TABLE prefix_rules (
  is_takedown BOOLEAN         NOT NULL,
  id          BIGINT          NOT NULL,
  pattern     VARBINARY(2048) NOT NULL,
  effect      SMALLINT        NOT NULL,
  PRIMARY KEY (is_takedown, id)
) CHARSET utf8mb4;
