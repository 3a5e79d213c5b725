-- Describes the layout of shared memory. The agent writes it through control.lua, and visitors' requests read it.
local store = {}

-- The dictionary `links` holds the hot set. Its keys are "domain id/code". An entry is three strings, concatenated:
--
--   1. The link's name in the access log.
--   2. The response metadata, which is one of these:
--      * empty, for a plain 302;
--      * a status, then CDN_MARK if a CDN may cache the response, then the values of link.CacheHeaders joined by "|";
--      * ASK_AGENT.
--   3. The target of the redirect.
--
-- An entry expires when the link's answer does. Its flags hold the lengths of the first two strings.
store.links = ngx.shared.links

-- This metadata marks a link whose answer depends on the visitor. Its requests bypass proxy_cache and go to the agent.
-- It takes the place of a status, so it must be three characters long.
store.ASK_AGENT = "ask"
store.CDN_MARK = "+"

-- An entry's flags are the length of its name, plus METADATA_UNIT times the length of its metadata. So the flags of a
-- plain 302 are less than METADATA_UNIT.
store.METADATA_UNIT = 1024

--- Returns the flags of an entry.
---@param name string
---@param metadata string
---@return integer
function store.pack_lengths(name, metadata)
    return #name + store.METADATA_UNIT * #metadata
end

--- Returns the offsets at which an entry's name and metadata end.
---@param lengths integer the entry's flags
---@return integer name_end
---@return integer metadata_end
function store.offsets(lengths)
    local name_end = lengths % store.METADATA_UNIT
    local metadata_length = (lengths - name_end) / store.METADATA_UNIT --[[@as integer]]
    return name_end, name_end + metadata_length
end

-- The dictionary `watermarks` maps a bucket to the sequence number of the last change to any link in that bucket.
store.watermarks = ngx.shared.watermarks

-- The dictionary `state` has these keys:
--
--   generation   A random number that is part of every proxy_cache key, and changes whenever the domains do. nginx
--                answers by itself only while it is present. It is absent until the agent has filled shared memory,
--                and expires when the edge has been stale for too long. Its flags are the revision at the end of the
--                last update.
--   revision     The number of changes to `links`.
--   domains      "host=id" pairs, separated by spaces. The host "*" is the default domain. Behind a CDN, the id is
--                followed by ",client variable,country variable,secret digests".
--   request_seq  The number of the agent's last update request.
store.state = ngx.shared.state

-- Links share a fixed number of watermarks, so there is always room and no watermark is ever evicted. The price is
-- that a change also invalidates the proxy_cache entries of the other links in its bucket.
local BUCKETS = 16384

--- Returns the key in `watermarks` for a link's key.
---@param key string
---@return integer
function store.bucket(key)
    return ngx.crc32_short(key) % BUCKETS
end

--- Returns a link's key in proxy_cache. That cache cannot be purged without a race, so a change moves the link to a
--- new key. A slow response from before the change is stored under the old key, which no request reads any more.
---@param generation number
---@param key string
---@return string
function store.cache_key(generation, key)
    local watermark = store.watermarks:get(store.bucket(key)) or 0
    return generation .. " " .. watermark .. " " .. key
end

return store
