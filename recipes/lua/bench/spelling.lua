-- Suggests corrections: walks a trie with a generator and ranks by edit distance.

math.randomseed(15)
local function invent()
  local letters = {}
  for at = 1, math.random(4, 10) do letters[at] = 96 + math.min(math.random(26), math.random(26)) end
  return string.char(table.unpack(letters))
end

local trie = {}
for _ = 1, 4000 do
  local word, node = invent(), trie
  for letter in word:gmatch(".") do
    node[letter] = node[letter] or {}
    node = node[letter]
  end
  node.word = word
end

local function words(root)
  local function visit(node)
    for key, child in pairs(node) do
      if key == "word" then coroutine.yield(child) else visit(child) end
    end
  end
  return coroutine.wrap(function() visit(root) end)
end

local function distance(a, b)
  local above, row = {}, {}
  for j = 0, #b do above[j] = j end
  for i = 1, #a do
    local letter = a:byte(i)
    row[0] = i
    for j = 1, #b do
      row[j] = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + (letter == b:byte(j) and 0 or 1))
    end
    above, row = row, above
  end
  return above[#b]
end

local total, last = 0, nil
for _ = 1, 50 do
  local typed, best, closest = invent(), math.maxinteger, ""
  for word in words(trie[typed:sub(1, 1)] or trie) do
    local edits = distance(typed, word)
    if edits < best or edits == best and word < closest then best, closest = edits, word end
  end
  total, last = total + best, closest
end
print(total, last)
