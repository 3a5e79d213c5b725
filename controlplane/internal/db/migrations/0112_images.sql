-- Uploaded images. An image that nothing uses is deleted after kept_until.
CREATE TABLE images (
  id           VARBINARY(32) NOT NULL PRIMARY KEY,
  workspace_id BIGINT        NOT NULL,
  content_type VARBINARY(32) NOT NULL,
  bytes        INT           NOT NULL,
  kept_until   BIGINT        NOT NULL,
  data         MEDIUMBLOB    NOT NULL
) CHARSET utf8mb4;
