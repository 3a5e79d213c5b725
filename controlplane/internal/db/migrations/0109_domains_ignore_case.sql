-- ignore_case_seq is the change that made the domain ignore the case of codes, or zero.
ALTER TABLE domains ADD COLUMN ignore_case_seq BIGINT NOT NULL DEFAULT 0;
