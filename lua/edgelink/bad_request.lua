-- Answers the requests that nginx cannot parse, in order to rescue those whose path has a "%" that begins no escape.
-- Browsers send such a path when an app has taken the text after a link, such as "50%", for a part of it.
--
-- nginx gives up on such a request before it reads the Host header, so the link cannot be looked up. The visitor is
-- sent to the same path with the "%" escaped, and that second request is the click. Without nginx, the package
-- edge/internal/barepercent does the same.
local bad_request = {}

-- With HTTP/2, nginx keeps nothing of a path that it has refused. Only the browser still knows it.
local PAGE = [[
<!doctype html>
<title>400 Bad Request</title>
<p>400 Bad Request</p>
<script>
const path = location.pathname.replace(/%(?![0-9a-f]{2})/gi, "%25");
if (path !== location.pathname) location.replace(location.origin + path + location.search + location.hash);
</script>
]]

---@param byte string
---@return string
local function percent_encode(byte)
    return string.format("%%%02X", string.byte(byte))
end

--- Returns the target of a request line with each bare "%" in its path escaped, or nil if it has none.
---@param request_line string
---@return string?
local function repaired_target(request_line)
    -- A location that began with two slashes, or with a slash and a backslash, would name another host.
    local path, query = string.match(request_line, "^%u+ /+([^%c ?]*)([^%c ]*) HTTP/1%.[01]$")
    if not path then
        return nil
    end
    local escaped, count = ngx.re.gsub(path, "%(?![0-9A-Fa-f]{2})", "%25", "jo")
    if not escaped or count == 0 then
        return nil
    end
    return "/" .. string.gsub(escaped, '["#<>\\\128-\255]', percent_encode) .. query
end

--- Sends the redirect to the repaired path or, if there is none, the page for status 400.
function bad_request.serve()
    local location = repaired_target(ngx.var.request or "")
    local body = location and "" or PAGE
    ngx.status = location and ngx.HTTP_TEMPORARY_REDIRECT or ngx.HTTP_BAD_REQUEST
    ngx.header["Location"] = location
    ngx.header["Cache-Control"] = "private, no-store"
    ngx.header["Content-Type"] = "text/html; charset=utf-8"
    ngx.header["Content-Length"] = #body
    ngx.print(body)
end

return bad_request
