-- Grants the account named edge read access to the tables that an edge needs. Users, keys, webhooks
-- and CDN tokens are left out. Run this file after a control plane has created the tables.
GRANT SELECT ON edgelink.bans TO edge;
GRANT SELECT ON edgelink.change_head TO edge;
GRANT SELECT ON edgelink.changes TO edge;
GRANT SELECT ON edgelink.click_logs TO edge;
GRANT SELECT ON edgelink.domains TO edge;
GRANT SELECT ON edgelink.edge_settings TO edge;
GRANT SELECT ON edgelink.edges TO edge;
GRANT SELECT ON edgelink.filter_parts TO edge;
GRANT SELECT ON edgelink.filters TO edge;
GRANT SELECT ON edgelink.images TO edge;
GRANT SELECT ON edgelink.links TO edge;
GRANT SELECT ON edgelink.prefix_rules TO edge;
GRANT SELECT ON edgelink.sites TO edge;
GRANT SELECT ON edgelink.top_links TO edge;
