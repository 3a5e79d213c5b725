-- The unknown codes that people have asked for most, with at most 1,000 rows for a domain.
CREATE TABLE missed_codes (
  domain_id       BIGINT         NOT NULL,
  code            VARBINARY(255) NOT NULL,
  misses          BIGINT         NOT NULL,
  first_missed_at BIGINT         NOT NULL,
  last_missed_at  BIGINT         NOT NULL,
  dismissed       BOOLEAN        NOT NULL,
  PRIMARY KEY (domain_id, code)
) CHARSET utf8mb4;
