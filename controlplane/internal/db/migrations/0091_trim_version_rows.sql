-- The first release kept a row for each version. Every write reads this table, so only the newest row
-- stays, and that of version 0, by which the first release finds the table on SQLite.
DELETE FROM goose_db_version WHERE version_id BETWEEN 1 AND 88;
