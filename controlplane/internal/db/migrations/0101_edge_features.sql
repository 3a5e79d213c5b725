-- The features of links that the edge knows, separated by spaces. An edge of the first release names none.
ALTER TABLE edges ADD COLUMN features VARBINARY(8000) NOT NULL DEFAULT '';
