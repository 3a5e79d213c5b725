# Puts Varnish in front of two edges. Set the edges' addresses, the control planes' addresses and the origin secret.
vcl 4.1;

import directors;

probe ready {
    .url = "/-/ready";
    .interval = 1s;
    .window = 3;
    .threshold = 2;
}

backend edge_1 { .host = "127.0.0.1:8080"; .probe = ready; }
backend edge_2 { .host = "127.0.0.1:8082"; .probe = ready; }

# List only the control planes. Never list an address that visitors come from, such as that of a TLS proxy.
acl purgers { "127.0.0.1"; }

sub vcl_init {
    new edges = directors.round_robin();
    edges.add_backend(edge_1);
    edges.add_backend(edge_2);
}

sub vcl_backend_fetch {
    set bereq.backend = edges.backend();
    set bereq.http.X-Edgelink-Secret = "ORIGIN_SECRET";
}

include "./edgelink.vcl";
