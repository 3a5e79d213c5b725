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

-- A change whose work is done by those up to done_by, which is zero until it is.
CREATE TABLE deferred_changes (
  seq     BIGINT NOT NULL PRIMARY KEY,
  done_by BIGINT NOT NULL
) CHARSET utf8mb4;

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

-- How far a job has come through something long, as JSON.
CREATE TABLE bookmarks (
  name VARBINARY(64) NOT NULL PRIMARY KEY,
  body MEDIUMTEXT    NOT NULL
) CHARSET utf8mb4;

-- One row: the key with which edges hash visitors, and their settings as JSON.
CREATE TABLE edge_settings (
  id          INT        NOT NULL PRIMARY KEY,
  visitor_key BLOB       NOT NULL,
  body        MEDIUMTEXT NOT NULL
) CHARSET utf8mb4;

-- handle is the name in lower case.
CREATE TABLE workspaces (
  id        BIGINT         NOT NULL PRIMARY KEY,
  name      VARBINARY(255) NOT NULL,
  handle    VARBINARY(255) NOT NULL UNIQUE,
  time_zone VARBINARY(64)  NOT NULL
) CHARSET utf8mb4;

-- vouched is false if only a workspace's admin stands for the address. password_hash
-- is empty for a user who has only an identity.
CREATE TABLE users (
  id            BIGINT         NOT NULL PRIMARY KEY,
  email         VARBINARY(255) NOT NULL UNIQUE,
  name          VARBINARY(255) NOT NULL,
  role          VARBINARY(16)  NOT NULL,
  disabled      BOOLEAN        NOT NULL,
  created_at    BIGINT         NOT NULL,
  password_hash VARBINARY(255) NOT NULL,
  vouched       BOOLEAN        NOT NULL
) CHARSET utf8mb4;

-- digest is that of an identity provider's issuer and subject.
CREATE TABLE identities (
  digest  VARBINARY(64) NOT NULL PRIMARY KEY,
  user_id BIGINT        NOT NULL
) CHARSET utf8mb4;

-- They are good only while there is no user.
CREATE TABLE setup_tokens (
  digest     VARBINARY(64) NOT NULL PRIMARY KEY,
  expires_at BIGINT        NOT NULL
) CHARSET utf8mb4;

-- inviter is JSON.
CREATE TABLE invitations (
  workspace_id BIGINT         NOT NULL,
  email        VARBINARY(255) NOT NULL,
  id           BIGINT         NOT NULL UNIQUE,
  role         VARBINARY(16)  NOT NULL,
  inviter      TEXT           NOT NULL,
  digest       VARBINARY(64)  NOT NULL UNIQUE,
  expires_at   BIGINT         NOT NULL,
  PRIMARY KEY (workspace_id, email)
) CHARSET utf8mb4;

CREATE TABLE tried_captchas (
  id         VARBINARY(64) NOT NULL PRIMARY KEY,
  expires_at BIGINT        NOT NULL
) CHARSET utf8mb4;

CREATE TABLE members (
  workspace_id BIGINT        NOT NULL,
  user_id      BIGINT        NOT NULL,
  role         VARBINARY(16) NOT NULL,
  joined_at    BIGINT        NOT NULL,
  PRIMARY KEY (workspace_id, user_id)
) CHARSET utf8mb4;

CREATE INDEX members_by_user ON members (user_id);

CREATE TABLE sessions (
  id         BIGINT         NOT NULL PRIMARY KEY,
  user_id    BIGINT         NOT NULL,
  digest     VARBINARY(64)  NOT NULL UNIQUE,
  client     VARBINARY(255) NOT NULL,
  created_at BIGINT         NOT NULL,
  expires_at BIGINT         NOT NULL
) CHARSET utf8mb4;

CREATE INDEX sessions_by_user ON sessions (user_id);

-- user_id is zero for a key that acts for no user. scopes is a set of bits.
CREATE TABLE api_keys (
  id           BIGINT         NOT NULL PRIMARY KEY,
  workspace_id BIGINT         NOT NULL,
  user_id      BIGINT         NOT NULL,
  name         VARBINARY(255) NOT NULL,
  digest       VARBINARY(64)  NOT NULL UNIQUE,
  scopes       INT            NOT NULL,
  created_at   BIGINT         NOT NULL,
  expires_at   BIGINT         NOT NULL,
  revoked_at   BIGINT         NOT NULL
) CHARSET utf8mb4;

