-- Remembers answers of the agent that depend on nothing but one request header: which rule a User-Agent matches, and
-- which page an Accept-Language gets. Go decides, and a worker only repeats what Go has said for the same value.
-- edge/internal/serve/remember.go describes the exchange.
local var = ngx.var

-- A worker forgets everything when it has this many answers, and does not remember one for a longer header.
local MAX_ANSWERS = 20000
local MAX_VALUE_BYTES = 512

---@class Page
---@field policy string
---@field language string
---@field html string

---@alias Answer integer|Page

-- The answers are kept by question, and then by the header's value. They are valid for one generation.
---@type table<string, table<string, Answer>>
local answers = {}
local count = 0
local generation = ""

local remembered = {}

--- Forgets all answers, and also ignores those of the requests that are in flight.
---@param new_generation number
function remembered.reset(new_generation)
    answers = {}
    count = 0
    generation = tostring(new_generation)
end

--- Returns what the agent has answered for a header's value. If there is no answer yet, the request will ask for one.
---@param question string
---@param value string
---@return Answer?
function remembered.get(question, value)
    local by_value = answers[question]
    local answer = by_value and by_value[value]
    if not answer and #value <= MAX_VALUE_BYTES then
        var.remember = "=" .. value
        var.remember_generation = generation
    end
    return answer
end

---@param text string the number of a rule, or a page in base64
---@return Answer
local function decode(text)
    if string.find(text, "^%d+$") then
        return tonumber(text) --[[@as integer]]
    end
    local policy, language, html = string.match(ngx.decode_base64(text) or "", "^(.-)\n(.-)\n(.*)$")
    return { policy = policy, language = language, html = html }
end

--- Keeps the answer in the agent's response, if it has one.
function remembered.learn()
    local question, answer = string.match(var.upstream_http_x_edgelink_remember or "", "^(%S+) (%S+)$")
    if not question or var.remember_generation ~= generation then
        return
    end
    if count == MAX_ANSWERS then
        answers = {}
        count = 0
    end
    answers[question] = answers[question] or {}
    answers[question][string.sub(var.remember, 2)] = decode(answer)
    count = count + 1
end

return remembered
