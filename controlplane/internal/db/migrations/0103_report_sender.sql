-- The reporter is now the key of one report's text, and the sender is who has sent it.
ALTER TABLE reports ADD COLUMN sender VARBINARY(64) NOT NULL DEFAULT '';
