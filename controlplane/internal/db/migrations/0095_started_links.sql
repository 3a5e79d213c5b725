-- This has the start of each link that is filed as started, to find those that a fast clock has filed too early.
CREATE TABLE started_links (
  link_id   BIGINT NOT NULL PRIMARY KEY,
  starts_at BIGINT NOT NULL
) CHARSET utf8mb4;
