-- folded_code is the code in lower case. It is empty if that is the code itself. In a row of the first release, it is
-- filled in when the row's domain begins to ignore case.
ALTER TABLE links ADD COLUMN folded_code VARBINARY(400) NOT NULL DEFAULT '';
