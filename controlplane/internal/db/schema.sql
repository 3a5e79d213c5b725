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

-- One row: the key with which edges hash visitors, and the list of bots as JSON.
CREATE TABLE click_settings (
  id          INT        NOT NULL PRIMARY KEY,
  visitor_key BLOB       NOT NULL,
  bots        MEDIUMTEXT NOT NULL
) CHARSET utf8mb4;

-- applied is the ranges of an edge's access log that are counted, as JSON. Those
-- of finished files merge into one. The row itself stays, as a copy of any batch
-- may yet turn up.
CREATE TABLE click_logs (
  id      VARBINARY(64) NOT NULL PRIMARY KEY,
  applied MEDIUMTEXT    NOT NULL,
  probe   BIGINT        NOT NULL
) CHARSET utf8mb4;

CREATE TABLE link_totals (
  link_id      BIGINT NOT NULL PRIMARY KEY,
  workspace_id BIGINT NOT NULL,
  clicks       BIGINT NOT NULL,
  bots         BIGINT NOT NULL
) CHARSET utf8mb4;

CREATE INDEX link_totals_by_clicks ON link_totals (workspace_id, clicks, link_id);

-- Batches that are in the totals, and wait some seconds to be tallied.
CREATE TABLE parked_clicks (
  parked_at   BIGINT        NOT NULL,
  log         VARBINARY(64) NOT NULL,
  first_click BIGINT        NOT NULL,
  clicks      INT           NOT NULL,
  batch       MEDIUMBLOB    NOT NULL,
  PRIMARY KEY (parked_at, log, first_click)
) CHARSET utf8mb4;

-- A row sums up the clicks of a link, a tag, a domain or a workspace in a period.
-- starts and ends are in minutes since 1970.
CREATE TABLE tallies (
  shelf        VARBINARY(300) NOT NULL,
  starts       BIGINT         NOT NULL,
  ends         BIGINT         NOT NULL,
  grain        SMALLINT       NOT NULL,
  workspace_id BIGINT         NOT NULL,
  series       BLOB           NOT NULL,
  details      MEDIUMBLOB     NOT NULL,
  PRIMARY KEY (shelf, starts, ends)
) CHARSET utf8mb4;

CREATE INDEX tallies_by_age ON tallies (grain, ends);

-- One row, which every writer of tallies locks. followed is the last change that
-- has been checked for new and lost tags.
CREATE TABLE tally_state (
  id       INT    NOT NULL PRIMARY KEY,
  followed BIGINT NOT NULL
) CHARSET utf8mb4;

-- The tags whose tallies are being made anew.
CREATE TABLE recounts (
  workspace_id BIGINT         NOT NULL,
  tag          VARBINARY(255) NOT NULL,
  done_to      BIGINT         NOT NULL,
  again        BOOLEAN        NOT NULL,
  PRIMARY KEY (workspace_id, tag)
) CHARSET utf8mb4;

-- The links that warm a new edge and an emptied Redis.
CREATE TABLE top_links (
  link_id BIGINT NOT NULL PRIMARY KEY,
  heat    DOUBLE NOT NULL
) CHARSET utf8mb4;
