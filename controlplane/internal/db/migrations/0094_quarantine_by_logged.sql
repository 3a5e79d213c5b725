CREATE INDEX quarantine_by_logged ON quarantine (logged);
