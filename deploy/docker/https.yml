# Adds HTTPS to the edges, with the certificates and keys in ./certs, which user 10001 must be able to read:
#
#   docker compose -f docker-compose.yml -f deploy/docker/https.yml up --detach
x-https: &https
  environment:
    EDGELINK_TLS_LISTEN: 0.0.0.0:8443
    EDGELINK_TLS_DIR: /certs
  volumes:
    - ./certs:/certs:ro

services:
  edge-1:
    <<: *https
    ports: ["${EDGE_1_TLS_PORT:-443}:8443"]
  edge-2:
    <<: *https
    ports: ["${EDGE_2_TLS_PORT:-8443}:8443"]
