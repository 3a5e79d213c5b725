-- Each statement is one migration, numbered by its place in this file, because
-- MySQL cannot roll DDL back. A released statement never changes or moves.
--
-- Keys and names are VARBINARY, the one type that MySQL compares byte for byte.
-- Times are Unix milliseconds unless a comment says otherwise.

-- One row. Every write locks it, so sequences follow commit order without gaps.
CREATE TABLE change_head (
  id     INT           NOT NULL PRIMARY KEY,
  epoch  VARBINARY(32) NOT NULL,
  seq    BIGINT        NOT NULL,
  pruned BIGINT        NOT NULL
) CHARSET utf8mb4;

-- A row is a batch of changes from one commit, as NATS carries it. seq is that of
-- its last change, and outdates is true if any changes an existing link.
CREATE TABLE changes (
  seq          BIGINT     NOT NULL PRIMARY KEY,
  outdates     BOOLEAN    NOT NULL,
  committed_at BIGINT     NOT NULL,
  body         MEDIUMTEXT NOT NULL
) CHARSET utf8mb4;

CREATE INDEX changes_that_outdate ON changes (outdates, seq);

CREATE TABLE edges (
  id          VARBINARY(64)  NOT NULL PRIMARY KEY,
  name        VARBINARY(255) NOT NULL,
  max_stale   BIGINT         NOT NULL,
  acked_epoch VARBINARY(32)  NOT NULL,
  acked       BIGINT         NOT NULL,
  seen_at     BIGINT         NOT NULL
) CHARSET utf8mb4;

-- held_until is in Unix seconds, by the database's clock.
CREATE TABLE leases (
  name       VARBINARY(64) NOT NULL PRIMARY KEY,
  holder     VARBINARY(64) NOT NULL,
  held_until BIGINT        NOT NULL
) CHARSET utf8mb4;

CREATE TABLE workspaces (
  id        BIGINT         NOT NULL PRIMARY KEY,
  name      VARBINARY(255) NOT NULL,
  time_zone VARBINARY(64)  NOT NULL
) CHARSET utf8mb4;

CREATE TABLE api_keys (
  id           BIGINT        NOT NULL PRIMARY KEY,
  workspace_id BIGINT        NOT NULL,
  digest       VARBINARY(64) NOT NULL UNIQUE
) CHARSET utf8mb4;

-- A domain is provisional while the operator has not named one.
CREATE TABLE domains (
  id          BIGINT         NOT NULL PRIMARY KEY,
  scheme      VARBINARY(8)   NOT NULL,
  host        VARBINARY(255) NOT NULL UNIQUE,
  port        INT            NOT NULL,
  is_default  BOOLEAN        NOT NULL,
  provisional BOOLEAN        NOT NULL
) CHARSET utf8mb4;

-- One row: the key of the permutation, and the first number not yet leased.
CREATE TABLE code_counter (
  id          INT           NOT NULL PRIMARY KEY,
  secret      VARBINARY(64) NOT NULL,
  next_number BIGINT        NOT NULL
) CHARSET utf8mb4;

-- id is the sequence of the change that made the link. A deleted link keeps its
-- row, and deleted_seq takes it out of the way of a new link with its code.
CREATE TABLE links (
  id              BIGINT         NOT NULL PRIMARY KEY,
  workspace_id    BIGINT         NOT NULL,
  domain_id       BIGINT         NOT NULL,
  code            VARBINARY(255) NOT NULL,
  custom          BOOLEAN        NOT NULL,
  created_at      BIGINT         NOT NULL,
  url             TEXT           NOT NULL,
  title           VARCHAR(500)   NOT NULL,
  expires_at      BIGINT         NOT NULL,
  disabled        BOOLEAN        NOT NULL,
  disabled_reason VARCHAR(500)   NOT NULL,
  updated_at      BIGINT         NOT NULL,
  deleted_seq     BIGINT         NOT NULL
) CHARSET utf8mb4;

CREATE UNIQUE INDEX links_by_code ON links (domain_id, code, deleted_seq);

CREATE INDEX links_by_workspace ON links (workspace_id, id);

CREATE TABLE link_tags (
  link_id BIGINT         NOT NULL,
  tag     VARBINARY(255) NOT NULL,
  PRIMARY KEY (link_id, tag)
) CHARSET utf8mb4;

CREATE INDEX link_tags_by_tag ON link_tags (tag, link_id);

-- A snapshot's row is written after all its parts. Neither ever changes.
CREATE TABLE filters (
  generation BIGINT        NOT NULL PRIMARY KEY,
  epoch      VARBINARY(32) NOT NULL,
  seq        BIGINT        NOT NULL,
  links      BIGINT        NOT NULL,
  capacity   BIGINT        NOT NULL,
  built_at   BIGINT        NOT NULL
) CHARSET utf8mb4;

CREATE TABLE filter_parts (
  generation BIGINT     NOT NULL,
  part       INT        NOT NULL,
  data       MEDIUMBLOB NOT NULL,
  PRIMARY KEY (generation, part)
) CHARSET utf8mb4;
