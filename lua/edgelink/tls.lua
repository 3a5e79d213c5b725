-- Chooses a certificate by the server name that a client asks for (SNI). The agent keeps one PEM file for each name and
-- replaces it atomically, so a renewal needs no reload of nginx.
local ssl = require("ngx.ssl")

local tls = {}

---@class Certificate
---@field pem string The text of the file.
---@field chain ffi.cdata*
---@field key ffi.cdata*

-- This worker's cache of parsed certificates, by name.
---@type table<string, Certificate>
local parsed = {}

--- Returns the certificate for a name, or nil if the name has no file. The file is read for every handshake, which
--- costs far more than the read. It is parsed again only if it has changed.
---@param name string
---@return Certificate?
local function load_certificate(name)
    local file = io.open("tls/" .. name .. ".pem")
    if not file then
        return nil
    end
    local pem = file:read("*a")
    file:close()
    local certificate = parsed[name]
    if not certificate or certificate.pem ~= pem then
        certificate = { pem = pem, chain = assert(ssl.parse_pem_cert(pem)), key = assert(ssl.parse_pem_priv_key(pem)) }
        parsed[name] = certificate
    end
    return certificate
end

--- Returns the certificate for the client's server name, or else its wildcard certificate, or else nil.
---@return Certificate?
local function find_certificate()
    -- The name becomes part of a path, so it must not contain a slash.
    local name = string.match(string.lower(ssl.server_name() or ""), "^[%w_.-]+$")
    if not name then
        return nil
    end
    local wildcard = string.gsub(name, "^[^.]*", "*", 1)
    return load_certificate(name) or load_certificate(wildcard)
end

--- Sets the certificate of the handshake that is in progress.
function tls.choose()
    local certificate = find_certificate() or assert(load_certificate("default"))
    assert(ssl.clear_certs())
    assert(ssl.set_cert(certificate.chain))
    assert(ssl.set_priv_key(certificate.key))
end

return tls
