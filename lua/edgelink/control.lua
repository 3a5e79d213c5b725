-- Serves the control socket, through which the agent updates and inspects shared memory. Its client is
-- edge/internal/nginx. The first line of an update is the request's sequence number. Each further line is a command:
-- its name and its arguments, separated by tabs.
local store = require("edgelink.store")

local links = store.links
local watermarks = store.watermarks
local state = store.state

-- Every entry gets a TTL, because ttl() returns zero both for an entry without one and for an entry that is in its
-- last millisecond.
local FOREVER_SECONDS = 1e9
local MAX_FLAGS = 2 ^ 31

local control = {}

--- Makes the workers empty their local caches of links, as soon as a "serve" command has ended the update.
local function bump_revision()
    assert(state:incr("revision", 1, 0))
end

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

--- Removes all links, and stops nginx from answering by itself until the next "serve".
function commands.clear()
    bump_revision()
    state:delete("generation")
    links:flush_all()
    links:flush_expired()
end

--- Replaces the domains. Workers read the new list when the generation changes.
---@param list string
function commands.domains(list)
    assert(state:safe_set("domains", list))
end

--- Stores a link. A link that does not fit never evicts another. It is removed, and so left to the agent.
---@param key string
---@param name string
---@param metadata string
---@param target string
---@param deadline string Unix milliseconds, or empty if the answer does not expire
function commands.put(key, name, metadata, target, deadline)
    bump_revision()
    local ttl = deadline == "" and FOREVER_SECONDS or seconds_until(deadline)
    if ttl == 0 then
        links:delete(key)
        return
    end
    local stored = links:safe_set(key, name .. metadata .. target, ttl, store.pack_lengths(name, metadata))
    if not stored then
        links:delete(key)
    end
end

--- Removes a link.
---@param key string
function commands.drop(key)
    bump_revision()
    links:delete(key)
end

--- Sets a link's watermark, which invalidates its entry in proxy_cache.
---@param key string
---@param seq string
function commands.watermark(key, seq)
    assert(watermarks:safe_set(store.bucket(key), tonumber(seq)))
end

--- Ends an update. It publishes the revision, and lets nginx answer by itself until the deadline.
---@param generation string
---@param deadline string Unix milliseconds
function commands.serve(generation, deadline)
    local ttl = seconds_until(deadline)
    if ttl > 0 then
        assert(state:safe_set("generation", tonumber(generation), ttl, state:get("revision") % MAX_FLAGS))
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

--- Responds with two lines about the link whose key is the request's body: its key in proxy_cache, and its target in
--- shared memory. The response is empty while nginx may not answer by itself.
function control.serve_peek()
    ngx.req.read_body()
    local key = ngx.req.get_body_data() or ""
    local generation = state:get("generation") --[[@as number?]]
    if not generation then
        return
    end
    local entry, lengths = links:get(key)
    ---@cast entry string?
    ---@cast lengths integer?
    local _, metadata_end = store.offsets(lengths or 0)
    local target = string.sub(entry or "", metadata_end + 1)
    ngx.print(store.cache_key(generation, key) .. "\n" .. target)
end

return control
