CREATE INDEX erasures_by_end ON erasures (finished_at);
