-- Chooses a certificate by the name that a client asks for. The agent keeps a file for
-- each name, and replaces it whole, so a renewal needs no reload.
local ssl = require("ngx.ssl")

local tls = {}

---@class Pair
---@field text string
---@field chain ffi.cdata*
---@field key ffi.cdata*

-- This worker's parsed files, by name.
---@type table<string, Pair>
local pairs_by_name = {}

--- Reading the file costs far less than the handshake that it is for.
---@param name string
---@return Pair?
local function read(name)
    local file = io.open("tls/" .. name .. ".pem")
    if not file then
        return nil
    end
    local text = file:read("*a")
    file:close()
    local pair = pairs_by_name[name]
    if not pair or pair.text ~= text then
        pair = { text = text, chain = assert(ssl.parse_pem_cert(text)), key = assert(ssl.parse_pem_priv_key(text)) }
        pairs_by_name[name] = pair
    end
    return pair
end

function tls.choose()
    local name = string.match(string.lower(ssl.server_name() or ""), "^[%w_.-]+$")
    local pair = name and (read(name) or read((string.gsub(name, "^[^.]*", "*", 1)))) or assert(read("default"))
    assert(ssl.clear_certs())
    assert(ssl.set_cert(pair.chain))
    assert(ssl.set_priv_key(pair.key))
end

return tls
