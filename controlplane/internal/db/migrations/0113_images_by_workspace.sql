CREATE INDEX images_by_workspace ON images (workspace_id, bytes);
