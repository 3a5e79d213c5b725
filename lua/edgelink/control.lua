-- The agent's updates to shared memory. An update is its turn number on the
-- first line, then one command a line: a name and arguments, split by tabs.
local store = require("edgelink.store")

local links, floors, state = store.links, store.floors, store.state

-- An entry without a lifetime would report the same time left as one in its last millisecond.
local FOREVER = 1e9
local MAX_FLAGS = 2 ^ 31

local control = {}

--- Makes the workers drop their copies of links, once the update ends with "serve".
local function revise()
    assert(state:incr("revision", 1, 0))
end

---@param deadline string Unix milliseconds
---@return number seconds at least a millisecond's worth, or zero if it has passed
local function time_left(deadline)
    local left = tonumber(deadline) / 1000 - ngx.now()
    return left >= 0.002 and left or 0
end

---@type table<string, fun(...: string)>
local commands = {}

function commands.clear()
    revise()
    state:delete("epoch")
    links:flush_all()
    links:flush_expired()
end

function commands.domains(list)
    assert(state:safe_set("domains", list))
end

-- A link that does not fit is left to the agent, and never evicts another.
function commands.put(key, name, manner, target, deadline)
    revise()
    local lifetime = deadline == "" and FOREVER or time_left(deadline)
    local entry, lengths = name .. manner .. target, #name + store.MANNER * #manner
    if lifetime == 0 or not links:safe_set(key, entry, lifetime, lengths) then
        links:delete(key)
    end
end

function commands.drop(key)
    revise()
    links:delete(key)
end

function commands.floor(key, seq)
    assert(floors:safe_set(store.bucket(key), tonumber(seq)))
end

function commands.serve(epoch, deadline)
    local lifetime = time_left(deadline)
    if lifetime > 0 then
        assert(state:safe_set("epoch", tonumber(epoch), lifetime, state:get("revision") % MAX_FLAGS))
    else
        state:delete("epoch")
    end
end

---@param line string
local function run(line)
    local fields = {}
    for field in string.gmatch(line .. "\t", "([^\t]*)\t") do
        fields[#fields + 1] = field
    end
    commands[fields[1]](unpack(fields, 2))
end

--- Applies an update if it is the next in turn, and answers with the turn that
--- nginx is at. So the agent notices an nginx that has restarted, and an update
--- that it gave up on cannot undo a later one by arriving after all.
function control.update()
    ngx.req.read_body()
    local lines = string.gmatch(ngx.req.get_body_data() or "", "[^\n]+")
    local turn = assert(state:incr("turn", 1, 0))
    if tonumber(lines()) == turn then
        ngx.update_time()
        for line in lines do
            run(line)
        end
    else
        ngx.status = ngx.HTTP_CONFLICT
    end
    ngx.print(tostring(turn))
end

--- Answers for the key that is the body with its key in proxy_cache and, on a second
--- line, its target in Lua. An nginx that may not answer by itself has neither.
function control.peek()
    ngx.req.read_body()
    local key, epoch = ngx.req.get_body_data() or "", state:get("epoch") --[[@as number?]]
    if not epoch then
        return
    end
    local entry, lengths = links:get(key)
    ---@cast entry string?
    local _, manner_end = store.parts(lengths --[[@as integer?]] or 0)
    ngx.print(store.cache_key(epoch, key) .. "\n" .. string.sub(entry or "", manner_end + 1))
end

return control
