-- What runs for each visitor. It knows nothing of links: it replays the redirects
-- that the agent prepared, and leaves all else to it.
--
-- LuaJIT cannot compile a function that ends in a tail call to a built-in, such
-- as "return sub(...)", and interpreted this path costs twice as much.
local clicks = require("edgelink.clicks")
local domains = require("edgelink.domains")
local overload = require("edgelink.overload")
local store = require("edgelink.store")

local count_click, find_domain, links = clicks.add, domains.find, store.links
local var, get_method, now, sub = ngx.var, ngx.req.get_method, ngx.now, string.sub

local MANNER = store.MANNER
-- Goes before the cache headers of an answer that a CDN may keep.
local SHARED = "+"

-- The checksums of the keys that this worker has lately passed on.
local SEEN_SLOTS = 65536
---@type table<integer, integer>
local seen = {}

-- This worker's copies of the plain 302s that it has given, and the revision that they are good
-- for. That is read before any entry, so a copy is never older than the revision it is kept under.
---@type table<string, { name: string, target: string, ends: number }>, integer?
local copies, copied_revision = {}, nil

local redirect = {}

---@param byte string
---@return string
local function escape(byte)
    return string.format("%%%02X", string.byte(byte))
end

--- Purges and a CDN's log go by the short link as it is written, so it may keep no other spelling.
---@return boolean
local function is_exact()
    return domains.named() and string.match(var.request_uri, "^[^?]*") == (string.gsub(var.uri, "[\128-\255]", escape))
end

--- Leaves a redirect that is not a plain 302 in variables.
---@param entry string
---@param lengths integer
local function prepare_other(entry, lengths)
    local name_end, manner_end = store.parts(lengths)
    var.link = sub(entry, 1, name_end)
    local status = sub(entry, name_end + 1, name_end + 3)
    var.other_status = status
    if status ~= "ask" then
        count_click()
    end
    local caching, i = sub(entry, name_end + 4, manner_end), 0
    if sub(caching, 1, 1) == SHARED then
        caching = is_exact() and sub(caching, 2) or "private, no-store"
    end
    for value in string.gmatch(caching .. "|", "([^|]*)|") do
        if value ~= "" then
            var["caching_" .. i] = value
        end
        i = i + 1
    end
    var.other_target = sub(entry, manner_end + 1)
end

--- Returns the target of a hot link, and names the link for the log.
---@return string target empty for any request that does not get a 302 from here
function redirect.target()
    local method = get_method()
    if method ~= "GET" and method ~= "HEAD" then
        return ""
    end
    local domain, _, revision = find_domain()
    if not domain then
        return ""
    end
    if revision ~= copied_revision then
        copies, copied_revision = {}, revision
    end
    local key = domain .. var.uri
    local copy = copies[key]
    if copy and now() < copy.ends then
        var.link = copy.name
        count_click()
        return copy.target
    end
    local entry, lengths = links:get(key)
    if not entry then
        return ""
    end
    ---@cast entry string
    ---@cast lengths integer
    if lengths >= MANNER then
        prepare_other(entry, lengths)
        return ""
    end
    copy = { name = sub(entry, 1, lengths), target = sub(entry, lengths + 1), ends = now() + (links:ttl(key) or 0) }
    copies[key], var.link = copy, copy.name
    count_click()
    return copy.target
end

--- A miss in proxy_cache costs a third of a request, and a link that is asked for once,
--- or a guess, can only miss. A collision costs a miss or a hit, never a wrong answer.
---@param key string
---@return boolean
local function is_new(key)
    local sum = ngx.crc32_short(key)
    local new = seen[sum % SEEN_SLOTS] ~= sum
    seen[sum % SEEN_SLOTS] = sum
    return new
end

--- Returns the request's key in proxy_cache, or "refused".
---@return string
function redirect.cache_key()
    if var.other_status == "ask" then
        var.cache = "off"
        return ""
    end
    local domain, epoch = find_domain()
    if not (domain and epoch) then
        return "none" -- told of no domain, the agent lets nothing be stored
    end
    var.domain = domain
    local key = domain .. var.uri
    if is_new(key) then
        var.cache = "off"
        return overload.admit() and "" or "refused"
    end
    return store.cache_key(epoch, key)
end

return redirect
