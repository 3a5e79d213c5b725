-- The layout of shared memory, which the agent writes and requests read.
local store = {}

-- "domain/code" -> the link's name in the log, its manner, then its target. The
-- manner is a status followed by link.Caching with bars between its values, empty
-- for a plain 302, and "ask" for a link whose answers no cache may hold. The entry's
-- lifetime is the answer's, and its flags are the length of the name plus MANNER times
-- that of the manner.
store.links = ngx.shared.links
store.MANNER = 1024

--- Returns where an entry's name and its manner end, given its flags.
---@param lengths integer
---@return integer name_end
---@return integer manner_end
function store.parts(lengths)
    local name_end = lengths % store.MANNER
    return name_end, name_end + (lengths - name_end) / store.MANNER --[[@as integer]]
end

-- Bucket -> the sequence of the last change to any link in that bucket.
store.floors = ngx.shared.floors

-- "epoch":    names what the other entries hold. It is absent until the agent has
--             filled them, and runs out when the edge has been stale too long. Its
--             flags are the revision at the end of the last update.
-- "revision": counts the changes to the links.
-- "domains":  "host=id" pairs, where the host "*" is the default. Behind a CDN, the
--             id goes on with ",client's variable,country's variable,secrets".
-- "turn":     the number of the agent's last update.
store.state = ngx.shared.state

-- Links share floors, so that there is always room and none is ever dropped. A
-- change then costs its neighbours a few seconds of proxy_cache.
local BUCKETS = 16384

---@param key string
---@return integer
function store.bucket(key)
    return ngx.crc32_short(key) % BUCKETS
end

--- Returns a link's key in proxy_cache. That cannot be purged safely, so a change
--- moves the link to a new key: a slow answer from before the change lands under
--- the old one, where nobody looks any more.
---@param epoch number
---@param key string
---@return string
function store.cache_key(epoch, key)
    return epoch .. " " .. (store.floors:get(store.bucket(key)) or 0) .. " " .. key
end

return store
