-- Keeps Lua from answering for a link that a ban may match. Lua does not evaluate bans: it only compares the tags that
-- Go has given them with those in the link's entry. See link.BanTag.
local bans = {}

---@type table<integer, boolean>
local tags = {}
local has_bans = false
local matches_all = false

--- Replaces this worker's copy of the tags.
---@param list string the tags, separated by spaces, or "*" if any link may match
function bans.load(list)
    tags = {}
    has_bans = list ~= ""
    matches_all = list == "*"
    for tag in string.gmatch(list, "%d+") do
        tags[tonumber(tag)] = true
    end
end

---@param entry Entry
---@return boolean
function bans.may_match(entry)
    if not has_bans then
        return false
    end
    for i = 0, entry.tag_count - 1 do
        if tags[entry.tags[i]] then
            return true
        end
    end
    return matches_all
end

return bans