CREATE INDEX api_keys_by_workspace ON api_keys (workspace_id);

-- was and became are the subject's fields as JSON, or null. in_bulk marks the steps
-- of work that has an entry of its own.
CREATE TABLE audit (
  id           BIGINT         NOT NULL PRIMARY KEY,
  workspace_id BIGINT         NOT NULL,
  made_at      BIGINT         NOT NULL,
  user_id      BIGINT         NOT NULL,
  key_id       BIGINT         NOT NULL,
  actor        VARBINARY(255) NOT NULL,
  action       VARBINARY(32)  NOT NULL,
  subject      VARBINARY(300) NOT NULL,
  was          MEDIUMTEXT     NOT NULL,
  became       MEDIUMTEXT     NOT NULL,
  in_bulk      BOOLEAN        NOT NULL
) CHARSET utf8mb4;

CREATE INDEX audit_by_workspace ON audit (workspace_id, id);

CREATE INDEX audit_by_subject ON audit (workspace_id, subject, id);

CREATE INDEX audit_by_actor ON audit (workspace_id, actor, id);

CREATE INDEX audit_by_action ON audit (workspace_id, action, id);

-- A domain is provisional while the operator has not named one. workspace_id is
-- zero for a shared one, and site_seq for one that has never had a site. cdn is JSON.
CREATE TABLE domains (
  id            BIGINT         NOT NULL PRIMARY KEY,
  scheme        VARBINARY(8)   NOT NULL,
  host          VARBINARY(255) NOT NULL UNIQUE,
  port          INT            NOT NULL,
  is_default    BOOLEAN        NOT NULL,
  provisional   BOOLEAN        NOT NULL,
  workspace_id  BIGINT         NOT NULL,
  code_strategy VARBINARY(16)  NOT NULL,
  code_length   INT            NOT NULL,
  code_alphabet VARBINARY(16)  NOT NULL,
  site_seq      BIGINT         NOT NULL,
  cdn           TEXT           NOT NULL
) CHARSET utf8mb4;

-- How a domain's CDN is purged, with the token, and when it has had copies, as JSON.
CREATE TABLE cachings (
  domain_id BIGINT     NOT NULL PRIMARY KEY,
  body      MEDIUMTEXT NOT NULL
) CHARSET utf8mb4;

-- A row is the changes from first_seq to seq, of one link or, without a code, of any.
CREATE TABLE purges (
  domain_id BIGINT         NOT NULL,
  seq       BIGINT         NOT NULL,
  first_seq BIGINT         NOT NULL,
  code      VARBINARY(255) NOT NULL,
  urgent    BOOLEAN        NOT NULL,
  made_at   BIGINT         NOT NULL,
  stage     SMALLINT       NOT NULL,
  due_at    BIGINT         NOT NULL,
  failure   TEXT           NOT NULL,
  PRIMARY KEY (domain_id, seq)
) CHARSET utf8mb4;

-- logged is the times for which a domain's CDN has sent its logs, as JSON.
CREATE TABLE cdn_logs (
  domain_id BIGINT     NOT NULL PRIMARY KEY,
  logged    MEDIUMTEXT NOT NULL
) CHARSET utf8mb4;

-- The requests of one Unix second that are counted from such logs, in 8 bytes each.
CREATE TABLE cdn_requests (
  made_at BIGINT     NOT NULL PRIMARY KEY,
  digests MEDIUMBLOB NOT NULL
) CHARSET utf8mb4;

-- What a domain serves besides links, as JSON.
CREATE TABLE sites (
  domain_id BIGINT     NOT NULL PRIMARY KEY,
  body      MEDIUMTEXT NOT NULL
) CHARSET utf8mb4;

-- For each alphabet and length, the key of the permutation and the first number
-- not yet leased. The row "hash" has only the secret of that strategy.
CREATE TABLE code_counters (
  name        VARBINARY(32) NOT NULL PRIMARY KEY,
  secret      VARBINARY(64) NOT NULL,
  next_number BIGINT        NOT NULL
) CHARSET utf8mb4;

