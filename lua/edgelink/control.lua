-- Serves the control socket, through which the agent updates and inspects shared memory. Its client is
-- edge/internal/nginx. The first line of an update is the request's sequence number. Each further line is a command:
-- its name and its arguments, separated by tabs.
local redirect = require("edgelink.redirect")
local shared = require("edgelink.shared")
local throttled = require("edgelink.throttled")

local watermarks = shared.watermarks
local state = shared.state

local control = {}

--- Returns the time until a deadline. Shared memory rounds a TTL down to milliseconds and takes zero to mean "never
--- expires", so a deadline that is less than two milliseconds away counts as passed.
---@param deadline string Unix milliseconds
---@return number seconds zero if the deadline has passed
local function seconds_until(deadline)
    local left = tonumber(deadline) / 1000 - ngx.now()
    return left >= 0.002 and left or 0
end

---@type table<string, fun(...: string)>
local commands = {}

--- Replaces the edge's state. Workers read it when the generation changes.
---@param layout string
---@param domains string
---@param bans string
function commands.state(layout, domains, bans)
    assert(state:safe_set("layout", layout))
    assert(state:safe_set("domains", domains))
    assert(state:safe_set("bans", bans))
end

--- Throttles a network that guesses codes.
---@param network string
---@param deadline string Unix milliseconds
function commands.throttle(network, deadline)
    local seconds = seconds_until(deadline)
    if seconds > 0 then
        throttled.add(network, seconds)
    end
end

--- Sets a link's watermark, which invalidates its entry in proxy_cache.
---@param key string
---@param seq string
function commands.watermark(key, seq)
    assert(watermarks:safe_set(shared.bucket(key), tonumber(seq)))
end

--- Ends an update. It lets nginx answer by itself until the deadline.
---@param generation string
---@param deadline string Unix milliseconds
function commands.serve(generation, deadline)
    local ttl = seconds_until(deadline)
    if ttl > 0 then
        assert(state:safe_set("generation", tonumber(generation), ttl))
    else
        state:delete("generation")
    end
end

---@param line string
local function run_command(line)
    local fields = {}
    for field in string.gmatch(line .. "\t", "([^\t]*)\t") do
        fields[#fields + 1] = field
    end
    commands[fields[1]](unpack(fields, 2))
end

--- Applies an update if it has the next sequence number, and responds with the number that nginx has reached. So the
--- agent notices when nginx has restarted, and a request that timed out cannot arrive late and undo a newer one.
function control.serve_update()
    ngx.req.read_body()
    local next_line = string.gmatch(ngx.req.get_body_data() or "", "[^\n]+")
    local expected_seq = assert(state:incr("request_seq", 1, 0))
    local given_seq = tonumber(next_line())
    if given_seq == expected_seq then
        ngx.update_time()
        for line in next_line do
            run_command(line)
        end
    else
        ngx.status = ngx.HTTP_CONFLICT
    end
    ngx.print(tostring(expected_seq))
end

--- Responds with two lines about the link whose key is the request's body: its key in proxy_cache, and the target that
--- Lua would answer with. The response is empty while nginx may not answer by itself.
function control.serve_peek()
    ngx.req.read_body()
    local key = ngx.req.get_body_data() or ""
    local generation, target = redirect.peek(key)
    if generation then
        ngx.print(shared.cache_key(generation, key) .. "\n" .. target)
    end
end

return control
