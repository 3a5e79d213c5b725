-- This makes room for the text of migration 90. SQLite stores text in a column of any type.
ALTER TABLE goose_db_version MODIFY is_applied VARCHAR(200) NOT NULL;
