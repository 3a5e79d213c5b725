-- The texts that a running erasure looks for. It deletes them before it finishes.
CREATE TABLE erasure_texts (
  erasure_id BIGINT NOT NULL,
  digest     BIGINT NOT NULL,
  body       TEXT   NOT NULL,
  PRIMARY KEY (erasure_id, digest)
) CHARSET utf8mb4;
