-- What the filters url and updated_from find each link by. url_digest is 0 for a deleted link. written_at is the time of
-- the last commit that wrote the link. A background job adds the rows of the links that are older than this table.
CREATE TABLE link_lookups (
  link_id      BIGINT NOT NULL PRIMARY KEY,
  workspace_id BIGINT NOT NULL,
  url_digest   BIGINT NOT NULL,
  written_at   BIGINT NOT NULL
) CHARSET utf8mb4;
