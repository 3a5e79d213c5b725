CREATE UNIQUE INDEX link_external_ids ON link_external_data (workspace_id, external_id, deleted_seq);
