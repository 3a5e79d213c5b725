-- The tokens with which edges join over HTTPS. digest is the SHA-256 of the token, in hex.
CREATE TABLE edge_tokens (
  id         BIGINT        NOT NULL PRIMARY KEY,
  name       VARCHAR(255)  NOT NULL,
  digest     VARBINARY(64) NOT NULL,
  created_at BIGINT        NOT NULL,
  expires_at BIGINT        NOT NULL,
  revoked_at BIGINT        NOT NULL,
  UNIQUE (digest)
) CHARSET utf8mb4;