-- held_until is in Unix seconds, by the database's clock. No code of this worker
-- has a time of reserved_to or later.
CREATE TABLE code_workers (
  id          INT           NOT NULL PRIMARY KEY,
  holder      VARBINARY(64) NOT NULL,
  held_until  BIGINT        NOT NULL,
  reserved_to BIGINT        NOT NULL
) CHARSET utf8mb4;

-- id is the sequence of the change that made the link. A deleted link keeps its
-- row, and deleted_seq takes it out of the way of a new link with its code.
-- behaviour is JSON, and empty for a plain link. The columns from hold on are derived:
-- hold is the greatest effect of the link's cases, state is as of the last write or
-- filing, and due_at is the start of a scheduled link and the expiry of any other.
CREATE TABLE links (
  id              BIGINT         NOT NULL PRIMARY KEY,
  workspace_id    BIGINT         NOT NULL,
  domain_id       BIGINT         NOT NULL,
  code            VARBINARY(255) NOT NULL,
  custom          BOOLEAN        NOT NULL,
  created_at      BIGINT         NOT NULL,
  creator         BIGINT         NOT NULL,
  key_id          BIGINT         NOT NULL,
  url             TEXT           NOT NULL,
  title           VARCHAR(500)   NOT NULL,
  notes           TEXT           NOT NULL,
  expires_at      BIGINT         NOT NULL,
  behaviour       MEDIUMTEXT     NOT NULL,
  disabled        BOOLEAN        NOT NULL,
  disabled_reason VARCHAR(500)   NOT NULL,
  updated_at      BIGINT         NOT NULL,
  deleted_seq     BIGINT         NOT NULL,
  locked          BOOLEAN        NOT NULL,
  hold            SMALLINT       NOT NULL,
  max_clicks      BIGINT         NOT NULL,
  used_up         BOOLEAN        NOT NULL,
  state           VARBINARY(16)  NOT NULL,
  due_at          BIGINT         NOT NULL,
  digest          BIGINT         NOT NULL
) CHARSET utf8mb4;

CREATE UNIQUE INDEX links_by_code ON links (domain_id, code, deleted_seq);

CREATE INDEX links_by_age ON links (workspace_id, deleted_seq, created_at, id);

CREATE INDEX links_by_creator ON links (workspace_id, creator, deleted_seq, id);

CREATE INDEX links_by_state ON links (workspace_id, state, id);

CREATE INDEX links_by_due ON links (state, due_at);

CREATE INDEX links_by_digest ON links (digest, id);

-- The hosts of all the destinations of each link that is not deleted, written as
-- "com.example.", so that a domain and its subdomains are one range.
CREATE TABLE link_hosts (
  host         VARBINARY(255) NOT NULL,
  workspace_id BIGINT         NOT NULL,
  link_id      BIGINT         NOT NULL,
  PRIMARY KEY (host, workspace_id, link_id)
) CHARSET utf8mb4;

-- What a search finds each such link by, in lower case: a narrow table to scan.
CREATE TABLE link_texts (
  workspace_id BIGINT           NOT NULL,
  link_id      BIGINT           NOT NULL,
  words        VARBINARY(60000) NOT NULL,
  PRIMARY KEY (workspace_id, link_id)
) CHARSET utf8mb4;

-- Where a link led until it was edited or deleted. digest is that of the url.
CREATE TABLE past_destinations (
  link_id BIGINT         NOT NULL,
  digest  BIGINT         NOT NULL,
  host    VARBINARY(255) NOT NULL,
  url     TEXT           NOT NULL,
  left_at BIGINT         NOT NULL,
  PRIMARY KEY (link_id, digest)
) CHARSET utf8mb4;

CREATE INDEX past_destinations_by_host ON past_destinations (host, link_id);

-- The links with a destination that failed its last check.
CREATE TABLE broken_links (
  link_id      BIGINT NOT NULL PRIMARY KEY,
  workspace_id BIGINT NOT NULL,
  reason       TEXT   NOT NULL
) CHARSET utf8mb4;

-- The clicks that a link has spent while it had a limit.
CREATE TABLE allowances (
  link_id BIGINT NOT NULL PRIMARY KEY,
  spent   BIGINT NOT NULL
) CHARSET utf8mb4;

