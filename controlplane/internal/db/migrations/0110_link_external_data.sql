-- The external_id and the metadata of each link that has either. A deleted link keeps its row, and its deleted_seq takes
-- it out of the way of another link with its external_id. Without an external_id, deleted_seq is the negated link_id.
CREATE TABLE link_external_data (
  link_id      BIGINT          NOT NULL PRIMARY KEY,
  workspace_id BIGINT          NOT NULL,
  external_id  VARBINARY(1020) NOT NULL,
  deleted_seq  BIGINT          NOT NULL,
  metadata     TEXT            NOT NULL
) CHARSET utf8mb4;
