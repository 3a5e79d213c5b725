-- All that an edge reads, for an account named edge. It leaves out users, keys, webhooks and
-- CDNs' tokens. Run it once a control plane has made the tables.
GRANT SELECT ON edgelink.bans TO edge;
GRANT SELECT ON edgelink.change_head TO edge;
GRANT SELECT ON edgelink.changes TO edge;
GRANT SELECT ON edgelink.click_logs TO edge;
GRANT SELECT ON edgelink.domains TO edge;
GRANT SELECT ON edgelink.edge_settings TO edge;
GRANT SELECT ON edgelink.edges TO edge;
GRANT SELECT ON edgelink.filter_parts TO edge;
GRANT SELECT ON edgelink.filters TO edge;
GRANT SELECT ON edgelink.links TO edge;
GRANT SELECT ON edgelink.sites TO edge;
GRANT SELECT ON edgelink.top_links TO edge;
