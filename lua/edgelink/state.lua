-- Keeps a worker's copy of the edge's state up to date: the domains, the bans and the link store's files.
local bans = require("edgelink.bans")
local domains = require("edgelink.domains")
local remembered = require("edgelink.remembered")
local shared = require("edgelink.shared")
local store = require("edgelink.store")

local dictionary = shared.state

local REFRESH_EVERY_SECONDS = 1

---@type number?
local loaded_generation = nil

local state = {}

--- Returns the present generation, after loading its state. It returns nil if nginx must not answer by itself, because
--- shared memory is empty or stale.
---@return number?
function state.refresh()
    local generation = dictionary:get("generation") --[[@as number?]]
    if generation and generation ~= loaded_generation then
        domains.load(dictionary:get("domains") --[[@as string]])
        bans.load(dictionary:get("bans") --[[@as string]])
        store.open(dictionary:get("layout") --[[@as string]])
        remembered.reset(generation)
        loaded_generation = generation
    end
    return generation
end

--- Starts a timer, so that an idle worker does not keep the deleted files of an old store on the disk.
function state.start()
    assert(ngx.timer.every(REFRESH_EVERY_SECONDS, state.refresh))
end

return state
