-- The images that each link or domain uses. The row of a replaced image stays, so that an erasure finds that image too.
CREATE TABLE image_uses (
  holder   VARBINARY(32) NOT NULL,
  image_id VARBINARY(32) NOT NULL,
  in_use   BOOLEAN       NOT NULL,
  PRIMARY KEY (holder, image_id)
) CHARSET utf8mb4;
