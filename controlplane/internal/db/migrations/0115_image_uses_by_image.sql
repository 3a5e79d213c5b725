CREATE INDEX image_uses_by_image ON image_uses (image_id, in_use);
