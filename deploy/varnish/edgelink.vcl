# Caches only the responses that an edge has tagged, and purges them by tag. The file
# that includes this one must define the backends, and an acl named purgers.
import std;

sub vcl_recv {
    if (req.method == "BAN") {
        if (client.ip !~ purgers || req.http.Surrogate-Key !~ "^[a-z0-9_ ]+$") {
            return (synth(403));
        }
        if (!std.ban("obj.http.Surrogate-Key ~ \b(" + regsuball(req.http.Surrogate-Key, " ", "|") + ")\b")) {
            return (synth(400));
        }
        return (synth(200, "banned"));
    }
    # Edges trust this header. Set it here if you know the country.
    unset req.http.X-Country-Code;
    # Varnish would fetch a HEAD as a GET, which spends a limited link's click.
    if (req.method != "GET") {
        return (pass);
    }
    return (hash);
}

# A cached response is the same for every query string, so the cache key omits the query. The edge still receives it.
sub vcl_hash {
    hash_data(regsub(req.url, "\?.*", ""));
    hash_data(req.http.Host);
    return (lookup);
}

sub vcl_backend_response {
    set beresp.grace = 0s;
    if (!beresp.http.Surrogate-Key) {
        # For this period, requests for the uncacheable URL do not queue behind one another.
        set beresp.uncacheable = true;
        set beresp.ttl = 2m;
    }
    return (deliver);
}

sub vcl_deliver {
    unset resp.http.Surrogate-Key;
}

sub vcl_synth {
    if (resp.reason == "banned") {
        set resp.body = "banned";
        return (deliver);
    }
}
