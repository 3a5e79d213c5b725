-- The first release does not check for a newer schema, but it reads this column as a boolean when
-- it starts. With text there it exits, and its error quotes the text.
UPDATE goose_db_version SET is_applied = 'a later release of Edgelink has migrated this database: run that release'
WHERE version_id > 0;
