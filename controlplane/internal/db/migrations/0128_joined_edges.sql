-- The edges that have joined with a token. An id is a hash of its edge's credential, so no secret is stored. A row
-- outlives the edge's row in edges, which is removed while the edge is away. forget_at is zero unless the edge is
-- ephemeral.
CREATE TABLE joined_edges (
  id         VARBINARY(64) NOT NULL PRIMARY KEY,
  token_id   BIGINT        NOT NULL,
  name       VARCHAR(255)  NOT NULL,
  joined_at  BIGINT        NOT NULL,
  revoked_at BIGINT        NOT NULL,
  forget_at  BIGINT        NOT NULL
) CHARSET utf8mb4;
