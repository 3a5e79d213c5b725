-- Reads the link store, whose files the agent writes. edge/internal/store describes their format.
--
-- The agent changes the files in place while workers read them, without a lock. So a worker copies an entry, and then
-- verifies the copy's checksum and key. A torn read, an outdated index or damage can only cause a miss, whatever the
-- processor's memory ordering.
local bit = require("bit")
local ffi = require("ffi")
require("resty.core.hash") -- It declares ngx_http_lua_ffi_crc32_long.

ffi.cdef([[
    void *mmap(void *address, size_t length, int protection, int flags, int file, long offset);
    int munmap(void *address, size_t length);
    int fileno(void *stream);
    int memcmp(const void *a, const void *b, size_t size);
    const uint8_t *memchr(const void *bytes, int byte, size_t size);

    typedef struct { uint32_t hash, cell; } edgelink_slot;
    typedef struct {
        uint32_t checksum, size;
        double expires_at;
        uint16_t replay_size, name_size, metadata_size;
        uint8_t kind, hot, key_offset, tag_count;
        uint16_t tags[255];
    } edgelink_entry;
]])

local C = ffi.C
local band, bxor, rshift, tobit = bit.band, bit.bxor, bit.rshift, bit.tobit
local crc32 = C.ngx_http_lua_ffi_crc32_long
local now = ngx.now

local PROT_READ, MAP_SHARED = 1, 1
local SLOT_BYTES, CELL_BYTES = 8, 32
local CHECKSUM_BYTES, REPLAY_SIZE_AT, TAGS_AT = 4, 16, 26
local MAX_REPLAY_BYTES = 16384
-- No link has a longer key.
local MAX_KEY_BYTES = 4096
local LINE_FEED = 10
-- The links file is mapped with this much room to grow, beyond twice its size.
local SPARE_BYTES = 64 * 2 ^ 20
-- This bound ends the search in a damaged index that has no empty slot.
local MAX_PROBES = 1024

--- The fixed fields of an entry.
---@class Entry
---@field checksum integer
---@field expires_at number Unix seconds, or zero for never.
---@field name_size integer
---@field metadata_size integer
---@field replay_size integer
---@field kind integer
---@field hot integer
---@field key_offset integer
---@field tag_count integer
---@field tags integer[] It begins at index 0.

---@class Mapping
---@field file file*
---@field address any A C pointer to bytes.
---@field size integer How much of the file is known to exist. Reading past its end would crash the worker.
---@field length integer How much is mapped.

-- The last entry that was found is copied here.
---@type any
local buffer = ffi.new("uint8_t[?]", MAX_REPLAY_BYTES)
local entry = ffi.cast("edgelink_entry *", buffer) --[[@as Entry]]

---@type any
local key = ffi.new("uint8_t[?]", MAX_KEY_BYTES)

local folder = ""
local open_layout = ""
---@type Mapping?, Mapping?
local links, index = nil, nil
---@type any
local slots = nil
local salt, multiplier, shift, slot_mask = 0, 0, 0, 0

local store = {}

---@param name string
---@param length fun(size: integer): integer
---@return Mapping?
local function map_file(name, length)
    local file = io.open(folder .. "/" .. name, "rb")
    if not file then
        return nil
    end
    local size = file:seek("end") or 0
    local address = C.mmap(nil, length(size), PROT_READ, MAP_SHARED, C.fileno(file), 0)
    if ffi.cast("intptr_t", address) == -1 then
        file:close()
        return nil
    end
    return { file = file, address = ffi.cast("const uint8_t *", address), size = size, length = length(size) }
end

---@param mapping Mapping?
local function unmap(mapping)
    if mapping then
        C.munmap(ffi.cast("void *", mapping.address), mapping.length)
        mapping.file:close()
    end
end

--- Maps the files anew. If one cannot be mapped, the store has no entries.
local function map_files()
    unmap(links)
    unmap(index)
    links, index, slots = nil, nil, nil
    if open_layout == "" then
        return
    end
    local index_size = (slot_mask + 1) * SLOT_BYTES
    links = map_file("links", function(size)
        return 2 * size + SPARE_BYTES
    end)
    index = map_file("index", function()
        return index_size
    end)
    if links and index and index.size >= index_size then
        slots = ffi.cast("const edgelink_slot *", index.address)
    end
end

--- Sets the path of the store's folder.
---@param path string
function store.set_folder(path)
    folder = path
end

