-- A script for wrk. It visits the codes in the file that is its argument, in
-- that order and round again, and prints its result as one line of JSON.
local PHONE = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 "
    .. "(KHTML, like Gecko) Mobile/15E148 MicroMessenger/8.0.49"

---@type string[], integer
local requests, sent = {}, 0

---@param args string[]
function init(args)
    local before, after = wrk.format("GET", "/@", { ["Host"] = "sho.rt", ["User-Agent"] = PHONE }):match("^(.-)@(.*)$")
    for code in io.lines(args[1]) do
        requests[#requests + 1] = before .. code .. after
    end
end

---@return string
function request()
    sent = sent % #requests + 1
    return requests[sent]
end

---@param summary { requests: integer, duration: integer, errors: table<string, integer> }
---@param latency { percentile: fun(self: any, p: number): integer }
function done(summary, latency)
    local e = summary.errors
    local result = '{"requests": %d, "micros": %d, "p99": %d, "broken": %d, "refused": %d}'
    local broken = e.connect + e.read + e.write + e.timeout
    print(result:format(summary.requests, summary.duration, latency:percentile(99), broken, e.status))
end