-- What came of a create with an Idempotency-Key. name and request are digests.
CREATE TABLE idempotent_writes (
  name    VARBINARY(64) NOT NULL PRIMARY KEY,
  request VARBINARY(64) NOT NULL,
  made_at BIGINT        NOT NULL,
  results MEDIUMTEXT    NOT NULL
) CHARSET utf8mb4;

CREATE INDEX idempotent_writes_by_age ON idempotent_writes (made_at);

CREATE TABLE link_tags (
  link_id      BIGINT         NOT NULL,
  tag          VARBINARY(255) NOT NULL,
  workspace_id BIGINT         NOT NULL,
  PRIMARY KEY (link_id, tag)
) CHARSET utf8mb4;

CREATE INDEX link_tags_by_tag ON link_tags (tag, workspace_id, link_id);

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

-- applied is the ranges of an edge's access log that are counted, as JSON. Those
-- of finished files merge into one. The row itself stays, as a copy of any batch
-- may yet turn up.
CREATE TABLE click_logs (
  id      VARBINARY(64) NOT NULL PRIMARY KEY,
  applied MEDIUMTEXT    NOT NULL,
  probe   BIGINT        NOT NULL
) CHARSET utf8mb4;

-- earlier is those of the clicks that a link had before it was imported.
-- first_click is a person's, and zero for none.
CREATE TABLE link_totals (
  link_id      BIGINT NOT NULL PRIMARY KEY,
  workspace_id BIGINT NOT NULL,
  clicks       BIGINT NOT NULL,
  bots         BIGINT NOT NULL,
  earlier      BIGINT NOT NULL,
  first_click  BIGINT NOT NULL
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

-- An import or a bulk edit. plan and progress are JSON, and step is the next of its
-- parts. content and series are digests by which an import finds the one that it
-- repeats. A job that is not running is removed after keep_until, unless that is zero.
CREATE TABLE bulk_jobs (
  id           BIGINT         NOT NULL PRIMARY KEY,
  workspace_id BIGINT         NOT NULL,
  kind         VARBINARY(16)  NOT NULL,
  name         VARBINARY(255) NOT NULL,
  content      VARBINARY(64)  NOT NULL,
  series       VARBINARY(64)  NOT NULL,
  state        VARBINARY(16)  NOT NULL,
  created_at   BIGINT         NOT NULL,
  keep_until   BIGINT         NOT NULL,
  step         INT            NOT NULL,
  plan         MEDIUMTEXT     NOT NULL,
  progress     MEDIUMTEXT     NOT NULL
) CHARSET utf8mb4;

CREATE INDEX bulk_jobs_by_age ON bulk_jobs (workspace_id, kind, created_at);

CREATE INDEX bulk_jobs_by_state ON bulk_jobs (state, keep_until);

-- What a job works through, a commit for each part. The shelves are an import's rows,
-- what came of them, its workbook, and the ids that a bulk edit has selected.
CREATE TABLE bulk_parts (
  job_id BIGINT        NOT NULL,
  shelf  VARBINARY(16) NOT NULL,
  part   INT           NOT NULL,
  data   MEDIUMBLOB    NOT NULL,
  PRIMARY KEY (job_id, shelf, part)
) CHARSET utf8mb4;

-- One row: the abuse policy as JSON. version moves with anything that writes of links
-- are judged by: the policy, the lists, feeds, standings and takedowns.
CREATE TABLE policy (
  id      INT        NOT NULL PRIMARY KEY,
  version BIGINT     NOT NULL,
  body    MEDIUMTEXT NOT NULL
) CHARSET utf8mb4;

-- The block list and the allow list. digest is that of the pattern.
CREATE TABLE list_entries (
  digest BIGINT     NOT NULL PRIMARY KEY,
  body   MEDIUMTEXT NOT NULL
) CHARSET utf8mb4;

CREATE TABLE feeds (
  name VARBINARY(64) NOT NULL PRIMARY KEY,
  body MEDIUMTEXT    NOT NULL
) CHARSET utf8mb4;

-- The entries of one edition of a feed, as sorted 64-bit hashes.
CREATE TABLE feed_parts (
  feed    VARBINARY(64) NOT NULL,
  edition BIGINT        NOT NULL,
  part    INT           NOT NULL,
  data    MEDIUMBLOB    NOT NULL,
  PRIMARY KEY (feed, edition, part)
) CHARSET utf8mb4;

-- subject is like "workspace/12".
CREATE TABLE standings (
  subject VARBINARY(64) NOT NULL PRIMARY KEY,
  body    MEDIUMTEXT    NOT NULL
) CHARSET utf8mb4;

-- For each workspace with a quota: its links, and those made on a day since 1970.
CREATE TABLE quota_use (
  workspace_id BIGINT NOT NULL PRIMARY KEY,
  links        BIGINT NOT NULL,
  day          BIGINT NOT NULL,
  made         BIGINT NOT NULL
) CHARSET utf8mb4;

-- body is the whole case as JSON. topic is a digest of what it is about.
CREATE TABLE cases (
  id      BIGINT        NOT NULL PRIMARY KEY,
  kind    VARBINARY(16) NOT NULL,
  topic   BIGINT        NOT NULL,
  is_open BOOLEAN       NOT NULL,
  effect  SMALLINT      NOT NULL,
  settled BOOLEAN       NOT NULL,
  body    MEDIUMTEXT    NOT NULL
) CHARSET utf8mb4;

CREATE INDEX cases_by_topic ON cases (topic, id);

CREATE INDEX cases_by_kind ON cases (kind, effect);

CREATE INDEX cases_in_queue ON cases (is_open, id);

CREATE INDEX cases_at_work ON cases (settled, id);

CREATE TABLE case_links (
  case_id BIGINT NOT NULL,
  link_id BIGINT NOT NULL,
  PRIMARY KEY (case_id, link_id)
) CHARSET utf8mb4;

CREATE INDEX case_links_by_link ON case_links (link_id);

-- The takedowns that edges enforce by themselves until each link has its hold.
CREATE TABLE bans (
  case_id BIGINT NOT NULL PRIMARY KEY,
  ban     TEXT   NOT NULL
) CHARSET utf8mb4;

-- reporter is a keyed hash of an address.
CREATE TABLE reports (
  case_id  BIGINT        NOT NULL,
  reporter VARBINARY(64) NOT NULL,
  network  BIGINT        NOT NULL,
  made_at  BIGINT        NOT NULL,
  category VARBINARY(32) NOT NULL,
  details  TEXT          NOT NULL,
  contact  TEXT          NOT NULL,
  PRIMARY KEY (case_id, reporter)
) CHARSET utf8mb4;

-- The links that scanners see before all others.
CREATE TABLE scan_queue (
  scanner VARBINARY(32) NOT NULL,
  link_id BIGINT        NOT NULL,
  due_at  BIGINT        NOT NULL,
  PRIMARY KEY (scanner, link_id)
) CHARSET utf8mb4;

CREATE INDEX scan_queue_by_due ON scan_queue (scanner, due_at);

-- What scanners have found. digest is of the scanner, the effect and the destination.
CREATE TABLE scan_findings (
  link_id BIGINT NOT NULL,
  digest  BIGINT NOT NULL,
  PRIMARY KEY (link_id, digest)
) CHARSET utf8mb4;

-- workspace_id is zero for one of the installation.
CREATE TABLE webhooks (
  id           BIGINT     NOT NULL PRIMARY KEY,
  workspace_id BIGINT     NOT NULL,
  body         MEDIUMTEXT NOT NULL
) CHARSET utf8mb4;

CREATE INDEX webhooks_by_workspace ON webhooks (workspace_id);

-- due_at is zero once a delivery has succeeded or been given up.
CREATE TABLE deliveries (
  webhook_id BIGINT        NOT NULL,
  event_id   VARBINARY(64) NOT NULL,
  made_at    BIGINT        NOT NULL,
  due_at     BIGINT        NOT NULL,
  attempts   INT           NOT NULL,
  failure    TEXT          NOT NULL,
  event      MEDIUMTEXT    NOT NULL,
  PRIMARY KEY (webhook_id, event_id)
) CHARSET utf8mb4;

CREATE INDEX deliveries_by_due ON deliveries (webhook_id, due_at);

CREATE INDEX deliveries_by_age ON deliveries (webhook_id, made_at);
