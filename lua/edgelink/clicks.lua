-- Counts the redirects that Lua gives, by the second. When the disk is full, the agent
-- compares these counts with the access log, to learn how many clicks were lost.
local shared, time = ngx.shared.clicks, ngx.time

-- In seconds. The agent asks about a second when it has been over for two.
local SHARE_EVERY, KEEP = 0.5, 60

-- This worker's redirects in one second that are not in shared memory yet.
---@type integer, integer
local second, count = 0, 0

local clicks = {}

local function share()
    if count > 0 then
        shared:incr(tostring(second), count, 0, KEEP)
        count = 0
    end
end

--- Starts a worker's timer.
function clicks.start()
    assert(ngx.timer.every(SHARE_EVERY, share))
end

--- Takes note of one redirect.
function clicks.add()
    local now = time()
    if now ~= second then
        share()
        second = now
    end
    count = count + 1
end

--- Answers with the count of the second that is the request's body.
function clicks.report()
    ngx.req.read_body()
    ngx.print(tostring(shared:get(ngx.req.get_body_data() or "") or 0))
end

return clicks
