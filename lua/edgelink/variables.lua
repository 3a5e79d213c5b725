-- Reads and writes nginx's variables as C bytes. ngx.var would make a Lua string of each value, and interning and
-- collecting a visit's strings costs more than finding its link.
local base = require("resty.core.base")
local ffi = require("ffi")
require("resty.core.var") -- It declares the two C functions.

local C = ffi.C
local get_request = base.get_request

local NGX_OK = 0
local MAX_NAME_BYTES, MAX_ERROR_BYTES = 64, 256

local lowercase_name = ffi.new("char[?]", MAX_NAME_BYTES)
local error_text = ffi.new("char[?]", MAX_ERROR_BYTES)
---@type any
local bytes_out = ffi.new("char *[1]")
---@type any
local size_out = ffi.new("size_t[1]")
local error_out = ffi.new("char *[1]")

local variables = {}

--- Returns the value of a variable that every request has. The bytes are valid until the request ends.
---@param name string
---@return any bytes
---@return integer size
function variables.get(name)
    local status =
        C.ngx_http_lua_ffi_var_get(get_request(), name, #name, lowercase_name, 0, bytes_out, size_out, error_out)
    if status ~= NGX_OK then
        error("cannot read $" .. name)
    end
    local size = tonumber(size_out[0]) --[[@as integer]]
    return bytes_out[0], size
end

--- Copies bytes to a variable that nginx.conf declares.
---@param name string
---@param bytes any
---@param size integer
function variables.set(name, bytes, size)
    size_out[0] = MAX_ERROR_BYTES
    local status =
        C.ngx_http_lua_ffi_var_set(get_request(), name, #name, lowercase_name, bytes, size, error_text, size_out)
    if status ~= NGX_OK then
        error(ffi.string(error_text, size_out[0]))
    end
end

return variables
