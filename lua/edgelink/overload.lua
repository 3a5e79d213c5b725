-- Says when a worker must refuse first visits, the dearest that there are, because
-- the edge has no CPU left for them.
--
-- While they come, it sends the agent probes. A probe waits wherever they wait, in
-- nginx and in the agent, but for no backend: a distant database is no overload.
-- Visits are refused while a probe is overdue. At first it is given a second, so a burst is
-- served whole. Once probes have been late for that long, or visits have been refused, each
-- late one halves the time, which drains the queue.
local now = ngx.now

-- In seconds.
local LATE, LEAST_PATIENCE, MOST_PATIENCE = 0.1, 0.005, 1
-- What a probe this old has found says nothing of the present, and one that is still out is lost.
local FORGET = 10
-- This many visits go before a probe, and at least as many follow it.
local SHARE = 32

---@type integer, number, number, number
local visits, patience, sent_at, refused_at = 0, MOST_PATIENCE, 0, 0
-- What the probes have taken since the last one that was in time.
---@type number
local late_for = 0

local overload = {}

--- Returns when the agent has answered, or failed to.
local function ask_agent()
    local socket = ngx.socket.tcp()
    socket:settimeout(10000)
    if
        socket:connect("unix:agent.sock")
        and socket:send("HEAD /-/health HTTP/1.1\r\nHost: agent\r\n\r\n")
        and socket:receiveuntil("\r\n\r\n")()
    then
        socket:setkeepalive(10000, 1)
    end
end

---@param stopping boolean
local function probe(stopping)
    if not stopping then
        ask_agent()
    end
    visits = 0
    local took = now() - sent_at
    late_for = took > LATE and late_for + took or 0
    if late_for == 0 then
        patience = math.min(patience * 1.1, MOST_PATIENCE)
    elseif late_for > MOST_PATIENCE or now() - refused_at < MOST_PATIENCE then
        patience = math.max(math.min(patience, LATE) / 2, LEAST_PATIENCE)
    end
end

local function send_probe()
    if now() - sent_at > FORGET then
        patience, late_for = MOST_PATIENCE, 0
    end
    sent_at = now()
    visits = ngx.timer.at(0, probe) and SHARE or 0
end

--- Takes note of a first visit.
---@return boolean admitted
function overload.admit()
    visits = visits + 1
    if visits == SHARE or visits > SHARE and now() - sent_at > FORGET then
        send_probe()
    end
    if visits <= 2 * SHARE then
        return true
    end
    ngx.update_time() -- which otherwise stands still through hundreds of requests
    if now() - sent_at <= patience then
        return true
    end
    refused_at = now()
    return false
end

return overload
