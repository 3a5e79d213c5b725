-- Recognises the visitors whom the agent may have throttled for guessing codes. If Lua answered them from the store,
-- they could go on finding links. Lua does not decide which of a request's addresses is the visitor's: if any of them
-- is throttled, the agent decides.
local ffi = require("ffi")
local shared = require("edgelink.shared")

ffi.cdef("int inet_pton(int family, const char *text, void *address);")

local networks = shared.throttled
local var = ngx.var

local AF_INET6 = ffi.os == "OSX" and 30 or 10
-- The key ANY is present while any network is.
local ANY = "any"
-- Longer headers are not searched.
local MAX_ADDRESS_BYTES = 512

---@type any
local bytes = ffi.new("uint8_t[16]")

local throttled = {}

--- Throttles a network for some time.
---@param network string an IPv4 address, or the first eight bytes of an IPv6 address in hex
---@param seconds number
function throttled.add(network, seconds)
    networks:set(network, true, seconds)
    networks:set(ANY, true, math.max(seconds, networks:ttl(ANY) or 0))
end

--- Returns the network of an address, which may have brackets and a port.
---@param address string
---@return string?
local function network_of(address)
    local ipv4 = string.match(address, "%d+%.%d+%.%d+%.%d+")
    if ipv4 then
        return ipv4
    end
    if ffi.C.inet_pton(AF_INET6, string.match(address, "[%x:]+") or "", bytes) ~= 1 then
        return nil
    end
    local hex = "%02x%02x%02x%02x%02x%02x%02x%02x"
    return string.format(hex, bytes[0], bytes[1], bytes[2], bytes[3], bytes[4], bytes[5], bytes[6], bytes[7])
end

--- Reports whether the request may come from a throttled network.
---@return boolean
function throttled.may_apply()
    if not networks:get(ANY) then
        return false
    end
    local from_cdn = string.sub(var.via or "", 4)
    local addresses = var.remote_addr .. "," .. var.forwarded .. "," .. from_cdn
    if #addresses > MAX_ADDRESS_BYTES then
        return true
    end
    for address in string.gmatch(addresses, "[^,%s]+") do
        local network = network_of(address)
        if network and networks:get(network) then
            return true
        end
    end
    return false
end

return throttled
