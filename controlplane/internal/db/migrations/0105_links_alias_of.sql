-- A row with alias_of is another address of that link. Only its address, custom and deleted_seq have a meaning. Aliases
-- share this table with links, so that one unique index covers all addresses, and one statement looks up any of them.
ALTER TABLE links ADD COLUMN alias_of BIGINT NOT NULL DEFAULT 0;
