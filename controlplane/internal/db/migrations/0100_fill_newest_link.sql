UPDATE change_head SET newest_link = (SELECT COALESCE(MAX(id), 0) FROM links);
