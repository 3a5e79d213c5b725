-- The first release kept a row for each version. Every write reads this table, so only one row stays.
DELETE FROM goose_db_version WHERE version_id < 89;
