-- Runs for each visitor's request. This module has no logic about links: it replays the answers that the agent has put
-- in the link store, and leaves every other request to proxy_cache and the agent. nginx/nginx.conf first calls
-- redirect.replay() and then, if Lua has no answer, redirect.cache_key().
--
-- This is the hot path. LuaJIT cannot compile a function that ends in a tail call to a built-in, such as
-- "return sub(...)", and the path costs twice as much when it is interpreted.
local bans = require("edgelink.bans")
local clicks = require("edgelink.clicks")
local domains = require("edgelink.domains")
local ffi = require("ffi")
local overload = require("edgelink.overload")
local remembered = require("edgelink.remembered")
local shared = require("edgelink.shared")
local state = require("edgelink.state")
local store = require("edgelink.store")
local throttled = require("edgelink.throttled")
local variables = require("edgelink.variables")

local count_click = clicks.add
local var = ngx.var
local get_method = ngx.req.get_method
local set_variable = variables.set
local sub = string.sub

-- These are the kinds of entry, as edge/internal/store/replay.go describes them.
local VIA_CACHE, PLAIN_REDIRECT, CUSTOM_REDIRECT, GONE_PAGE, CHOICE_BY_USER_AGENT = 0, 2, 3, 4, 5
-- In $custom_status, ASK_AGENT marks a request that bypasses proxy_cache.
local ASK_AGENT = "ask"
local CDN_MARK = "+"
local NO_STORE = "private, no-store"

-- This direct-mapped table has the checksums of the keys that this worker has recently passed to the agent.
local SEEN_SLOTS = 65536
---@type table<integer, integer>
local seen = {}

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

--- Sets a redirect's $target, and its $link for the access log.
---@param target any C bytes
---@param size integer
local function set_redirect(target, size)
    set_variable("target", target, size)
    set_variable("link", store.name())
    count_click()
end

--- Has nginx.conf send a redirect that is not a plain 302.
---@param status string
---@param cache_headers string the values of link.CacheHeaders, joined by "|"
local function send_custom_redirect(status, cache_headers)
    var.custom_status = status
    local i = 0
    for value in string.gmatch(cache_headers .. "|", "([^|]*)|") do
        if value ~= "" then
            var["cache_header_" .. i] = value
        end
        i = i + 1
    end
end

local function replay_custom_redirect()
    local metadata = store.metadata()
    local cache_headers = sub(metadata, 4)
    if sub(cache_headers, 1, 1) == CDN_MARK then
        cache_headers = is_canonical_url() and sub(cache_headers, 2) or NO_STORE
    end
    set_redirect(store.target())
    send_custom_redirect(sub(metadata, 1, 3), cache_headers)
end

---@param domain string
local function replay_gone_page(domain)
    local page = remembered.get(domain .. store.metadata(), var.http_accept_language or "") --[[@as Page?]]
    if not page then
        var.custom_status = ASK_AGENT
        return
    end
    set_variable("link", store.name())
    var.custom_status = "410"
    var.page_policy = page.policy
    var.page_language = page.language
    var.page_html = page.html
end

---@return string is_plain_redirect
local function replay_choice()
    local metadata = store.metadata()
    local rule = remembered.get(sub(metadata, 4), var.http_user_agent or "") --[[@as integer?]]
    if not rule then
        var.custom_status = ASK_AGENT
        return ""
    end
    set_redirect(store.target_line(rule))
    local status = sub(metadata, 1, 3)
    if status == "302" then
        return "1"
    end
    send_custom_redirect(status, NO_STORE)
    return ""
end

--- Looks the request up in the link store, and leaves the answer in nginx's variables. Any answer but a plain 302
--- has a $custom_status.
---@return string is_plain_redirect "1" if the request gets a plain 302, and otherwise empty
function redirect.replay()
    local method = get_method()
    if method ~= "GET" and method ~= "HEAD" then
        return ""
    end
    local domain = state.refresh() and domains.find()
    if not domain then
        return ""
    end
    local entry = store.find(domain, variables.get("uri"))
    if not entry or bans.may_match(entry) or (entry.hot == 0 and throttled.may_apply()) then
        return ""
    end
    local kind = entry.kind
    if kind == PLAIN_REDIRECT then
        set_redirect(store.target())
        return "1"
    elseif kind == CHOICE_BY_USER_AGENT then
        return replay_choice()
    elseif kind == CUSTOM_REDIRECT then
        replay_custom_redirect()
    elseif kind == GONE_PAGE then
        replay_gone_page(domain)
    elseif kind ~= VIA_CACHE then
        var.custom_status = ASK_AGENT
    end
    return ""
end

--- Returns the target that Lua would send all of a key's visitors to, or "" if there is none.
---@param key string
---@return number? generation nil while nginx must not answer by itself
---@return string target
function redirect.peek(key)
    local generation = state.refresh()
    local entry = store.find("", key, #key)
    if entry and not bans.may_match(entry) and (entry.kind == PLAIN_REDIRECT or entry.kind == CUSTOM_REDIRECT) then
        return generation, ffi.string(store.target())
    end
    return generation, ""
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
    local generation = state.refresh()
    local domain = generation and domains.find()
    if not (domain and generation) then
        return "none" -- Nothing is ever stored under this key, because the agent caches only if $domain is set.
    end
    if not overload.admit() then
        return "refused"
    end
    var.domain = domain
    local key = domain .. var.uri
    if var.custom_status == ASK_AGENT or mark_seen(key) then
        var.cache = "off"
        return ""
    end
    return shared.cache_key(generation, key)
end

return redirect
