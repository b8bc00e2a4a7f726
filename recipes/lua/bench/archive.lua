-- Compresses with LZW, encodes the codes as Base64, and checks the way back.

local function compress(text)
  local dictionary, size, codes, prefix = {}, 256, {}, ""
  for code = 0, 255 do dictionary[string.char(code)] = code end
  for at = 1, #text do
    local char = text:sub(at, at)
    local longer = prefix .. char
    if dictionary[longer] then
      prefix = longer
    else
      codes[#codes + 1] = dictionary[prefix]
      if size < 4096 then dictionary[longer], size = size, size + 1 end
      prefix = char
    end
  end
  codes[#codes + 1] = dictionary[prefix]
  return codes
end

local function expand(codes)
  local dictionary, size, pieces, previous = {}, 256, {}, nil
  for code = 0, 255 do dictionary[code] = string.char(code) end
  for index, code in ipairs(codes) do
    local piece = dictionary[code] or previous .. previous:sub(1, 1)
    if previous and size < 4096 then dictionary[size], size = previous .. piece:sub(1, 1), size + 1 end
    pieces[index], previous = piece, piece
  end
  return table.concat(pieces)
end

local alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
local function armour(codes)
  local out = {}
  for index, code in ipairs(codes) do
    out[index] = string.char(alphabet:byte((code >> 6) + 1), alphabet:byte((code & 63) + 1))
  end
  return table.concat(out)
end
local function unarmour(text)
  local values, codes = {}, {}
  for at = 1, 64 do values[alphabet:byte(at)] = at - 1 end
  for at = 1, #text, 2 do
    local high, low = text:byte(at, at + 1)
    codes[#codes + 1] = values[high] << 6 | values[low]
  end
  return codes
end

math.randomseed(13)
local bases, genes, pieces = { "A", "C", "G", "T" }, {}, {}
for gene = 1, 50 do
  local letters = {}
  for at = 1, math.random(5, 25) do letters[at] = bases[math.random(4)] end
  genes[gene] = table.concat(letters)
end
for index = 1, 32000 do pieces[index] = genes[math.random(#genes)] end
local text = table.concat(pieces)
local stored = armour(compress(text))
assert(expand(unarmour(stored)) == text)
print(#text, #stored)
