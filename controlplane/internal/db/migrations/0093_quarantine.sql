-- The items that background work has set aside. One with a retry_at is still in its queue, and is tried
-- again then. Any other is kept for the operator, with its bytes in data if its queue no longer has them.
CREATE TABLE quarantine (
  queue     VARBINARY(64)  NOT NULL,
  item      VARBINARY(400) NOT NULL,
  failed_at BIGINT         NOT NULL,
  failures  INT            NOT NULL,
  retry_at  BIGINT         NOT NULL,
  logged    BOOLEAN        NOT NULL,
  reason    TEXT           NOT NULL,
  data      MEDIUMBLOB     NOT NULL,
  PRIMARY KEY (queue, item)
) CHARSET utf8mb4;