--- Opens the files that a layout describes, unless they are open already.
---@param layout string the numbers of store.Layout, or empty if the store must not be read
function store.open(layout)
    if layout == open_layout and slots then
        return
    end
    open_layout = layout
    local salt_text, multiplier_text, shift_text = string.match(layout, "^%d+ (%d+) (%d+) (%d+)$")
    if salt_text then
        salt = tobit(tonumber(salt_text) --[[@as integer]])
        multiplier = tonumber(multiplier_text) --[[@as integer]]
        shift = tonumber(shift_text) --[[@as integer]]
        slot_mask = rshift(-1, shift)
    end
    map_files()
end

--- Reports whether the links file has grown to a size, and maps more of it if that is needed.
---@param mapping Mapping
---@param size integer
---@return boolean
local function has_grown_to(mapping, size)
    mapping.size = mapping.file:seek("end") or 0
    if mapping.size > mapping.length then
        map_files()
        return false
    end
    return size <= mapping.size
end

--- Returns the offset of the first entry whose key has the same hash as `key`, or zero.
---@param key_size integer
---@return integer
local function find_offset(key_size)
    local hash = crc32(key, key_size) * multiplier % 2 ^ 32
    local position = rshift(tobit(hash), shift)
    for _ = 1, MAX_PROBES do
        local slot = slots[position]
        if slot.hash == hash or slot.cell == 0 then
            return slot.cell * CELL_BYTES
        end
        position = band(position + 1, slot_mask)
    end
    return 0
end

--- Copies an entry to the buffer, and reports whether the copy is intact.
---@param mapping Mapping
---@param offset integer
---@return boolean
local function copy_entry(mapping, offset)
    if offset + CELL_BYTES > mapping.size and not has_grown_to(mapping, offset + CELL_BYTES) then
        return false
    end
    local source = mapping.address + offset
    local size = source[REPLAY_SIZE_AT] + 256 * source[REPLAY_SIZE_AT + 1]
    if size < TAGS_AT or size > MAX_REPLAY_BYTES then
        return false
    end
    if offset + size > mapping.size and not has_grown_to(mapping, offset + size) then
        return false
    end
    ffi.copy(buffer, source, size)
    local crc = crc32(buffer + CHECKSUM_BYTES, size - CHECKSUM_BYTES)
    return bxor(tobit(crc), salt) == tobit(entry.checksum)
end

---@return integer
local function name_at()
    return TAGS_AT + 2 * entry.tag_count
end

--- Returns the entry of a link, unless the store has none or its answer has expired. The entry, and the bytes that the
--- functions below return, are valid until the next call.
---@param domain string the domain's id
---@param path any a string or C bytes, which begin with a slash
---@param path_size integer
---@return Entry?
function store.find(domain, path, path_size)
    local key_size = #domain + path_size
    if not (links and slots) or key_size > MAX_KEY_BYTES then
        return nil
    end
    ffi.copy(key, domain, #domain)
    ffi.copy(key + #domain, path, path_size)
    local offset = find_offset(key_size)
    if offset == 0 or not copy_entry(links, offset) then
        return nil
    end
    local stored_key = buffer + name_at() + entry.key_offset
    if entry.name_size - entry.key_offset ~= key_size or C.memcmp(stored_key, key, key_size) ~= 0 then
        return nil
    end
    if entry.expires_at ~= 0 and now() >= entry.expires_at then
        return nil
    end
    return entry
end

--- Returns the link's name in the access log.
---@return any bytes
---@return integer size
function store.name()
    return buffer + name_at(), entry.name_size
end

---@return string
function store.metadata()
    local metadata = ffi.string(buffer + name_at() + entry.name_size, entry.metadata_size)
    return metadata -- A tail call would keep LuaJIT from compiling this function.
end

---@return any bytes
---@return integer size
function store.target()
    local from = name_at() + entry.name_size + entry.metadata_size
    return buffer + from, entry.replay_size - from
end

--- Returns one line of a target whose lines all end in a line break.
---@param number integer It begins at 0.
---@return any bytes
---@return integer size
function store.target_line(number)
    local line = store.target()
    local target_end = buffer + entry.replay_size
    local line_end = C.memchr(line, LINE_FEED, target_end - line)
    for _ = 1, number do
        assert(line_end ~= nil, "the target has too few lines")
        line = line_end + 1
        line_end = C.memchr(line, LINE_FEED, target_end - line)
    end
    assert(line_end ~= nil, "the target has too few lines")
    return line, line_end - line
end

return store
