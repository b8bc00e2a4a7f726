-- Encodes and decodes JSON documents: patterns, string building, nested tables.

local escapes = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n", ["\t"] = "\\t" }
local unescapes = { n = "\n", t = "\t" }

local function encode(value, out)
  local kind = type(value)
  if kind == "string" then
    out[#out + 1] = '"' .. value:gsub('[%c"\\]', escapes) .. '"'
  elseif kind ~= "table" then
    out[#out + 1] = tostring(value)
  elseif #value > 0 then
    for index, item in ipairs(value) do
      out[#out + 1] = index == 1 and "[" or ", "
      encode(item, out)
    end
    out[#out + 1] = "]"
  else
    local keys = {}
    for key in pairs(value) do table.insert(keys, key) end
    table.sort(keys)
    out[#out + 1] = "{"
    for index, key in ipairs(keys) do
      out[#out + 1] = string.format('%s"%s": ', index > 1 and ", " or "", key)
      encode(value[key], out)
    end
    out[#out + 1] = "}"
  end
  return out
end

local function decode(text, at)
  at = text:find("%S", at)
  local first = text:sub(at, at)
  if first == "{" or first == "[" then
    local result, close = {}, first == "{" and 125 or 93
    at = at + 1
    while text:byte(at) ~= close do
      local item
      item, at = decode(text, at)
      if text:byte(at) == 58 then
        result[item], at = decode(text, at + 1)
      else
        result[#result + 1] = item
      end
      if text:byte(at) == 44 then at = at + 1 end
    end
    return result, at + 1
  elseif first == '"' then
    local stop = at + 1
    while true do
      local byte = text:byte(stop)
      if byte == 34 then break end
      stop = stop + (byte == 92 and 2 or 1)
    end
    return (text:sub(at + 1, stop - 1):gsub("\\(.)", function(c) return unescapes[c] or c end)), stop + 1
  end
  local word = text:match("^[%w.+-]+", at)
  return tonumber(word) or word == "true", at + #word
end

math.randomseed(1)
local orders = {}
for id = 1, 400 do
  local lines = {}
  for line = 1, math.random(6) do
    lines[line] = { sku = ("A-%05d"):format(math.random(99999)), count = math.random(9), price = math.random(4000) / 8 }
  end
  orders[id] = { id = id, paid = id % 3 ~= 0, note = 'leave at "door ' .. id .. '"\n', lines = lines }
end

local text = table.concat(encode(orders, {}))
for _ = 1, 6 do
  assert(table.concat(encode(decode(text, 1), {})) == text)
end
print(#text)
