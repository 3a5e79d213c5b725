-- Describes the layout of shared memory. The agent writes it through control.lua, and visitors' requests read it.
local shared = {}

-- The dictionary `throttled` belongs to throttled.lua.
shared.throttled = ngx.shared.throttled

-- The dictionary `watermarks` maps a bucket to the sequence number of the last change to any link in that bucket.
shared.watermarks = ngx.shared.watermarks

-- The dictionary `state` has these keys:
--
--   generation   A random number that is part of every proxy_cache key, and changes after each change to the next
--                three keys. nginx answers by itself only while it is present. It is absent until the agent has filled
--                shared memory, and expires when the edge has been stale for too long.
--   layout       How to read the link store; see store.lua.
--   bans         The tags of the bans in force; see bans.lua.
--   domains      "host=id" pairs, separated by spaces. The host "*" is the default domain. Behind a CDN, the id is
--                followed by ",client variable,country variable,secret digests".
--   request_seq  The number of the agent's last update request.
shared.state = ngx.shared.state

-- Links share a fixed number of watermarks, so there is always room and no watermark is ever evicted. The price is
-- that a change also invalidates the proxy_cache entries of the other links in its bucket.
local BUCKETS = 16384

--- Returns the key in `watermarks` for a link's key.
---@param key string
---@return integer
function shared.bucket(key)
    return ngx.crc32_short(key) % BUCKETS
end

--- Returns a link's key in proxy_cache. That cache cannot be purged without a race, so a change moves the link to a
--- new key. A slow response from before the change is stored under the old key, which no request reads any more.
---@param generation number
---@param key string
---@return string
function shared.cache_key(generation, key)
    local watermark = shared.watermarks:get(shared.bucket(key)) or 0
    return generation .. " " .. watermark .. " " .. key
end

return shared
