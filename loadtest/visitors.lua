-- A script for wrk. Its first argument is a file of codes, which it requests in order, over and over. Its second
-- argument is a file of visitor profiles, from which each request takes one at random. It prints its result as one
-- line of JSON.

-- A request is an entry of `starts`, an entry of `profiles`, and the last byte of the visitor's address.
---@type string[], string[], integer
local starts, profiles, sent = {}, {}, 0

---@param args string[]
function init(args)
    math.randomseed(os.time())
    for code in io.lines(args[1]) do
        starts[#starts + 1] = "GET /" .. code
    end
    for line in io.lines(args[2]) do
        local query, agent, referrer, network = line:match("^(.*)\t(.*)\t(.*)\t(.*)$")
        local headers = "Host: sho.rt\r\nUser-Agent: " .. agent
        if referrer ~= "" then
            headers = headers .. "\r\nReferer: " .. referrer
        end
        profiles[#profiles + 1] = query .. " HTTP/1.1\r\n" .. headers .. "\r\nX-Forwarded-For: " .. network
    end
end

---@return string
function request()
    sent = sent % #starts + 1
    return starts[sent] .. profiles[math.random(#profiles)] .. math.random(250) .. "\r\n\r\n"
end

---@param summary { requests: integer, duration: integer, errors: table<string, integer> }
---@param latency { percentile: fun(self: any, p: number): integer }
function done(summary, latency)
    local e = summary.errors
    local result = '{"requests": %d, "micros": %d, "p99": %d, "broken": %d, "refused": %d}'
    local broken = e.connect + e.read + e.write + e.timeout
    print(result:format(summary.requests, summary.duration, latency:percentile(99), broken, e.status))
end
