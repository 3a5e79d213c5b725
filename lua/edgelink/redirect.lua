-- Runs for each visitor's request. This module has no logic about links: it replays the redirects that the agent has
-- put in shared memory, and leaves every other request to proxy_cache and the agent. nginx/nginx.conf first calls
-- redirect.target() and then, if no redirect was found, redirect.cache_key().
--
-- This is the hot path. LuaJIT cannot compile a function that ends in a tail call to a built-in, such as
-- "return sub(...)", and the path costs twice as much when it is interpreted.
local clicks = require("edgelink.clicks")
local domains = require("edgelink.domains")
local overload = require("edgelink.overload")
local store = require("edgelink.store")

local count_click = clicks.add
local find_domain = domains.find
local links = store.links
local var = ngx.var
local get_method = ngx.req.get_method
local now = ngx.now
local sub = string.sub

local METADATA_UNIT = store.METADATA_UNIT
local ASK_AGENT = store.ASK_AGENT
local CDN_MARK = store.CDN_MARK

-- This direct-mapped table has the checksums of the keys that this worker has recently passed to the agent.
local SEEN_SLOTS = 65536
---@type table<integer, integer>
local seen = {}

---@class CachedRedirect
---@field name string The link's name in the access log.
---@field target string
---@field expires_at number Unix seconds.

-- This worker's local cache of plain 302s is valid for one revision of shared memory. A request reads the revision
-- before it reads an entry, so a cached redirect is never older than the revision that it is cached under.
---@type table<string, CachedRedirect>
local local_cache = {}
---@type integer?
local cached_revision = nil

local redirect = {}

---@param byte string
---@return string
local function percent_encode(byte)
    return string.format("%%%02X", string.byte(byte))
end

--- Reports whether the request spells the host and the path exactly as the short link does. CDN purges and CDN log
--- imports match that URL, so a CDN must not cache any other spelling.
---@return boolean
local function is_canonical_url()
    if not domains.is_exact_host() then
        return false
    end
    local requested_path = string.match(var.request_uri, "^[^?]*")
    local canonical_path = string.gsub(var.uri, "[\128-\255]", percent_encode)
    return requested_path == canonical_path
end

--- Sets the nginx variables for an entry that has response metadata. nginx.conf sends the redirect from them.
---@param entry string
---@param lengths integer the entry's flags
local function set_response_variables(entry, lengths)
    local name_end, metadata_end = store.offsets(lengths)
    var.link = sub(entry, 1, name_end)
    local status = sub(entry, name_end + 1, name_end + 3)
    var.custom_status = status
    if status ~= ASK_AGENT then
        count_click()
    end
    local cache_headers = sub(entry, name_end + 4, metadata_end)
    if sub(cache_headers, 1, 1) == CDN_MARK then
        cache_headers = is_canonical_url() and sub(cache_headers, 2) or "private, no-store"
    end
    local i = 0
    for value in string.gmatch(cache_headers .. "|", "([^|]*)|") do
        if value ~= "" then
            var["cache_header_" .. i] = value
        end
        i = i + 1
    end
    var.custom_target = sub(entry, metadata_end + 1)
end

--- Looks the request up in the hot set, and sets $link for the access log. A plain 302 is returned as its target. Any
--- other redirect is left in $custom_status, $custom_target and $cache_header_N.
---@return string target empty unless the request gets a plain 302
function redirect.target()
    local method = get_method()
    if method ~= "GET" and method ~= "HEAD" then
        return ""
    end
    local domain, _, revision = find_domain()
    if not domain then
        return ""
    end
    if revision ~= cached_revision then
        local_cache = {}
        cached_revision = revision
    end
    local key = domain .. var.uri
    local cached = local_cache[key]
    if cached and now() < cached.expires_at then
        var.link = cached.name
        count_click()
        return cached.target
    end
    local entry, lengths = links:get(key)
    if not entry then
        return ""
    end
    ---@cast entry string
    ---@cast lengths integer
    if lengths >= METADATA_UNIT then
        set_response_variables(entry, lengths)
        return ""
    end
    cached = {
        name = sub(entry, 1, lengths),
        target = sub(entry, lengths + 1),
        expires_at = now() + (links:ttl(key) or 0),
    }
    local_cache[key] = cached
    var.link = cached.name
    count_click()
    return cached.target
end

--- Records a key as seen, and reports whether this worker had not seen it recently. A first visit skips proxy_cache,
--- because a cache miss costs a third of a request, and a guessed code or a link that is opened once can only miss.
--- A collision in the table can cost a cache miss or a cache hit, but never causes a wrong answer.
---@param key string
---@return boolean first_visit
local function mark_seen(key)
    local checksum = ngx.crc32_short(key)
    local slot = checksum % SEEN_SLOTS
    local first_visit = seen[slot] ~= checksum
    seen[slot] = checksum
    return first_visit
end

--- Returns the request's key in proxy_cache, and sets $domain for the agent. For a request that must skip the cache,
--- it sets $cache to "off".
---@return string cache_key "refused" if the request is shed because of overload
function redirect.cache_key()
    if var.custom_status == ASK_AGENT then
        var.cache = "off"
        return ""
    end
    local domain, generation = find_domain()
    if not (domain and generation) then
        return "none" -- Nothing is ever stored under this key, because the agent caches only if $domain is set.
    end
    var.domain = domain
    local key = domain .. var.uri
    local first_visit = mark_seen(key)
    if first_visit then
        var.cache = "off"
        return overload.admit() and "" or "refused"
    end
    return store.cache_key(generation, key)
end

return redirect
