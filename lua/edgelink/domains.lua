-- Maps a request's host to its domain. If the domain is behind a CDN, this module also checks the CDN's origin secret,
-- and records what the CDN says about the visitor.
local var = ngx.var

local domains = {}

---@class Domain
---@field id string
---@field client_variable string? The nginx variable with the visitor's address. It is nil without a CDN.
---@field country_variable string The nginx variable with the visitor's country, or empty.
---@field secret_digests string The digests of the domain's origin secrets, or empty if it requires none.
---@field verified_secret string? The last secret that was right, which need not be hashed again.

---@type table<string, Domain>
local by_host = {}

--- Replaces this worker's copy of the domains.
---@param list string
function domains.load(list)
    by_host = {}
    for host, id, cdn in string.gmatch(list, "(%S+)=(%d+)(%S*)") do
        local client, country, digests = string.match(cdn, "^,([%w_]+),([%w_]*),(.*)$")
        by_host[host] = { id = id, client_variable = client, country_variable = country, secret_digests = digests }
    end
end

--- Reports whether the request has one of the domain's origin secrets.
---@param domain Domain
---@return boolean
local function has_secret(domain)
    local given = var.http_x_edgelink_secret
    if given and given ~= domain.verified_secret then
        local digest = ngx.encode_base64(ngx.sha1_bin(given), true)
        if not string.find(domain.secret_digests, digest, 1, true) then
            return false
        end
        domain.verified_secret = given
    end
    return given ~= nil
end

--- Reports whether the request has the origin secret, if the domain requires one. It also sets $via to the visitor's
--- country and address for the access log, in the format of visitor.EncodeCDNInfo.
---@param domain Domain
---@return boolean admitted
local function check_cdn(domain)
    local needs_secret = domain.secret_digests ~= ""
    if needs_secret and not has_secret(domain) then
        return false
    end
    local country = "--"
    if domain.country_variable ~= "" then
        country = string.match(var[domain.country_variable] or "", "^%a%a$") or "--"
    end
    var.via = (needs_secret and "1" or "0") .. country .. (var[domain.client_variable] or "")
    return true
end

--- Finds the request's domain, as link.Domains.ForHostHeader does. It returns nil if the agent must answer, because the
--- request lacks the origin secret.
---@return string? domain_id
function domains.find()
    local host = var.host
    local domain = by_host[host] or (string.sub(host, 1, 4) == "www." and by_host[string.sub(host, 5)]) or by_host["*"]
    if domain.client_variable and not check_cdn(domain) then
        return nil
    end
    return domain.id
end

--- Reports whether the request's host is exactly a domain's, and is neither its "www." form nor an unknown host.
---@return boolean
function domains.is_exact_host()
    return by_host[var.host] ~= nil
end

return domains
