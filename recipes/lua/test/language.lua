-- Exercises the paths that training leaves cold, since those are the ones that
-- PGO and BOLT move out of line: errors, limits, hooks and finalisers.

local function fails(pattern, body, ...)
  local ok, message = pcall(body, ...)
  assert(not ok and tostring(message):find(pattern), message)
end

assert(_VERSION == "Lua 5.4")
assert(math.maxinteger + 1 == math.mininteger and -7 // 2 == -4 and -7 % 3 == 2 and 7.5 % -2 == -0.5)
assert(math.mininteger // -1 == math.mininteger and 1 << 64 == 0 and -1 >> 63 == 1)
assert(math.type(2 ^ 53) == "float" and math.tointeger(2 ^ 53) == 1 << 53 and "10" + 5 == 15)
fails("attempt to perform 'n%%0'", function() return 1 % 0 end)
fails("no integer representation", function() return 1.5 | 1 end)
fails("attempt to index a nil value %(field 'missing'%)", function() return ({}).missing.field end)
fails("attempt to compare", function() return {} < 1 end)
fails("stack overflow", function()
  local function deeper() return 1 + deeper() end
  deeper()
end)
fails("malformed pattern", string.find, "a", "[a")
assert(select(2, load("x = = 1")):find("unexpected symbol"))

assert(("%5.2f|%-4d|%x|%q"):format(3.14159, 42, 255, "a\n") == ' 3.14|42  |ff|"a\\\n"')
assert(("THE (quick) fox"):find("%f[%l]%l+") == 6 and utf8.char(0x20ac) == "\xe2\x82\xac")
assert(string.unpack(">i3", string.pack(">i3", -2)) == -2)

local proxy = setmetatable({}, {
  __len = function() return 7 end,
  __concat = function() return "joined" end,
  __call = function(_, value) return value * 2 end,
  __unm = function() return "negated" end,
  __le = function() return true end,
})
assert(#proxy == 7 and proxy .. "x" == "joined" and proxy(4) == 8 and -proxy == "negated" and proxy <= 1)

local closed = false
local routine = coroutine.create(function()
  local _ <close> = setmetatable({}, { __close = function() closed = true end })
  assert(select(2, pcall(coroutine.yield, 1)) == "again")
  error("inside")
end)
assert(select(2, coroutine.resume(routine)) == 1)
assert(not coroutine.resume(routine, "again") and not coroutine.close(routine) and closed)

local finalised, weak = 0, setmetatable({}, { __mode = "v" })
for index = 1, 100 do weak[index] = setmetatable({}, { __gc = function() finalised = finalised + 1 end }) end
collectgarbage()
collectgarbage()
assert(finalised == 100 and next(weak) == nil)

local ticks = 0
debug.sethook(function() ticks = ticks + 1 end, "", 100)
for _ = 1, 10000 do end
debug.sethook()
assert(ticks >= 90)

print("ok")
