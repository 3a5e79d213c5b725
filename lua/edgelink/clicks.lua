-- Counts the redirects that Lua sends in each second. When the disk is full, the agent compares these counts with the
-- access log, to learn how many clicks were lost.
local counts = ngx.shared.clicks
local time = ngx.time

-- The agent asks for a second's count two seconds after it has ended, so every worker has flushed it by then.
local FLUSH_EVERY_SECONDS = 0.5
local KEEP_SECONDS = 60

-- This worker has sent `pending` redirects in `second` that are not in shared memory yet.
---@type integer
local second = 0
---@type integer
local pending = 0

local clicks = {}

local function flush()
    if pending > 0 then
        counts:incr(tostring(second), pending, 0, KEEP_SECONDS)
        pending = 0
    end
end

--- Starts the timer that flushes this worker's count to shared memory.
function clicks.start()
    assert(ngx.timer.every(FLUSH_EVERY_SECONDS, flush))
end

--- Counts one redirect.
function clicks.add()
    local now = time()
    if now ~= second then
        flush()
        second = now
    end
    pending = pending + 1
end

--- Responds with the count for one second. The request's body is that second, in Unix time.
function clicks.serve_count()
    ngx.req.read_body()
    local count = counts:get(ngx.req.get_body_data() or "")
    ngx.print(tostring(count or 0))
end

return clicks
