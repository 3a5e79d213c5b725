-- The sequence numbers that a new epoch has skipped. Any change that had one was lost by the database.
CREATE TABLE lost_changes (
  first_seq BIGINT NOT NULL PRIMARY KEY,
  last_seq  BIGINT NOT NULL
) CHARSET utf8mb4;
