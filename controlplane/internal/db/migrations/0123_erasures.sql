-- An erasure of a link, a user or a workspace. id is that of its audit entry, and workspace_id is set for a link. seq is
-- the change that announced it to the edges. step is empty once it has finished. The row stays, because clicks may
-- arrive at any later time.
CREATE TABLE erasures (
  id           BIGINT        NOT NULL PRIMARY KEY,
  kind         VARBINARY(16) NOT NULL,
  subject_id   BIGINT        NOT NULL,
  workspace_id BIGINT        NOT NULL,
  seq          BIGINT        NOT NULL,
  clicks_since BIGINT        NOT NULL,
  step         VARBINARY(32) NOT NULL,
  failure      TEXT          NOT NULL,
  created_at   BIGINT        NOT NULL,
  finished_at  BIGINT        NOT NULL,
  UNIQUE (kind, subject_id)
) CHARSET utf8mb4;
