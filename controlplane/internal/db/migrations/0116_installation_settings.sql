-- The settings that an admin changes while the servers run, as JSON in the row with id 1. The first edit adds the row.
CREATE TABLE installation_settings (
  id   INT  NOT NULL PRIMARY KEY,
  body TEXT NOT NULL
) CHARSET utf8mb4;
