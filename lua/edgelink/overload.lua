-- Sheds load when the edge has run out of CPU. A worker then refuses some of the visits that Lua cannot answer, because
-- they cost the most.
--
-- While such visits arrive, the worker sends probes to the agent. A probe waits in the same queues as they do, in nginx
-- and in the agent. It waits for no backend, so a distant database does not count as overload.
--
-- Visits are refused while a probe has been in flight for longer than the allowed delay. That delay starts at one
-- second, so a short burst is served in full. Once probes have been slow for a second, or visits have been refused,
-- each slow probe halves the allowed delay, which drains the queue.
local now = ngx.now

-- These four times are in seconds. A probe is slow if it takes longer than SLOW_PROBE.
local SLOW_PROBE = 0.1
local MIN_ALLOWED_DELAY = 0.005
local MAX_ALLOWED_DELAY = 1
-- The result of a probe this old says nothing about the present. If the probe is still in flight, it counts as lost.
local PROBE_EXPIRY = 10

-- A probe is sent after this many visits, and at least as many more are admitted while it is in flight.
local VISITS_PER_PROBE = 32

-- visits counts the visits since the last probe returned.
---@type integer
local visits = 0
---@type number
local allowed_delay = MAX_ALLOWED_DELAY
---@type number
local probe_sent_at = 0
---@type number
local refused_at = 0
-- slow_for is the total duration of the probes since the last one that was not slow.
---@type number
local slow_for = 0

local overload = {}

--- Sends a health check to the agent, and returns when the agent has responded or the request has failed.
local function ping_agent()
    local socket = ngx.socket.tcp()
    socket:settimeout(10000)
    local responded = socket:connect("unix:agent.sock")
        and socket:send("HEAD /-/health HTTP/1.1\r\nHost: agent\r\n\r\n")
        and socket:receiveuntil("\r\n\r\n")()
    if responded then
        socket:setkeepalive(10000, 1)
    end
end

--- Runs one probe in a timer, and adjusts the allowed delay by how long it took.
---@param worker_exiting boolean
local function run_probe(worker_exiting)
    if not worker_exiting then
        ping_agent()
    end
    visits = 0
    local took = now() - probe_sent_at
    if took > SLOW_PROBE then
        slow_for = slow_for + took
    else
        slow_for = 0
    end
    if slow_for == 0 then
        allowed_delay = math.min(allowed_delay * 1.1, MAX_ALLOWED_DELAY)
    elseif slow_for > MAX_ALLOWED_DELAY or now() - refused_at < MAX_ALLOWED_DELAY then
        allowed_delay = math.max(math.min(allowed_delay, SLOW_PROBE) / 2, MIN_ALLOWED_DELAY)
    end
end

local function start_probe()
    if now() - probe_sent_at > PROBE_EXPIRY then
        allowed_delay = MAX_ALLOWED_DELAY
        slow_for = 0
    end
    probe_sent_at = now()
    local started = ngx.timer.at(0, run_probe)
    visits = started and VISITS_PER_PROBE or 0
end

--- Counts a visit that Lua cannot answer, and reports whether it may go to the agent.
---@return boolean admitted
function overload.admit()
    visits = visits + 1
    if visits == VISITS_PER_PROBE or (visits > VISITS_PER_PROBE and now() - probe_sent_at > PROBE_EXPIRY) then
        start_probe()
    end
    if visits <= 2 * VISITS_PER_PROBE then
        return true
    end
    ngx.update_time() -- A busy worker's cached time otherwise stands still through hundreds of requests.
    if now() - probe_sent_at <= allowed_delay then
        return true
    end
    refused_at = now()
    return false
end

return overload
