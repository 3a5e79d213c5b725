-- Maps a request's host to its domain, and does what the domain's CDN calls for.
local store = require("edgelink.store")

local state, var = store.state, ngx.var

local domains = {}

---@class Domain
---@field id string
---@field client string? the variable with the visitor's address, behind a CDN
---@field country string the same for their country, or empty
---@field secrets string the digests of its origin secrets, or empty
---@field known string? the last secret that was right

-- This worker's copy of the domains, and the epoch that it is good for.
---@type table<string, Domain>, number?
local by_host, copied_epoch = {}, nil

local function copy()
    by_host = {}
    local list = state:get("domains") --[[@as string]]
    for host, id, cdn in string.gmatch(list, "(%S+)=(%d+)(%S*)") do
        local client, country, secrets = string.match(cdn, "^,([%w_]+),([%w_]*),(.*)$")
        by_host[host] = { id = id, client = client, country = country, secrets = secrets }
    end
end

---@param domain Domain
---@return boolean
local function knows_secret(domain)
    local given = var.http_x_edgelink_secret
    if given and given ~= domain.known then
        if not string.find(domain.secrets, ngx.encode_base64(ngx.sha1_bin(given), true), 1, true) then
            return false
        end
        domain.known = given
    end
    return given ~= nil
end

--- Notes for the log what the CDN says of the visitor, as visitor.Via does.
---@param domain Domain
---@return boolean admitted
local function come_through(domain)
    local vouched = domain.secrets ~= ""
    if vouched and not knows_secret(domain) then
        return false
    end
    local country = domain.country ~= "" and string.match(var[domain.country] or "", "^%a%a$") or "--"
    var.via = (vouched and "1" or "0") .. country .. (var[domain.client] or "")
    return true
end

---@return string? domain the id of the request's domain, if nginx may answer
---@return number? epoch
---@return integer? revision
function domains.find()
    local epoch, revision = state:get("epoch")
    ---@cast epoch number?
    ---@cast revision integer?
    if not epoch then
        return nil, nil
    end
    if epoch ~= copied_epoch then
        copy()
        copied_epoch = epoch
    end
    local host = var.host
    local domain = by_host[host] or (string.sub(host, 1, 4) == "www." and by_host[string.sub(host, 5)]) or by_host["*"]
    if domain.client and not come_through(domain) then
        return nil, nil
    end
    return domain.id, epoch, revision
end

--- Reports whether the request names its domain, and is not one for an unknown host.
---@return boolean
function domains.named()
    return by_host[var.host] ~= nil
end

return domains
